"""A job's findings, plots and report."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, Path, Response

from app.jobs.records import JobRecord
from app.jobs.routes import ThisJob
from app.reports import contents, page
from app.reports.contents import AnyFinished
from app.reports.schemas import Findings
from app.web.downloads import attachment_header
from app.web.large_work import hand_over_if
from app.web.node import ThisNode
from app.web.turns import Turns

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Reports"])

SVG, HTML = "image/svg+xml", "text/html"
PLOT_POLICY = "default-src 'none'; style-src 'unsafe-inline'"

T = TypeVar("T")

_drawing = Turns(1)
"""Matplotlib draws one plot at a time, so further requests wait here without a thread."""


async def _drawn(job: JobRecord, draw: Callable[[], T]) -> T:
    hand_over_if(True)
    return await _drawing.run(job.workspace_id, draw)


def _finished(job: ThisJob, node: ThisNode) -> AnyFinished:
    return contents.finished(node.db, job)


SucceededJob = Annotated[AnyFinished, Depends(_finished)]


def _file_of(media_type: str) -> dict[int | str, dict[str, Any]]:
    return {200: {"content": {media_type: {"schema": {"type": "string"}}}}}


def _guards(policy: str) -> dict[str, str]:
    return {"Content-Security-Policy": f"{policy}; sandbox", "X-Content-Type-Options": "nosniff"}


@router.get("/findings")
def get_findings(job: SucceededJob) -> Findings:
    """Say in plain words what a job found. It is a 409 unless the job has succeeded."""
    return contents.findings(job)


@router.get("/plots/{name}.svg", response_class=Response, responses=_file_of(SVG))
async def get_plot(
    record: ThisJob,
    job: SucceededJob,
    name: Annotated[str, Path(description="A `name` in the findings' `plots`.")],
) -> Response:
    """Draw one of a job's plots. One that does not apply to the job is a 404."""
    svg = await _drawn(record, lambda: contents.draw(contents.plot(job, name)))
    return Response(svg, media_type=SVG, headers=_guards(PLOT_POLICY))


@router.get("/report", response_class=Response, responses=_file_of(HTML))
async def get_report(record: ThisJob, job: SucceededJob) -> Response:
    """Download a job's findings, plots and details as one HTML file, which needs no network."""
    html = await _drawn(record, lambda: page.render(record, job))
    saved = attachment_header(f"{record.task}-{record.id}.html")
    return Response(html, media_type=HTML, headers=_guards(page.POLICY) | saved)
