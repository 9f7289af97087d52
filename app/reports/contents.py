"""What each task's report holds."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.db.engine import Database
from app.jobs import service as jobs
from app.jobs.records import ACTIVE, JobRecord
from app.reports import tables
from app.reports.findings import (
    classification,
    construction,
    distribution,
    geometry,
    policy,
    policy_rules,
    prediction,
    regression,
)
from app.reports.finished import Finished
from app.reports.plots.classification import plots as classification_plots
from app.reports.plots.construction import plots as construction_plots
from app.reports.plots.distribution import plots as distribution_plots
from app.reports.plots.geometry import plots as geometry_plots
from app.reports.plots.plot import Plot
from app.reports.plots.policy import plots as policy_plots
from app.reports.plots.regression import plots as regression_plots
from app.reports.schemas import Figure, Findings, FindingsTable, PlotEntry
from app.reports.stored_result import read_result
from app.tables.frames import frame_of
from app.tables.writing import group_rows
from app.tasks.registry import TASKS
from lowfold.errors import Conflict, NotFound, Notice, listed

AnyFinished = Finished[Any, Any]


@dataclass(frozen=True)
class Contents:
    summary: Callable[[AnyFinished], Iterable[str]]
    figures: Callable[[AnyFinished], Iterable[tuple[str, str]]]
    plots: Callable[[AnyFinished], Iterable[Plot]] = lambda job: ()
    tables: Callable[[AnyFinished], Iterable[FindingsTable]] = lambda job: ()


CONTENTS = {
    "regression": Contents(
        regression.summary,
        regression.figures,
        regression_plots,
        tables.regression_tables,
    ),
    "classification": Contents(
        classification.summary,
        classification.figures,
        classification_plots,
        tables.classification_tables,
    ),
    "geometry": Contents(geometry.summary, geometry.figures, geometry_plots),
    "construction": Contents(construction.summary, construction.figures, construction_plots),
    "distribution": Contents(
        distribution.summary,
        distribution.figures,
        distribution_plots,
        distribution.tables,
    ),
    "policy": Contents(policy.summary, policy.figures, policy_plots, policy_rules.tables),
    "policy_evaluation": Contents(
        policy.summary, policy.figures, policy_plots, policy_rules.tables
    ),
    "prediction": Contents(prediction.summary, prediction.figures),
}


def finished(db: Database, job: JobRecord) -> AnyFinished:
    """Read a job's stored spec and result. Raises `Conflict` unless it has succeeded."""
    if job.status in ACTIVE:
        raise Conflict("job_active", f"The job is {job.status}. Ask again when it has succeeded.")
    if job.status != "succeeded":
        ending = "failed" if job.status == "failed" else "was cancelled"
        raise Conflict("no_result", f"The job {ending}, so it has no result to report.")

    def test_rows(columns: Sequence[str]) -> np.ndarray:
        stored, names = jobs.held_out(job), ["split", *columns]
        step, parts = group_rows(len(names)), []
        for start in range(0, stored.n_rows, step):
            rows = frame_of(stored.read(db, expect={}, keep=names, offset=start, limit=step))
            parts.append(rows.loc[rows["split"] == "test", list(columns)].to_numpy())
        return np.concatenate(parts)

    task = TASKS[job.task]
    return Finished(
        task.spec.model_validate(job.spec),
        read_result(task.result, job.result or {}),
        frozenset(warning["code"] for warning in job.warnings),
        test_rows,
        frozenset(column["name"] for column in job.held_out_columns or ()),
        [Notice(warning["code"], warning["message"]) for warning in job.warnings],
    )


def findings(job: AnyFinished) -> Findings:
    contents = CONTENTS[job.spec.task]
    return Findings(
        summary=list(contents.summary(job)),
        figures=[Figure(label=label, text=text) for label, text in contents.figures(job)],
        tables=list(contents.tables(job)),
        plots=list(map(PlotEntry.model_validate, plots(job))),
    )


def plots(job: AnyFinished) -> list[Plot]:
    return list(CONTENTS[job.spec.task].plots(job))


def plot(job: AnyFinished, name: str) -> Plot:
    known = {offered.name: offered for offered in plots(job)}
    if name not in known:
        has = listed(known, len(known)) or "none"
        raise NotFound("no_such_plot", f"This job has no plot {listed([name])}. It has {has}.")
    return known[name]


def draw(plot: Plot) -> bytes:
    # Importing matplotlib here keeps it out of the server's start.
    from app.reports.plots.svg import render

    return render(plot)
