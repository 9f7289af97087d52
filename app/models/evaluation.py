"""`/v1/models/{id}/evaluate`."""

from dataclasses import replace
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field, create_model

from app.datasets.schemas import ReadQuery
from app.db.records import JsonObject
from app.models import service
from app.models.inputs import ROWS_BODY, Asked, answer_rows, column_types
from app.models.records import ModelRecord
from app.models.routes import Cache, ThisModel
from app.tables.frames import frame_of
from app.tables.table import Table
from app.tasks.contract import Schema
from app.tasks.registry import TASKS, evaluation_fields
from app.web.downloads import send_json
from app.web.node import ThisNode
from app.web.openapi import DocumentedAs
from lowfold.card import ModelCard
from lowfold.serving.comparing import Side, compare_served, require_comparable
from lowfold.serving.pieces import count_outputs

router = APIRouter(prefix="/v1/models", tags=["Models"])


class EvaluateOptions(ReadQuery):
    """The query of an evaluation."""

    against: str | None = Field(
        None,
        description="The id or alias of a model of the same target. Both are then judged on the "
        "rows that neither learnt from, and the answer says which is better.",
    )


def _with_comparison(evaluation: type[Schema]) -> type[BaseModel]:
    """Add the fields that `against` brings, in the shape of this task's metrics."""
    metrics: Any = evaluation.model_fields["metrics"].annotation

    def given(kind: Any, about: str) -> Any:
        return kind | None, Field(None, description=f"With `against`: {about}")

    rival = create_model(
        evaluation.__name__.replace("Evaluation", "Rival"),
        __doc__="The model in `against`.",
        model_id=(str, Field(description="Its id, also if it was named by an alias.")),
        title=(str, Field(description="Its title.")),
        metrics=(metrics, Field(description="Its metrics on the same rows.")),
    )
    return create_model(
        evaluation.__name__,
        __base__=evaluation,
        __doc__=evaluation.__doc__,
        against=given(rival, "the other model."),
        difference=given(metrics, "this model's metrics less the other's, paired by row."),
        metric=given(str, "the name, in `metrics`, of the one that decides which is better."),
        better=given(str, "the better model's id, or null where the rows cannot tell."),
        summary=given(str, "which is better and by how much, in words."),
    )


_EVALUATIONS = [t.serving.evaluation for t in TASKS.values() if t.serving and t.serving.evaluation]
AnyEvaluation = Annotated[JsonObject, DocumentedAs(map(_with_comparison, _EVALUATIONS))]


@router.post("/{model_id}/evaluate", response_model=AnyEvaluation, openapi_extra=ROWS_BODY)
async def evaluate(
    model: ThisModel,
    node: ThisNode,
    cache: Cache,
    request: Request,
    options: Annotated[EvaluateOptions, Query()],
) -> Response:
    """Measure the error on labelled rows, leaving out those that the model learnt from.

    The job's `weight` and `group` columns are used where the rows have them.
    """

    def alone(table: Table) -> Response:
        return _send(model, cache.get(model).evaluate(frame_of(table)), table)

    if options.against is None:
        return await answer_rows(request, alone, _labelled(model, options))

    def find_rival(name: str) -> ModelRecord:
        rival = service.get(node.db, model.workspace_id, name)
        require_comparable(ModelCard.from_json(model.card), ModelCard.from_json(rival.card))
        return rival

    other = await to_thread.run_sync(find_rival, options.against)

    def compared(*tables: Table) -> Response:
        frames = [frame_of(table) for table in tables]
        comparison = compare_served(
            Side(cache.get(model), frames[0], model.title),
            Side(cache.get(other), frames[-1], other.title),
        )
        verdict = comparison.verdict
        return _send(
            model,
            comparison.evaluation,
            *tables,
            against={
                "model_id": other.id,
                "title": other.title,
                "metrics": comparison.other_metrics,
            },
            difference=comparison.difference,
            metric=comparison.metric,
            better={True: model.id, False: other.id, None: None}[verdict.first_is_better],
            summary=verdict.summary,
        )

    # Each reads the cells as it would alone: one's number may be the other's category.
    ours, theirs = _labelled(model, options), _labelled(other, options)
    if replace(theirs, n_outputs=ours.n_outputs) == ours:
        both = replace(ours, n_outputs=ours.n_outputs + theirs.n_outputs)
        return await answer_rows(request, compared, both)
    return await answer_rows(request, compared, ours, theirs)


def _labelled(model: ModelRecord, options: ReadQuery) -> Asked:
    asked = Asked.of(model, options, count_outputs(model.card))
    expect = {**asked.expect, **column_types(model, "targets")}
    return replace(asked, expect=expect).with_optional(model)


def _send(model: ModelRecord, evaluation: object, *tables: Table, **comparison: Any) -> Response:
    fields = evaluation_fields(model.task, evaluation)
    of_reading = dict.fromkeys(notice for table in tables for notice in table.warnings)
    return send_json(**fields | {"warnings": [*of_reading, *fields["warnings"]]}, **comparison)
