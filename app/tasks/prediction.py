"""The `prediction` task: a model's answers for a whole data set, stored as a new one."""

from typing import Literal

import pandas as pd
from pydantic import Field

from app.tasks.contract import Outcome, Schema, Source, Spec, Task, Work
from lowfold.control import Progress
from lowfold.errors import InvalidInput, Notice, listed, unknown_column
from lowfold.supervised.decisions import check_threshold

SLICE_ROWS = 100_000
"""The rows predicted at once. A million in one call took a gigabyte more than their cells."""


class PredictionSpec(Spec):
    """Predict every row of a table that is too large for one request."""

    task: Literal["prediction"]
    """What to do."""
    model_id: str
    """The model, or an alias of it."""
    keep: list[str] = Field([])
    """Columns to copy beside the predictions, such as an id."""
    threshold: float | None = Field(None, ge=0, le=1)
    """For two classes: the probability of `positive` from which it is the `label`."""


class PredictionResult(Schema):
    """Where the predictions are."""

    dataset_id: str | None = None
    """A data set with one row of predictions for each row, in the same order."""
    n_rows: int
    """How many rows it has."""
    n_off_manifold: int | None = None
    """How many of them are unlike the model's training rows, so that its figures do not cover
    them."""


def require_model_columns(source: Source) -> None:
    assert source.card is not None
    source.card.require_predictor()
    known = {column.name for column in source.columns}
    if missing := [column.name for column in source.card.columns if column.name not in known]:
        raise InvalidInput(
            "missing_columns", f"The model needs {listed(missing)}, which the data set lacks."
        )


def _check(spec: PredictionSpec, source: Source) -> PredictionSpec:
    require_model_columns(source)
    check_threshold(spec.threshold, source.card.positive if source.card else None)
    known = {column.name for column in source.columns}
    for name in spec.keep:
        if name not in known:
            raise unknown_column("keep", name, known)
    return spec


def _run(spec: PredictionSpec, work: Work) -> Outcome:
    assert work.model is not None
    work.report(Progress(0.0, "reading"))
    rows = work.read({column.name: column.type for column in work.model.card.columns})
    frames = []
    warnings: dict[Notice, Notice] = {}
    for start in range(0, len(rows), SLICE_ROWS):
        work.report(Progress(0.2 + 0.75 * start / len(rows), "predicting"))
        predictions = work.model.predict(
            part := rows.iloc[start : start + SLICE_ROWS], threshold=spec.threshold
        )
        frames.append(predictions.frame())
        span = f"First in rows {start + 1:,} to {start + len(part):,}: " * (len(rows) > SLICE_ROWS)
        for notice in predictions.warnings:
            warnings.setdefault(notice, Notice(notice.code, span + notice.message))
    frame = pd.concat(frames, ignore_index=True)
    n_off = int(frame["off_manifold"].sum()) if "off_manifold" in frame else None
    result = PredictionResult(n_rows=len(frame), n_off_manifold=n_off)
    if spec.keep:
        kept = work.read({c.name: c.type for c in work.columns if c.name in spec.keep})
        # A kept column named like an answer's, such as `label`, must not hide it.
        names = {name: f"keep.{name}" for name in kept.columns if name in frame.columns}
        frame = pd.concat([kept.rename(columns=names), frame], axis=1)
    return Outcome(result, list(warnings.values()), dataset=frame)


PREDICTION = Task(
    name="prediction",
    spec=PredictionSpec,
    result=PredictionResult,
    example={"task": "prediction", "dataset_id": "DATASET_ID", "model_id": "MODEL_ID"},
    check=_check,
    run=_run,
)
