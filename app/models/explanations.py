"""`/v1/models/{id}/explain`."""

from dataclasses import replace
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, Field

from app.db.records import JsonObject
from app.models.answers import AnswerWriter
from app.models.inputs import ROWS_BODY, Asked, answer_rows
from app.models.routes import Cache, ThisModel
from app.models.schemas import AnswerOptions
from app.tables.frames import frame_of
from app.tables.table import Table
from app.tasks.contract import Schema
from app.web.downloads import TABLE_FORMATS, AnswerFormat, negotiate, stream_pieces, warnings_header
from app.web.node import ThisNode
from app.web.paging import RecordSchema
from lowfold.errors import InvalidInput, Notice
from lowfold.serving.explaining import TOP, Question
from lowfold.serving.pieces import count_explained, explain_in_pieces
from lowfold.spelling import Label

router = APIRouter(prefix="/v1/models", tags=["Models"])


class ExplainOptions(AnswerOptions):
    """The query of an explanation."""

    label: str | None = Field(
        None,
        description="A classifier's label whose probability to explain: by default `positive`, or "
        "else each row's predicted label. Or a policy's action: by default each row's chosen one.",
    )
    baseline: str | None = Field(
        None, description="The action that a policy's gain is over. By default, the job's."
    )
    target: str | None = Field(None, description="The one of several targets to explain.")
    top: int = Field(
        TOP,
        ge=1,
        description="How many of each row's contributions to give. `rest` sums the others.",
    )
    row: int | None = Field(
        None, ge=1, description="Explain only this row, counted from 1, and add its `cells`."
    )


class Explanation(Schema):
    """Why one row got its value: `base`, the contributions and `rest` add up to `value`.

    With several targets and no `target` in the query, those four are keyed by target.
    """

    model_config = ConfigDict(extra="allow")

    label: Label | None = None
    """A classifier's: the label whose probability `value` is."""
    action: Label | None = None
    """A policy's: the action whose gain over `baseline` `value` is."""
    baseline: Label | None = None
    """A policy's: the action that it is compared with."""
    base: float | dict[str, float]
    """The value of an average row."""
    value: float | dict[str, float]
    """What is explained: the prediction, a label's probability or an action's gain."""
    contributions: dict[str, float] | dict[str, dict[str, float]]
    """How far each column moves the value from `base`, in the value's units, largest first."""
    rest: float | dict[str, float]
    """The sum of the contributions that are not among the `top`."""


class Explanations(RecordSchema):
    """The answer of `explain`."""

    explanations: list[Explanation]
    """One for each row, in the rows' order, with any columns named in `keep`."""
    warnings: list[Notice]
    """What was unusual about these rows."""
    cells: dict[str, Any] | None = None
    """With `row`: what that row holds in each of the model's columns."""


@router.post(
    "/{model_id}/explain",
    response_model=Explanations,
    responses=TABLE_FORMATS,
    openapi_extra=ROWS_BODY,
)
async def explain(
    model: ThisModel,
    node: ThisNode,
    cache: Cache,
    request: Request,
    options: Annotated[ExplainOptions, Query()],
) -> Response:
    """Give each column's contribution to each row's prediction. `Accept` picks the format.

    A row takes about as long as a thousand predictions, so the answer is sent as it is made.
    """
    wanted = AnswerFormat(negotiate(request), options.raw)
    question = Question(options.label, options.baseline, options.target, options.top)
    asked = Asked.of(model, options, 0, options.keep)
    asked = replace(asked, is_slow=True, remedy="Send them in parts.")
    n_outputs = count_explained(model.card, question)
    if options.row is None:  # Otherwise the other rows are only read.
        asked = replace(asked, n_outputs=n_outputs)
    writer = AnswerWriter("explanations", wanted, options.keep, n_outputs)

    def answer(table: Table) -> Response:
        frame = frame_of(table)
        ending: JsonObject = {}
        if options.row is not None:
            table, frame = _one_row(table, options.row), frame[options.row - 1 : options.row]
            [cells] = table.rows()
            ending = {"cells": {name: cells[name] for name in asked.expect}}
        pieces = explain_in_pieces(cache.get(model), frame, question)
        body, warnings = writer.write(table, pieces, lambda: ending)
        return stream_pieces(node, body, wanted.media_type, warnings_header(warnings))

    return await answer_rows(request, answer, asked)


def _one_row(table: Table, row: int) -> Table:
    if row > table.n_rows:
        raise InvalidInput("no_such_row", f"`row` is {row:,}, and the table has {table.n_rows:,}.")
    arrays = {name: cells[row - 1 : row] for name, cells in table.arrays.items()}
    return Table(arrays, 1, table.warnings, blocks=table.blocks)
