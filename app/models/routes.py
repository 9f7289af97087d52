"""`/v1/models`."""

from collections.abc import Collection, Sequence
from typing import Annotated

from fastapi import APIRouter, Depends, Path, Query, Request, Response

from app.auth.access import Readable, Writable
from app.datasets.schemas import ReadQuery
from app.db.blobs import open_blob
from app.models import service
from app.models.cache import ModelCache
from app.models.inputs import receive_rows
from app.models.records import ModelRecord
from app.models.schemas import Evaluation, Model, Predictions, PredictOptions, RowSource
from app.tables import Table
from app.tables.columns import ColumnType
from app.tasks.contract import ModelCard
from app.web.downloads import JSON, TABLE_FORMATS, Format, negotiate, send_file, send_json
from app.web.node import ThisNode
from app.web.openapi import FILE_BODY, request_body
from app.web.paging import After, Limit, Page, page_of

router = APIRouter(prefix="/v1/models", tags=["Models"])

ModelName = Annotated[str, Path(description="A model's id, or an alias.")]

_EXAMPLES = {
    "rows": {"value": {"rows": [{"x1": 0.5, "x2": 1.5}]}},
    "dataset": {"value": {"dataset_id": "ds_..."}},
}
_ROWS_BODY = request_body(
    {JSON: {"schema": RowSource.model_json_schema(), "examples": _EXAMPLES}, **FILE_BODY}
)


def _model(workspace_id: Readable, node: ThisNode, model_id: ModelName) -> ModelRecord:
    return service.get(node.db, workspace_id, model_id)


async def _cache(request: Request) -> ModelCache:
    cache: ModelCache = request.app.state.models
    return cache


ThisModel = Annotated[ModelRecord, Depends(_model)]


async def _predictor(model: ThisModel) -> ModelRecord:
    if model.card["generates"]:
        ModelCard.model_validate(model.card).require_predictor()
    return model


ThisPredictor = Annotated[ModelRecord, Depends(_predictor)]
Cache = Annotated[ModelCache, Depends(_cache)]


@router.get("")
def list_models(
    workspace_id: Readable,
    node: ThisNode,
    limit: Limit = 50,
    after: After = None,
    task: Annotated[str | None, Query(description="Only those made by this task.")] = None,
    name: Annotated[str | None, Query(description="Only those with this name.")] = None,
    dataset_id: Annotated[str | None, Query(description="Only those fitted to this.")] = None,
) -> Page[Model]:
    """List the workspace's models, newest first."""
    filters = {"task": task, "name": name, "dataset_id": dataset_id}
    with node.db.read() as session:
        return page_of(session, ModelRecord, workspace_id, limit, after, Model.of, filters)


@router.get("/{model_id}")
def get_model(model: ThisModel) -> Model:
    """Show the columns that a model needs, its labels and its job."""
    return Model.of(model)


@router.delete("/{model_id}", status_code=204)
def delete_model(workspace_id: Writable, node: ThisNode, model_id: ModelName) -> None:
    """Delete a model that no active job uses, and its aliases."""
    service.delete(node.db, workspace_id, model_id)


@router.post(
    "/{model_id}/predict",
    response_model=Predictions,
    responses=TABLE_FORMATS,
    openapi_extra=_ROWS_BODY,
)
async def predict(
    model: ThisPredictor,
    node: ThisNode,
    cache: Cache,
    request: Request,
    options: Annotated[PredictOptions, Query()],
) -> Response:
    """Predict each row of JSON, of a data set or of a file. `Accept` picks the answer's format."""
    wanted = Format(negotiate(request), options.raw)
    expect = _types(model, "columns")
    table = await receive_rows(request, node, model.workspace_id, options, expect, options.keep)

    def answer() -> Response:
        predictions = cache.predictor(model).predict(table.to_pandas(), gradients=options.gradients)
        warnings = [*table.warnings, *predictions.warnings]
        if wanted.media_type != JSON:
            flat = Table.from_pandas(predictions.frame())
            kept = _kept(table, options.keep, flat.arrays)
            return wanted.download(Table({**kept.arrays, **flat.arrays}, table.n_rows), warnings)
        records = predictions.records()
        if options.keep and records:
            kept = _kept(table, options.keep, records[0])
            records = [ids | record for ids, record in zip(kept.rows(), records, strict=True)]
        return send_json(predictions=records, warnings=warnings)

    return await node.on_predict_pool(answer)


@router.post("/{model_id}/evaluate", response_model=Evaluation, openapi_extra=_ROWS_BODY)
async def evaluate(
    model: ThisPredictor,
    node: ThisNode,
    cache: Cache,
    request: Request,
    options: Annotated[ReadQuery, Query()],
) -> Response:
    """Measure the error on labelled rows, leaving out those that the model learnt from."""
    expect = _types(model, "columns") | _types(model, "targets")
    table = await receive_rows(request, node, model.workspace_id, options, expect)
    measured = await node.on_predict_pool(
        lambda: cache.predictor(model).evaluate(table.to_pandas())
    )
    return Response(measured.model_dump_json(), media_type=JSON)


@router.get(
    "/{model_id}/weights",
    response_class=Response,
    responses={200: {"content": {"application/octet-stream": {}}}},
)
def get_weights(model: ThisModel, node: ThisNode) -> Response:
    """Download the weights as a safetensors file."""
    headers = {"Content-Disposition": f'attachment; filename="{model.id}.safetensors"'}
    return send_file(open_blob(node.db, model.weights_blob_id), "application/octet-stream", headers)


def _types(model: ModelRecord, part: str) -> dict[str, ColumnType]:
    return {column["name"]: column["type"] for column in model.card[part]}


def _kept(table: Table, names: Sequence[str], taken: Collection[str]) -> Table:
    """Return the columns to echo, where a block's name stands for each of its positions.

    One that is named like a field of the answer gets a prefix, as in a `prediction` job.
    """
    arrays = {
        f"keep.{column}" if column in taken else column: table.arrays[column]
        for name in names
        for column in [part for part, block in table.blocks.items() if block == name] or [name]
    }
    return Table(arrays, table.n_rows)
