"""`/v1/models/{id}/drift`."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import ConfigDict, RootModel

from app.datasets.schemas import ReadQuery
from app.models.inputs import ROWS_BODY, Asked, answer_rows
from app.models.routes import Cache, ThisModel
from app.tables.frames import frame_of
from app.tables.table import Table
from app.web.downloads import send_json
from lowfold.drift.report import Drift
from lowfold.serving.pieces import count_outputs

router = APIRouter(prefix="/v1/models", tags=["Models"])


class DriftAnswer(RootModel[Drift]):
    """The answer of `drift`."""

    model_config = ConfigDict(use_attribute_docstrings=True)


@router.post("/{model_id}/drift", response_model=DriftAnswer, openapi_extra=ROWS_BODY)
async def drift(
    model: ThisModel, cache: Cache, request: Request, options: Annotated[ReadQuery, Query()]
) -> Response:
    """Compare a batch of rows with those that the model learnt from. They need no labels.

    The job's `group` column is used where the rows have it.
    """

    def answer(table: Table) -> Response:
        report = cache.get(model).drift(frame_of(table))
        return send_json(**vars(replace(report, warnings=[*table.warnings, *report.warnings])))

    asked = Asked.of(model, options, count_outputs(model.card)).with_optional(model)
    return await answer_rows(request, answer, asked)
