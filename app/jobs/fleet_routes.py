"""`/v1/workers`."""

from datetime import datetime

from fastapi import APIRouter
from sqlalchemy import exists, select

from app.auth.access import Readable
from app.jobs import fleet
from app.jobs.records import JobRecord, WorkerRecord
from app.web.node import ThisNode
from app.web.paging import After, Limit, Page, View

router = APIRouter(prefix="/v1/workers", tags=["Workers"])


class Worker(View):
    """A process that runs jobs, one at a time, for every workspace."""

    id: str
    """The worker's id, which is new each time it starts."""
    host: str
    """The name of its machine or container."""
    device: str
    """`cpu` or `cuda:N`. Only the second kind takes jobs that ask for `cuda`."""
    busy: bool
    """Whether it is running a job."""
    last_heartbeat_at: datetime
    """When it was last heard from."""


Workers = Page[Worker]


@router.get("")
def list_workers(_: Readable, node: ThisNode, limit: Limit = 50, after: After = None) -> Workers:
    """List the workers, newest first. One that is silent for the length of a lease drops out."""
    busy = exists().where(JobRecord.status == "running", JobRecord.worker_id == WorkerRecord.id)
    query = select(WorkerRecord.__table__, busy.label("busy")).order_by(WorkerRecord.id.desc())
    if after is not None:
        query = query.where(WorkerRecord.id < after)
    with node.db.read() as session:
        rows = session.execute(query.where(fleet.is_online(session)).limit(limit + 1)).all()
    workers = [Worker.model_validate(row) for row in rows[:limit]]
    return Page(items=workers, next=workers[-1].id if len(rows) > limit else None)
