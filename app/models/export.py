"""`/v1/models/{id}/weights` and `/v1/models/{id}/onnx`."""

import io
import tempfile
from contextlib import ExitStack
from typing import IO

from fastapi import APIRouter, Response

from app.db.blobs import open_blob
from app.models import service
from app.models.routes import ThisModel
from app.web.downloads import send_file
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY
from lowfold.card import ModelCard
from lowfold.serving.file import write_model

BINARY = "application/octet-stream"

router = APIRouter(
    prefix="/v1/models",
    tags=["Models"],
    default_response_class=Response,
    responses={200: {"content": {BINARY: FILE_BODY[BINARY]}}},
)


@router.get("/{model_id}/weights")
async def get_weights(model: ThisModel, node: ThisNode) -> Response:
    """Download the whole model as a safetensors file, which `lowfold.load` opens in Python.

    Its metadata holds the model's card and description. The `ETag` is its checksum.
    """

    def assemble() -> Response:
        with (
            open_blob(node.db, model.description_blob_id) as description,
            open_blob(node.db, model.weights_blob_id) as weights,
            ExitStack() as on_failure,
        ):
            file = on_failure.enter_context(tempfile.TemporaryFile())
            card = ModelCard.from_json(model.card)
            checksum = write_model(file, card, description.read().decode(), weights)
            on_failure.pop_all()  # The response closes it.
        response = _attachment(file, f"{model.id}.safetensors")
        response.headers["ETag"] = f'"{checksum}"'
        return response

    return await node.on_file_pool(assemble)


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
