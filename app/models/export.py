"""`/v1/models/{id}/weights` and `/v1/models/{id}/onnx`."""

import io
from typing import IO

from fastapi import APIRouter, Response

from app.db.blobs import open_blob
from app.models import service
from app.models.routes import ThisModel
from app.web.downloads import send_file
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY

BINARY = "application/octet-stream"

router = APIRouter(
    prefix="/v1/models",
    tags=["Models"],
    default_response_class=Response,
    responses={200: {"content": {BINARY: FILE_BODY[BINARY]}}},
)


@router.get("/{model_id}/weights")
def get_weights(model: ThisModel, node: ThisNode) -> Response:
    """Download the weights as a safetensors file."""
    return _attachment(open_blob(node.db, model.weights_blob_id), f"{model.id}.safetensors")


@router.get("/{model_id}/onnx")
async def get_onnx(model: ThisModel, node: ThisNode) -> Response:
    """Download an ONNX graph that gives the same predictions from a table's own cells.

    Its metadata names the columns. A `distribution` model's graph turns random draws into rows.
    """

    def build() -> bytes:
        from lowfold.export.models import (
            to_onnx,  # Most nodes never export, and need not hold onnx.
        )

        saved = service.read(node.db, model)
        return to_onnx(saved.description, saved.weights, model.task, model.id)

    return _attachment(io.BytesIO(await node.on_file_pool(build)), f"{model.id}.onnx")


def _attachment(file: IO[bytes], name: str) -> Response:
    return send_file(file, BINARY, {"Content-Disposition": f'attachment; filename="{name}"'})
