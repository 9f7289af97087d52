"""Follow a job by polling, holding neither a thread nor a connection between looks."""

import re
import time
from collections.abc import AsyncIterator
from dataclasses import asdict

import anyio
from anyio import to_thread
from fastapi.sse import ServerSentEvent
from sqlalchemy import select

from app.db.errors import OUTAGES
from app.jobs import service
from app.jobs.records import ACTIVE, JobRecord, PointRecord
from app.jobs.schemas import Job
from app.web.node import Node
from lowfold.control import CurvePoint
from lowfold.errors import NotFound

MAX_WAIT_SECONDS = 60
WAIT_POLL_SECONDS = 0.1
"""How late a held answer may be, against the load that waiting puts on the database."""
EVENT_POLL_SECONDS = 0.25
"""Workers write progress no more often than this."""

_WAIT = re.compile(r'(?:^|,)\s*wait\s*=\s*"?([0-9]+(?:\.[0-9]+)?)', re.IGNORECASE)


async def wait_for_end(node: Node, job: JobRecord, prefer: str | None) -> JobRecord:
    """Return the job when it ends, or as it stands when `Prefer: wait` runs out."""
    asked = _WAIT.search(prefer or "")
    if asked is None or job.status not in ACTIVE:
        return job

    def is_active() -> bool:
        with node.db.read() as session:
            return session.scalar(select(JobRecord.status).filter_by(id=job.id)) in ACTIVE

    deadline = time.monotonic() + min(float(asked[1]), MAX_WAIT_SECONDS)
    try:
        while time.monotonic() < deadline and not node.closing:
            await anyio.sleep(WAIT_POLL_SECONDS)
            if not await to_thread.run_sync(is_active):
                break
        return await to_thread.run_sync(service.get, node.db, job.workspace_id, job.id)
    except OUTAGES:  # The job was accepted, so its sender must still learn its id.
        return job


async def events(node: Node, job: JobRecord) -> AsyncIterator[ServerSentEvent]:
    """Yield a snapshot, then what changes, until the job has ended."""
    yield ServerSentEvent(event="snapshot", data=Job.model_validate(job))
    n_points = 0
    while not node.closing:
        before = job
        try:
            job, points = await to_thread.run_sync(_look, node, before, n_points)
        except (NotFound, *OUTAGES):  # The client connects again, and is told why.
            return
        changed = (job.status, job.attempt) != (before.status, before.attempt)
        if job.attempt != before.attempt:
            n_points = 0
        n_points += len(points)

        if changed and job.status in ACTIVE:
            yield ServerSentEvent(event="status", data=Job.model_validate(job))
        for point in points:
            yield ServerSentEvent(event="point", data={"attempt": job.attempt, **asdict(point)})
        if (job.progress, job.stage) != (before.progress, before.stage):
            yield ServerSentEvent(
                event="progress", data={"progress": job.progress, "stage": job.stage}
            )
        if job.status not in ACTIVE:
            yield ServerSentEvent(event="status", data=Job.model_validate(job))
            return
        await anyio.sleep(EVENT_POLL_SECONDS)


def _look(node: Node, before: JobRecord, n_points: int) -> tuple[JobRecord, list[CurvePoint]]:
    with node.db.read() as session:
        # The job is read first: if it has ended, all of its points are already there.
        job = JobRecord.find(session, before.workspace_id, before.id)
        query = (
            select(PointRecord.step, PointRecord.train, PointRecord.validation)
            .filter_by(job_id=job.id, attempt=job.attempt)
            .where(PointRecord.position >= (n_points if job.attempt == before.attempt else 0))
            .order_by(PointRecord.position)
        )
        return job, [CurvePoint(*row) for row in session.execute(query)]
