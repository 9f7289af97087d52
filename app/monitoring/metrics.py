"""`/metrics`, in Prometheus's text format. No label names a workspace, a key or a job."""

from collections.abc import Iterator
from typing import get_args

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    Counter,
    Histogram,
    ProcessCollector,
    generate_latest,
)
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from sqlalchemy import func, select

from app.auth.access import Readable
from app.db.engine import Database, now
from app.jobs.records import ANY_QUEUE, CUDA_QUEUE, JobRecord, Status

router = APIRouter(tags=["Health"])

BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 300)


class NodeMetrics:
    """This node's requests, and the whole service's jobs."""

    def __init__(self, db: Database) -> None:
        self.registry = registry = CollectorRegistry()
        labels = ("method", "route")
        self._requests = Counter(
            "lowfold_requests", "Requests answered.", (*labels, "status"), registry=registry
        )
        self._seconds = Histogram(
            "lowfold_request_seconds",
            "The time from a request's headers to the end of its answer.",
            labels,
            buckets=BUCKETS,
            registry=registry,
        )
        ProcessCollector(registry=registry)
        registry.register(_Jobs(db))

    def count(self, method: str, route: str, status: int, seconds: float) -> None:
        self._requests.labels(method, route, status).inc()
        self._seconds.labels(method, route).observe(seconds)


class _Jobs(Collector):
    def __init__(self, db: Database) -> None:
        self._db = db

    def collect(self) -> Iterator[GaugeMetricFamily]:
        by_status = select(JobRecord.status, func.count()).group_by(JobRecord.status)
        by_queue = (
            select(JobRecord.queue, func.min(JobRecord.created_at))
            .where(JobRecord.status == "queued")
            .group_by(JobRecord.queue)
        )
        with self._db.read() as session:
            counts = dict(session.execute(by_status).all())
            oldest = dict(session.execute(by_queue).all())
            moment = now(session)
        jobs = GaugeMetricFamily("lowfold_jobs", "Stored jobs.", labels=["status"])
        for status in get_args(Status):
            jobs.add_metric([status], counts.get(status, 0))
        yield jobs
        ages = GaugeMetricFamily(
            "lowfold_queue_age_seconds", "The age of the oldest queued job.", labels=["queue"]
        )
        for queue in (ANY_QUEUE, CUDA_QUEUE):
            ages.add_metric([queue], max((moment - oldest.get(queue, moment)).total_seconds(), 0))
        yield ages


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(_: Readable, request: Request) -> Response:
    """Report this node's requests and the service's jobs, for Prometheus. Any key will do."""
    text = generate_latest(request.app.state.metrics.registry)
    return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)
