"""A job's findings, plots and report."""

from fastapi import APIRouter

from app.jobs.routes import ThisJob
from app.reports import contents
from app.reports.schemas import Findings
from app.web.node import ThisNode

router = APIRouter(prefix="/v1/jobs/{job_id}", tags=["Reports"])


@router.get("/findings")
def get_findings(job: ThisJob, node: ThisNode) -> Findings:
    """Say in plain words what a job found. It is a 409 unless the job has succeeded."""
    return contents.findings(contents.finished(node.db, job))
