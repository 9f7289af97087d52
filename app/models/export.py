"""`/v1/models/{id}/onnx`."""

import io

from fastapi import APIRouter, Response

from app.models import service
from app.models.routes import ThisModel
from app.web.downloads import send_file
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY

router = APIRouter(prefix="/v1/models", tags=["Models"])

BINARY = "application/octet-stream"


@router.get(
    "/{model_id}/onnx",
    response_class=Response,
    responses={200: {"content": {BINARY: FILE_BODY[BINARY]}}},
)
async def get_onnx(model: ThisModel, node: ThisNode) -> Response:
    """Download an ONNX graph that gives the same predictions from a table's own cells.

    Its metadata names the columns. A `distribution` model's graph turns random draws into rows.
    """

    def build() -> bytes:
        from app.export.models import to_onnx  # Most nodes never export, and need not hold onnx.

        return to_onnx(service.read(node.db, model), model.id)

    headers = {"Content-Disposition": f'attachment; filename="{model.id}.onnx"'}
    return send_file(io.BytesIO(await node.on_file_pool(build)), BINARY, headers)
