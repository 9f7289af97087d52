"""`/v1/models/{id}/datasets`: files with too many rows for one request."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from app.auth.access import Writable
from app.datasets.routes import store_upload
from app.datasets.schemas import Dataset, UploadOptions
from app.models.inputs import column_types
from app.models.routes import ThisModel
from app.web.bodies import IdempotencyKey
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY, request_body

router = APIRouter(prefix="/v1/models", tags=["Models"])


class BatchOptions(UploadOptions):
    """The query of an upload for a model."""

    keep: list[str] = Field([], description="A column to store as it is, such as an id.")


@router.post("/{model_id}/datasets", status_code=201, openapi_extra=request_body(FILE_BODY))
async def upload_rows_to_predict(
    _: Writable,
    node: ThisNode,
    request: Request,
    response: Response,
    model: ThisModel,
    options: Annotated[BatchOptions, Query()],
    key: IdempotencyKey = None,
) -> Dataset:
    """Store a file as `predict` would read it: the model's columns, and those to `keep`.

    A `prediction` job on it gives the answers that one request would, for any number of rows.
    """
    expect, padded = column_types(model, "columns"), model.card.get("padded", ())
    return await store_upload(
        node, request, response, options, key, expect=expect, keep=options.keep, padded=padded
    )
