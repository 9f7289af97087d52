"""What a prediction job made."""

from collections.abc import Iterator

from app.reports.finished import Finished
from app.reports.wording import count
from app.tasks.prediction import PredictionResult, PredictionSpec

PredictionJob = Finished[PredictionSpec, PredictionResult]


def summary(job: PredictionJob) -> Iterator[str]:
    result = job.result
    yield f"Predictions for {count(result.n_rows, 'row')} were saved as a new data set."
    yield "Their accuracy was not measured here: see the report of the job that made the model."
    if result.n_off_manifold:
        yield (
            f"That report does not cover {result.n_off_manifold:,} of them, marked off_manifold "
            "for being unlike the rows that the model learnt from."
        )


def figures(job: PredictionJob) -> Iterator[tuple[str, str]]:
    yield "Rows predicted", f"{job.result.n_rows:,}"
    if job.result.n_off_manifold is not None:
        yield "Rows unlike the training rows", f"{job.result.n_off_manifold:,}"
    if job.result.dataset_id:
        yield "Data set of predictions", job.result.dataset_id
