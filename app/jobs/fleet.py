"""Which workers are online, and so what a queued job is waiting for."""

from collections import Counter
from dataclasses import asdict, dataclass
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, select, update
from sqlalchemy.orm import Session

from app.db.engine import Database, now
from app.jobs.records import ANY_QUEUE, CUDA_QUEUE, JobRecord, WorkerRecord
from lowfold.errors import LowfoldError

IN_LINE = "waiting for its turn"
UNSERVED = {
    ANY_QUEUE: "waiting for a worker: none is online",
    CUDA_QUEUE: "waiting for a GPU worker: none is online",
}


@dataclass(frozen=True)
class Member:
    """A worker, as it describes itself."""

    id: str
    host: str
    device: str
    memory_pools: tuple[str, ...] = ()
    """The machine, and each memory limit around the worker, by names that all workers agree on."""


def queues_of(device: str) -> list[str]:
    """Return the queues from which a worker on this device takes jobs."""
    return [ANY_QUEUE, CUDA_QUEUE] if device.startswith("cuda") else [ANY_QUEUE]


def beat(db: Database, member: Member, lease: timedelta) -> None:
    """Count the worker as online for one more lease, even if it had been forgotten."""
    with db.write() as session:
        moment = now(session)
        record = session.get(WorkerRecord, member.id, with_for_update=True)
        record = record or WorkerRecord(**asdict(member))
        record.last_heartbeat_at, record.expires_at = moment, moment + lease
        session.add(record)


def leave(db: Database, member: Member) -> None:
    with db.write() as session:
        session.execute(delete(WorkerRecord).filter_by(id=member.id))


def is_online(session: Session) -> ColumnElement[bool]:
    """Return the condition that selects the workers whose heartbeat is in date."""
    return WorkerRecord.expires_at >= now(session)


def has_worker_on(db: Database, host: str) -> bool:
    with db.read() as session:
        query = select(WorkerRecord.id).filter_by(host=host).where(is_online(session))
        return session.scalar(query.limit(1)) is not None


def count_neighbours(db: Database, worker_id: str, lease: timedelta) -> Counter[str]:
    """Count the other workers in each memory pool. One that has missed a beat is taken for dead."""
    with db.read() as session:
        beating = WorkerRecord.expires_at >= now(session) + lease / 2
        query = select(WorkerRecord.memory_pools).where(beating, WorkerRecord.id != worker_id)
        return Counter(pool for pools in session.scalars(query) for pool in pools or ())


def waiting_stage(session: Session, queue: str) -> str:
    devices = session.scalars(select(WorkerRecord.device).where(is_online(session)).distinct())
    return IN_LINE if any(queue in queues_of(d) for d in devices.all()) else UNSERVED[queue]


def held_up_by(obstacle: LowfoldError) -> str:
    """Return the stage of a job that waits for this to be mended."""
    return f"waiting: {obstacle.cause}"


def restate_waits(session: Session, obstacle: LowfoldError | None = None) -> None:
    """Bring every queued job's stage into line with the obstacle, or the workers now online."""
    for queue in UNSERVED:
        stage = held_up_by(obstacle) if obstacle else waiting_stage(session, queue)
        stale = select(JobRecord.id).filter_by(status="queued", queue=queue)
        stale = stale.where(JobRecord.stage != stage).with_for_update(skip_locked=True)
        session.execute(update(JobRecord).where(JobRecord.id.in_(stale)).values(stage=stage))


def remove_expired(session: Session) -> None:
    silent = select(WorkerRecord.id).where(~is_online(session)).with_for_update(skip_locked=True)
    session.execute(delete(WorkerRecord).where(WorkerRecord.id.in_(silent)))
