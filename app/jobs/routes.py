"""`/v1/jobs`."""

from collections.abc import AsyncIterator
from typing import Annotated

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, Query, Request, Response
from fastapi.sse import EventSourceResponse, ServerSentEvent
from sqlalchemy import select

from app.auth.access import Readable, Writable, creation_of
from app.datasets.records import DatasetRecord
from app.datasets.rows import Rows, WantedRows
from app.jobs import lifecycle, service, watching
from app.jobs.broker import Broker
from app.jobs.records import JobRecord, Status
from app.jobs.schemas import Job, parse_spec, spec_content
from app.web.bodies import IdempotencyKey, receive_json
from app.web.downloads import TABLE_FORMATS
from app.web.large_work import SMALL_CELLS, SMALL_COLUMNS, hand_over_if, hand_over_if_wide
from app.web.naming import RENAMING_BODY, receive_name
from app.web.node import Node, ThisNode
from app.web.openapi import request_body
from app.web.paging import After, Brief, Page, PageSize, page_of

router = APIRouter(prefix="/v1/jobs", tags=["Jobs"])

Prefer = Annotated[
    str | None,
    Header(description="`wait=SECONDS`, up to 60, holds the answer until the job ends."),
]


def _job(workspace_id: Readable, node: ThisNode, job_id: str) -> JobRecord:
    hand_over_if_wide(node.db, JobRecord, workspace_id, job_id)
    return service.get(node.db, workspace_id, job_id)


async def _broker(request: Request) -> Broker:
    broker: Broker = request.app.state.broker
    return broker


ThisJob = Annotated[JobRecord, Depends(_job)]
ThisBroker = Annotated[Broker, Depends(_broker)]


@router.post("", status_code=202, openapi_extra=request_body(spec_content()))
async def submit_job(
    workspace_id: Writable,
    node: ThisNode,
    broker: ThisBroker,
    request: Request,
    response: Response,
    prefer: Prefer = None,
    key: IdempotencyKey = None,
) -> Job:
    """Queue a job. A spec that cannot work on its data set is refused at once."""
    body = await receive_json(request, node.settings)

    def accept() -> JobRecord:
        spec = parse_spec(body)
        _hand_over_if_slow_to_check(node, workspace_id, spec.dataset_id)
        creation = creation_of(router.prefix, key, spec.model_dump_json())
        return service.submit(node.db, creation, spec, node.settings.max_queued_jobs)

    job = await to_thread.run_sync(accept)
    if job.status == "queued":
        broker.wake(job.queue)
    response.headers["Location"] = f"{router.prefix}/{job.id}"
    return Job.model_validate(await watching.wait_for_end(node, job, prefer))


def _hand_over_if_slow_to_check(node: Node, workspace_id: str, dataset_id: str) -> None:
    """A spec's check goes through every column, and every cell of those with a role."""
    shape = select(DatasetRecord.n_rows, DatasetRecord.n_columns)
    with node.db.read() as session:
        table = session.execute(shape.filter_by(workspace_id=workspace_id, id=dataset_id)).first()
    if table:
        hand_over_if(table.n_rows > SMALL_CELLS or table.n_columns > SMALL_COLUMNS)


@router.get("")
def list_jobs(
    workspace_id: Readable,
    node: ThisNode,
    limit: PageSize = 50,
    after: After = None,
    status: Annotated[Status | None, Query(description="Only those in this state.")] = None,
    task: Annotated[str | None, Query(description="Only those of this task.")] = None,
    name: Annotated[str | None, Query(description="Only those with this name.")] = None,
    dataset_id: Annotated[str | None, Query(description="Only those on this data set.")] = None,
    brief: Brief = False,
) -> Page[Job]:
    """List the workspace's jobs, newest first."""
    filters = {"status": status, "task": task, "name": name, "dataset_id": dataset_id}
    with node.db.read() as session:
        return page_of(
            session, JobRecord, workspace_id, limit, after, Job.model_validate, filters, brief
        )


@router.get("/{job_id}")
async def get_job(job: ThisJob, node: ThisNode, prefer: Prefer = None) -> Job:
    """Show a job, with its result once it has succeeded."""
    return Job.model_validate(await watching.wait_for_end(node, job, prefer))


@router.patch("/{job_id}", openapi_extra=RENAMING_BODY)
async def rename_job(workspace_id: Writable, node: ThisNode, request: Request, job_id: str) -> Job:
    """Name a job, in any state. Its model takes the name too, unless it has another of its own."""
    name = await receive_name(request, node)

    def rename() -> JobRecord:
        hand_over_if_wide(node.db, JobRecord, workspace_id, job_id)
        return service.rename(node.db, workspace_id, job_id, name)

    return Job.model_validate(await to_thread.run_sync(rename))


@router.post("/{job_id}/cancel")
def cancel_job(workspace_id: Writable, node: ThisNode, job_id: str) -> Job:
    """Stop a queued or running job. Nothing that it made is kept."""
    return Job.model_validate(lifecycle.cancel(node.db, workspace_id, job_id))


@router.delete("/{job_id}", status_code=204)
def delete_job(workspace_id: Writable, node: ThisNode, job_id: str) -> None:
    """Delete a job that has ended. Its model stays."""
    service.delete(node.db, workspace_id, job_id)


@router.get("/{job_id}/events", response_class=EventSourceResponse)
async def follow_job(job: ThisJob, node: ThisNode) -> AsyncIterator[ServerSentEvent]:
    """Stream a job's events. The last is a `status` that holds the ended job.

    `snapshot` and `status` hold the job, `progress` holds `{progress, stage}`, and `point`
    holds `{attempt, step, train, validation}`.
    """
    async for event in watching.events(node, job):
        yield event


@router.get("/{job_id}/predictions", response_model=Rows, responses=TABLE_FORMATS)
async def get_held_out_predictions(job: ThisJob, node: ThisNode, rows: WantedRows) -> Response:
    """Return a page of held-out predictions, or by `Accept` all of them as CSV or Parquet."""
    return await rows.answer(node, service.held_out(job))
