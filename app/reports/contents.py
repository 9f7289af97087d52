"""What each task's report holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from app.db.engine import Database
from app.db.errors import Conflict
from app.jobs import service as jobs
from app.jobs.records import ACTIVE, JobRecord
from app.reports.findings import (
    construction,
    distribution,
    geometry,
    policy,
    prediction,
    supervised,
)
from app.reports.finished import Finished
from app.reports.schemas import Figure, Findings
from app.tasks.registry import TASKS

AnyFinished = Finished[Any, Any]


@dataclass(frozen=True)
class Contents:
    summary: Callable[[AnyFinished], Iterable[str]]
    figures: Callable[[AnyFinished], Iterable[tuple[str, str]]]


CONTENTS = {
    "regression": Contents(supervised.regression_summary, supervised.regression_figures),
    "classification": Contents(
        supervised.classification_summary, supervised.classification_figures
    ),
    "geometry": Contents(geometry.summary, geometry.figures),
    "construction": Contents(construction.summary, construction.figures),
    "distribution": Contents(distribution.summary, distribution.figures),
    "policy": Contents(policy.summary, policy.figures),
    "policy_evaluation": Contents(policy.summary, policy.figures),
    "prediction": Contents(prediction.summary, prediction.figures),
}


def finished(db: Database, job: JobRecord) -> AnyFinished:
    """Read a job's stored spec and result. Raises `Conflict` unless it has succeeded."""
    if job.status in ACTIVE:
        raise Conflict("job_active", f"The job is {job.status}. Ask again when it has succeeded.")
    if job.status != "succeeded":
        ending = "failed" if job.status == "failed" else "was cancelled"
        raise Conflict("no_result", f"The job {ending}, so it found nothing. Submit it again.")

    def held_out(columns: Sequence[str]) -> pd.DataFrame:
        stored = jobs.held_out(job)
        types = {column.name: column.type for column in stored.columns}
        return stored.read(db, expect={name: types[name] for name in columns}).to_pandas()

    task = TASKS[job.task]
    return Finished(
        task.spec.model_validate(job.spec),
        task.result.model_validate(job.result),
        frozenset(warning["code"] for warning in job.warnings),
        held_out,
    )


def findings(job: AnyFinished) -> Findings:
    contents = CONTENTS[job.spec.task]
    return Findings(
        summary=list(contents.summary(job)),
        figures=[Figure(label=label, text=text) for label, text in contents.figures(job)],
        plots=[],
    )
