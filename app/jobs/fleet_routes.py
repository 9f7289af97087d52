"""`/v1/workers`."""

from datetime import datetime

from fastapi import APIRouter
from sqlalchemy import exists, select

from app.auth.access import Readable
from app.jobs import fleet
from app.jobs.records import JobRecord, WorkerRecord
from app.web.node import ThisNode
from app.web.paging import After, Page, PageSize, RecordSchema, page_by_id

router = APIRouter(prefix="/v1/workers", tags=["Workers"])


class Worker(RecordSchema):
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


@router.get("")
def list_workers(
    workspace_id: Readable, node: ThisNode, limit: PageSize = 50, after: After = None
) -> Page[Worker]:
    """List the workers, newest first. One that is silent for the length of a lease drops out."""
    busy = exists().where(JobRecord.status == "running", JobRecord.worker_id == WorkerRecord.id)
    to_item = Worker.model_validate
    with node.db.read() as session:
        query = select(WorkerRecord.__table__, busy.label("busy")).where(fleet.is_online(session))
        return page_by_id(session, query, WorkerRecord.id, workspace_id, limit, after, to_item)
