"""The `prediction` task: a model's answers for a whole data set, stored as a new one."""

from collections.abc import Container, Sequence
from typing import Literal

import pandas as pd
from pydantic import Field

from app.tables.columns import Column
from app.tables.frames import frame_of
from app.tables.stored import require_whole_lists
from app.tables.table import Table
from app.tasks.contract import Outcome, Schema, Source, Spec, Task, Work
from lowfold.card import ModelCard
from lowfold.control import Progress
from lowfold.errors import InvalidInput, listed, unknown_column
from lowfold.frames.hints import other_cases
from lowfold.frames.lengths import lacking_ends
from lowfold.serving.pieces import PIECE_CELLS, count_outputs, predict_in_pieces
from lowfold.spelling import match_names
from lowfold.supervised.decisions import check_threshold


class PredictionSpec(Spec):
    """Predict every row of a table that is too large for one request."""

    task: Literal["prediction"]
    """What to do."""
    model_id: str
    """The model, or an alias of it."""
    keep: list[str] = Field([])
    """Columns to copy beside the predictions, such as an id."""
    gradients: bool = False
    """Whether to add the change in each answer for a unit of each number column."""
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


def require_model_columns(card: ModelCard, columns: Sequence[Column]) -> list[str]:
    """Refuse a data set that a model cannot read. Return the ends of traces that it may lack."""
    card.require_predictor()
    known = [column.name for column in columns]
    needed = [column.name for column in card.columns]
    require_whole_lists(columns, needed, card.padded)
    matched = match_names(needed, known)
    ends = lacking_ends(card.padded, matched)
    present = {*matched, *ends}
    if missing := [name for name in needed if name not in present]:
        raise InvalidInput(
            "missing_columns",
            f"The model needs {listed(missing)}, which the data set lacks."
            + other_cases(missing, known),
        )
    return ends


def kept_columns(table: Table, names: Sequence[str], taken: Container[str]) -> Table:
    """Return the columns to echo, where a block's name stands for each of its positions.

    One that is named like a field of the answer, such as `label`, gets a prefix.
    """
    arrays = {
        f"keep.{column}" if column in taken else column: table.arrays[column]
        for name in names
        for column in [part for part, block in table.blocks.items() if block == name] or [name]
    }
    return Table(arrays, table.n_rows)


def _check(spec: PredictionSpec, source: Source) -> PredictionSpec:
    assert source.card is not None
    require_model_columns(source.card, source.columns)
    check_threshold(spec.threshold, source.card.positive)
    known = {name for column in source.columns for name in (column.name, column.block) if name}
    matched = match_names(spec.keep, known)
    for name in spec.keep:
        if name not in matched:
            raise unknown_column("keep", name, known)
    return spec


def _run(spec: PredictionSpec, work: Work) -> Outcome:
    assert work.model is not None and work.read_as_sent is not None
    work.report(Progress(0.0, "reading"))
    card = work.model.card
    table = work.read_as_sent(card, spec.keep)
    piece_rows = max(PIECE_CELLS // count_outputs(vars(card), spec.gradients), 1)
    frames = []
    for answers in predict_in_pieces(
        work.model, frame_of(table), piece_rows, gradients=spec.gradients, threshold=spec.threshold
    ):
        frames.append(answers.frame())
        done = min(len(frames) * piece_rows / table.n_rows, 1)
        work.report(Progress(0.2 + 0.75 * done, "predicting"))
    frame = pd.concat(frames, ignore_index=True)
    n_off = int(frame["off_manifold"].sum()) if "off_manifold" in frame else None
    result = PredictionResult(n_rows=len(frame), n_off_manifold=n_off)
    if spec.keep:
        frame = pd.concat([frame_of(kept_columns(table, spec.keep, frame.columns)), frame], axis=1)
    return Outcome(result, [*table.warnings, *answers.warnings], dataset=frame)


PREDICTION = Task(
    name="prediction",
    spec=PredictionSpec,
    result=PredictionResult,
    example={"task": "prediction", "dataset_id": "DATASET_ID", "model_id": "MODEL_ID"},
    check=_check,
    run=_run,
)
