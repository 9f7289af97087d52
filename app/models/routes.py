"""`/v1/models`."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Path, Query, Request, Response
from fastapi.routing import APIRoute

from app.auth.access import Credentials, Readable, Writable, admit, bearer, secret_of
from app.models import service
from app.models.cache import ModelCache
from app.models.inputs import ROWS_BODY, Asked, answer_rows
from app.models.predictions import send_predictions
from app.models.records import ModelRecord
from app.models.schemas import Model, Predictions, PredictOptions
from app.tables.table import Table
from app.web.downloads import TABLE_FORMATS, AnswerFormat, negotiate
from app.web.large_work import SMALL_COLUMNS, hand_over_if
from app.web.naming import RENAMING_BODY, receive_name
from app.web.node import Node, ThisNode
from app.web.paging import After, Brief, Page, PageSize, page_of
from lowfold.serving.pieces import count_outputs

router = APIRouter(prefix="/v1/models", tags=["Models"])

ModelName = Annotated[str, Path(description="A model's id, or an alias.")]

_USE_A_JOB = (
    "Send fewer, or send the file to /v1/models/{id}/datasets and run a job with "
    '"task": "prediction".'
)


async def _cache(request: Request) -> ModelCache:
    cache: ModelCache = request.app.state.models
    return cache


def _model(request: Request, given: Credentials, model_id: ModelName) -> ModelRecord:
    """Check the key and find the model. The database is asked each time, so neither outlives
    its revocation or deletion."""
    node: Node = request.app.state.node
    cache: ModelCache = request.app.state.models
    caller, resolved_id, name = service.identify_with_model(node.db, secret_of(given), model_id)
    workspace_id = admit(node, caller).workspace_id
    return cache.record(resolved_id, name) or service.get(node.db, workspace_id, model_id)


ThisModel = Annotated[ModelRecord, Depends(_model)]
Cache = Annotated[ModelCache, Depends(_cache)]


@router.get("")
def list_models(
    workspace_id: Readable,
    node: ThisNode,
    limit: PageSize = 50,
    after: After = None,
    task: Annotated[str | None, Query(description="Only those made by this task.")] = None,
    name: Annotated[str | None, Query(description="Only those with this name.")] = None,
    dataset_id: Annotated[str | None, Query(description="Only those fitted to this.")] = None,
    brief: Brief = False,
) -> Page[Model]:
    """List the workspace's models, newest first."""
    filters = {"task": task, "name": name, "dataset_id": dataset_id}
    with node.db.read() as session:
        return page_of(session, ModelRecord, workspace_id, limit, after, Model.of, filters, brief)


@router.get("/{model_id}")
def get_model(model: ThisModel) -> Model:
    """Show the columns that a model needs, its labels and its job."""
    _hand_over_if_wide(model)
    return Model.of(model)


@router.patch("/{model_id}", openapi_extra=RENAMING_BODY)
async def rename_model(
    workspace_id: Writable, node: ThisNode, request: Request, model_id: ModelName
) -> Model:
    """Name a model. Its job keeps its own name."""
    name = await receive_name(request, node)

    def rename() -> Model:
        _hand_over_if_wide(service.get(node.db, workspace_id, model_id))
        return Model.of(service.rename(node.db, workspace_id, model_id, name))

    return await to_thread.run_sync(rename)


def _hand_over_if_wide(model: ModelRecord) -> None:
    hand_over_if(len(model.card["columns"]) + len(model.card["targets"]) > SMALL_COLUMNS)


@router.delete("/{model_id}", status_code=204)
def delete_model(workspace_id: Writable, node: ThisNode, model_id: ModelName) -> None:
    """Delete a model that no active job uses, and its aliases."""
    service.delete(node.db, workspace_id, model_id, node.check_deletion)


async def predict(
    model: ThisModel, request: Request, options: Annotated[PredictOptions, Query()]
) -> Response:
    """Predict each row of JSON, of a data set or of a file. `Accept` picks the answer's format."""
    cache: ModelCache = request.app.state.models
    wanted = AnswerFormat(negotiate(request), options.raw)
    n_outputs = count_outputs(model.card, options.gradients)
    asked = replace(Asked.of(model, options, n_outputs, options.keep), remedy=_USE_A_JOB)

    def answer(table: Table) -> Response:
        return send_predictions(cache.get(model), table, n_outputs, options, wanted)

    return await answer_rows(request, answer, asked)


class _PredictRoute(APIRoute):
    """Calls `predict` directly when there is no query.

    FastAPI takes longer to find each option absent than the key takes to check.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        usual, defaults = super().get_route_handler(), PredictOptions()

        async def handle(request: Request) -> Response:
            if request.scope["query_string"]:
                return await usual(request)
            given, name = await bearer(request), request.path_params["model_id"]
            model = await to_thread.run_sync(_model, request, given, name)
            return await predict(model, request, defaults)

        return handle


router.add_api_route(
    "/{model_id}/predict",
    predict,
    methods=["POST"],
    response_model=Predictions,
    responses=TABLE_FORMATS,
    openapi_extra=ROWS_BODY,
    route_class_override=_PredictRoute,
)
