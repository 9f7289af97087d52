"""Every change in a job's status.

A worker's write counts only while the job is running under that worker's attempt. So a worker
that was cancelled, or frozen past its lease, changes nothing when it comes back.
"""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from datetime import timedelta

from sqlalchemy import func, insert, select
from sqlalchemy.orm import Session

from app.db.engine import Database, now
from app.db.records import Workspace
from app.jobs.fleet import waiting_stage
from app.jobs.products import Products
from app.jobs.records import ACTIVE, JobRecord, PointRecord, Status
from lowfold.control import Progress
from lowfold.errors import Conflict

MAX_RETRIES = 3
"""How often a job runs again after a crash. More lets one poisonous job hold a worker longer."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    """A worker's right to run one attempt at a job."""

    job_id: str
    attempt: int

    @property
    def log_fields(self) -> dict[str, object]:
        return {"job_id": self.job_id, "attempt": self.attempt}


def claim_next(
    db: Database, worker_id: str, queues: Sequence[str], lease: timedelta
) -> Claim | None:
    """Take the oldest queued job of the workspace that has waited longest for a worker."""
    query = (
        select(JobRecord, Workspace)
        .join(Workspace)
        .where(JobRecord.status == "queued", JobRecord.queue.in_(queues))
        .order_by(Workspace.served_at.nulls_first(), JobRecord.id)
        .limit(1)
        .with_for_update(of=JobRecord, skip_locked=True)
    )
    with db.write() as session:
        row = session.execute(query).first()
        if row is None:
            return None
        job, workspace = row
        workspace.served_at = moment = now(session)
        job.status, job.stage, job.attempt = "running", "starting", job.attempt + 1
        job.worker_id, job.started_at, job.lease_expires_at = worker_id, moment, moment + lease
        return Claim(job.id, job.attempt)


def is_held(db: Database, claim: Claim) -> bool:
    """Say whether the claim still stands, without a write."""
    query = select(JobRecord.status, JobRecord.attempt).where(JobRecord.id == claim.job_id)
    with db.read() as session:
        return session.execute(query).first() == ("running", claim.attempt)


def renew(db: Database, claim: Claim, lease: timedelta, reports: Sequence[Progress]) -> bool:
    """Extend the lease and record progress. Return whether the claim still stands."""
    with db.write() as session:
        job = _held(session, claim)
        if job is None:
            return False
        job.lease_expires_at = now(session) + lease
        _record(session, job, reports)
        return True


def succeed(db: Database, claim: Claim, products: Products, reports: Sequence[Progress]) -> bool:
    """Commit the result, the model and the status together, if the claim still stands."""
    with db.write() as session:
        job = _held(session, claim)
        if job is None:
            return False
        _record(session, job, reports)
        products.store(session, job)
        job.progress = 1.0
        _end(session, job, "succeeded")
        return True


def fail(db: Database, claim: Claim, code: str, detail: str) -> bool:
    """End the job for a cause that another attempt would meet again."""
    with db.write() as session:
        if job := _held(session, claim):
            job.error = {"code": code, "detail": detail}
            _end(session, job, "failed")
        return job is not None


def crash(db: Database, claim: Claim, cause: str, code: str = "crashed") -> bool:
    """Queue the job again, or fail it with this code if it has crashed too often."""
    with db.write() as session:
        if job := _held(session, claim):
            _count_crash(session, job, cause, code)
        return job is not None


def release(db: Database, claim: Claim) -> bool:
    """Hand the job back because its worker is stopping, which is no fault of the job's."""
    with db.write() as session:
        if job := _held(session, claim):
            _requeue(session, job)
        return job is not None


def cancel(db: Database, workspace_id: str, job_id: str) -> JobRecord:
    """End an active job now. Its worker notices, and kills the process."""
    with db.write() as session:
        job = JobRecord.find(session, workspace_id, job_id, lock=True)
        if job.status in ACTIVE:
            _end(session, job, "cancelled")
            log.info("The job was cancelled", extra=Claim(job.id, job.attempt).log_fields)
        elif job.status != "cancelled":
            raise Conflict(
                "job_ended", f"The job has already {job.status}, so it cannot be cancelled."
            )
        return job


def reclaim_expired(session: Session) -> None:
    """Count a crash for every job whose worker has stopped renewing its lease."""
    query = select(JobRecord).where(
        JobRecord.status == "running", JobRecord.lease_expires_at < now(session)
    )
    for job in session.scalars(query.with_for_update(skip_locked=True)).all():
        _count_crash(session, job, "its worker stopped answering", "crashed")


def _held(session: Session, claim: Claim) -> JobRecord | None:
    query = select(JobRecord).filter_by(id=claim.job_id, status="running", attempt=claim.attempt)
    return session.scalar(query.with_for_update())


def _record(session: Session, job: JobRecord, reports: Sequence[Progress]) -> None:
    if not reports:
        return
    job.progress = min(1.0, max(job.progress, round(reports[-1].fraction, 4)))
    job.stage = reports[-1].stage
    if points := [asdict(report.point) for report in reports if report.point]:
        curve = {"job_id": job.id, "attempt": job.attempt}
        known = session.scalar(select(func.count(PointRecord.position)).filter_by(**curve)) or 0
        rows = [{**curve, **point, "position": i} for i, point in enumerate(points, known)]
        session.execute(insert(PointRecord), rows)


def _count_crash(session: Session, job: JobRecord, cause: str, code: str) -> None:
    log.warning("The attempt crashed: %s", cause, extra=Claim(job.id, job.attempt).log_fields)
    job.crashes += 1
    if job.crashes <= MAX_RETRIES:
        _requeue(session, job)
        return
    detail = f"The job crashed {job.crashes} times; the last time, {cause}. See the worker's log."
    job.error = {"code": code, "detail": detail}
    _end(session, job, "failed")


def _requeue(session: Session, job: JobRecord) -> None:
    job.status, job.stage, job.progress = "queued", waiting_stage(session, job.queue), 0.0
    job.worker_id = job.started_at = job.lease_expires_at = None


def _end(session: Session, job: JobRecord, status: Status) -> None:
    job.status = job.stage = status
    job.finished_at, job.lease_expires_at = now(session), None
