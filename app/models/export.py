"""`/v1/models/{id}/weights` and `/v1/models/{id}/onnx`."""

import io
import tempfile
from contextlib import ExitStack
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Response

from app.auth.access import Credentials, Forbidden, secret_of
from app.auth.service import identify
from app.models import service
from app.models.records import ModelRecord
from app.models.routes import ThisModel
from app.web.downloads import attachment_header, send_file
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY
from lowfold.card import ModelCard
from lowfold.serving.file import write_model
from lowfold.serving.release import released

BINARY = "application/octet-stream"

router = APIRouter(
    prefix="/v1/models",
    tags=["Models"],
    default_response_class=Response,
    responses={200: {"content": {BINARY: FILE_BODY[BINARY]}}},
)


def _downloadable(
    model: ThisModel,
    node: ThisNode,
    given: Credentials,
    include_training_rows: Annotated[
        bool,
        Query(description="Download a model that `holds_training_rows`. It takes a full key."),
    ] = False,
) -> ModelRecord:
    if not ModelCard.from_json(model.card).holds_training_rows:
        return model
    caller = identify(node.db, secret_of(given))
    if caller is None or caller.read_only:
        remedy = "A read-only key cannot download it. Use a full key with"
    elif not include_training_rows:
        remedy = "To download it all the same, send"
    else:
        return model
    raise Forbidden(
        "holds_training_rows",
        "This model holds rows of the table that it learnt from, and whoever has its file can "
        f"recover them. {remedy} `include_training_rows=true`.",
    )


Downloadable = Annotated[ModelRecord, Depends(_downloadable)]


@router.get("/{model_id}/weights")
async def get_weights(model: Downloadable, node: ThisNode) -> Response:
    """Download the whole model as a safetensors file, which `lowfold.load` opens in Python.

    Its metadata holds the model's card and description. The `ETag` is its checksum.
    """

    def assemble() -> Response:
        saved = released(service.read(node.db, model))
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile())
            checksum = write_model(file, saved.card, saved.description, io.BytesIO(saved.weights))
            on_failure.pop_all()  # The response closes it.
        response = send_file(file, BINARY, attachment_header(f"{model.id}.safetensors"))
        response.headers["ETag"] = f'"{checksum}"'
        return response

    return await node.on_file_pool(assemble)


@router.get("/{model_id}/onnx")
async def get_onnx(model: Downloadable, node: ThisNode) -> Response:
    """Download an ONNX graph that gives the same predictions from a table's own cells.

    Its metadata names the columns. A `distribution` model's graph turns random draws into rows.
    """

    def build() -> bytes:
        from lowfold.export.models import (
            to_onnx,  # Most nodes never export, and need not hold onnx.
        )

        saved = released(service.read(node.db, model))
        return to_onnx(saved.description, saved.weights, model.task, model.id)

    graph = io.BytesIO(await node.on_file_pool(build))
    return send_file(graph, BINARY, attachment_header(f"{model.id}.onnx"))
