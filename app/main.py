"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

import torch
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi_offline import FastAPIOffline

from app.auth.revocation import EndRevoked
from app.dashboard.routes import router as dashboard
from app.datasets.routes import router as datasets
from app.jobs.broker import Broker
from app.jobs.deletion import release
from app.jobs.fleet_routes import router as workers
from app.jobs.routes import router as jobs
from app.jobs.sweeper import sweeping
from app.models.aliases import router as aliases
from app.models.batches import router as batches
from app.models.cache import ModelCache
from app.models.drift import router as drift
from app.models.evaluation import router as evaluation
from app.models.explanations import router as explanations
from app.models.export import router as export
from app.models.routes import router as models
from app.models.sampling import router as sampling
from app.monitoring.health import router as health
from app.monitoring.metrics import NodeMetrics
from app.monitoring.metrics import router as metrics
from app.monitoring.tracing import REQUEST_ID_HEADER, Tracing
from app.reports.routes import router as reports
from app.settings import Settings
from app.web.background import Background
from app.web.calls import BeginCalls
from app.web.downloads import WARNINGS_HEADER
from app.web.large_work import LargeWork
from app.web.node import Node
from app.web.openapi import PROBLEMS, add_problem_schema
from app.web.problems import answer_errors_as_problems, internal_error
from app.web.relay import RelayedResponse

DESCRIPTION = """\
Fit ReLU networks to wide tables. Press **Authorize** and give your key, upload a data set,
submit a job with its id, and predict with the job's `model_id`.
"""


def create_app(settings: Settings | None = None, background: Background | None = None) -> FastAPI:
    """Build the API on a database that is already migrated.

    Without a background process, it does large work on its own threads.
    """
    app = _routes(settings or Settings())
    node: Node = app.state.node
    app.state.metrics = NodeMetrics(node.db)
    app.add_middleware(EndRevoked, db=node.db)
    app.add_middleware(BeginCalls, may_hand_over=background is not None)
    app.add_middleware(Tracing, metrics=app.state.metrics)
    if node.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=node.settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "PATCH", "DELETE"],
            allow_headers=["*"],
            expose_headers=[
                "Content-Disposition",
                "Location",
                "Retry-After",
                REQUEST_ID_HEADER,
                WARNINGS_HEADER,
            ],
        )
    if background:

        async def hand_over(_: Request, work: Exception) -> Response:
            assert isinstance(work, LargeWork)
            return RelayedResponse(background.connect, work)

        app.add_exception_handler(LargeWork, hand_over)
    return app


def create_background_app(settings: Settings) -> FastAPI:
    """Build what the background process runs. The API traces and guards what it passes on."""
    app = _routes(settings)
    app.add_exception_handler(Exception, lambda *_: internal_error())
    return app


def _routes(settings: Settings) -> FastAPI:
    node = Node(settings, check_deletion=release)
    broker = Broker(settings)
    # Requests run side by side on the predict pool. Torch's own threads would only
    # contend with them, and with any job that is training on this machine.
    torch.set_num_threads(1)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        with sweeping(node.db, broker):
            yield
        broker.close()
        node.db.engine.dispose()

    app = FastAPIOffline(
        title="Lowfold",
        version=version("lowfold"),
        description=DESCRIPTION,
        lifespan=lifespan,
        redoc_url=None,
        responses=PROBLEMS,
        separate_input_output_schemas=False,
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
    )
    app.state.node = node
    app.state.broker = broker
    app.state.models = ModelCache(node.db, node.settings.model_cache_bytes)
    uses = (explanations, drift, evaluation, batches, sampling, export)
    for router in (
        datasets,
        jobs,
        workers,
        reports,
        models,
        *uses,
        aliases,
        health,
        dashboard,
        metrics,
    ):
        app.include_router(router)
    answer_errors_as_problems(app)
    add_problem_schema(app)
    return app
