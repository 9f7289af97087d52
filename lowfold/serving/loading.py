"""`lowfold.load`, and the model that it returns."""

import io
import os
import secrets
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from lowfold.atomic import replacing
from lowfold.card import ModelColumn, SavedModel
from lowfold.construction.model import AccuracyEvaluation
from lowfold.drift.report import Drift
from lowfold.errors import InvalidInput, ModelFileError, listed, warn, whole_number
from lowfold.frames.columns import find_columns, type_columns
from lowfold.frames.lists import unused_positions
from lowfold.preprocessing.categories import Category
from lowfold.serving.explaining import TOP, Question
from lowfold.serving.file import read_model, write_model
from lowfold.serving.lost_levels import check_levels
from lowfold.serving.release import released
from lowfold.serving.served import serve
from lowfold.spelling import Label, tidy_name
from lowfold.supervised.evaluation import SupervisedEvaluation


class LoadedModel:
    """A model of any task, which answers from a DataFrame's raw columns as the service does.

    `card` names its task, columns, targets and labels. `served` is the same model for columns that
    `read_columns` has typed, and returns its notices where this class raises them as warnings.
    """

    def __init__(self, saved: SavedModel) -> None:
        self.card = saved.card
        self._saved = saved
        with torch.inference_mode(False):  # Tensors made in that mode give no gradients later.
            self.served = serve(saved)

    def predict(
        self, frame: pd.DataFrame, *, gradients: bool = False, threshold: float | None = None
    ) -> pd.DataFrame:
        """Return a row of answers for each row, with `frame`'s index.

        Columns are matched by name, and others are ignored. `gradients` adds the change in the
        answer for one unit of each number column. Of two classes, the `positive` one is the label
        from the probability `threshold` up.
        """
        rows = self._read(frame, self.card.columns)
        with torch.inference_mode(False):
            answers = self.served.predict(rows, gradients=gradients, threshold=threshold)
        warn(answers.warnings)
        return answers.frame().set_axis(frame.index)

    def evaluate(self, frame: pd.DataFrame) -> SupervisedEvaluation | AccuracyEvaluation:
        """Measure the error on labelled rows. A file cannot tell which of them it learnt from.

        The fit's columns of weights and of groups are used where `frame` has them.
        """
        rows = self._read(frame, [*self.card.columns, *self.card.targets], self.card.optional)
        evaluation = self.served.evaluate(rows)
        warn(evaluation.warnings)
        return evaluation

    def explain(
        self,
        frame: pd.DataFrame,
        *,
        label: Label | None = None,
        baseline: Label | None = None,
        target: str | None = None,
        top: int = TOP,
    ) -> pd.DataFrame:
        """Return each row's `base`, its `top` contributions and their `rest`: they sum to `value`.

        `label` picks a class's probability or a policy's action, `baseline` the action that it is
        compared with, and `target` one of several targets.
        """
        rows = self._read(frame, self.card.columns)
        with torch.inference_mode(False):
            answers = self.served.explain(rows, Question(label, baseline, target, top))
        warn(answers.warnings)
        return answers.frame().set_axis(frame.index)

    def drift(self, frame: pd.DataFrame) -> Drift:
        """Compare the rows with those that the model learnt from.

        The fit's column of groups is used where `frame` has it.
        """
        drift = self.served.drift(self._read(frame, self.card.columns, self.card.optional))
        warn(drift.warnings)
        return drift

    def sample(
        self, n_rows: int, *, seed: int | None = None, where: Mapping[str, object] | None = None
    ) -> pd.DataFrame:
        """Generate rows from a `distribution` model. A seed gives the rows that the service does.

        `where` gives, for each column: a value, a list of values, None for an empty cell, or
        `{"min": ..., "max": ...}`.
        """
        n_rows = whole_number("n_rows", n_rows, 1)
        seed = secrets.randbits(53) if seed is None else whole_number("seed", seed, 0)
        if not isinstance(where, Mapping | None):
            raise InvalidInput(
                "bad_condition", '`where` must be a dict, such as {"age": {"min": 18}}.'
            )
        return pd.concat(self.served.sample(n_rows, seed, where or {}), ignore_index=True)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model to one safetensors file, which `lowfold.load` opens.

        A file already there is replaced only once the new one is complete.
        """
        saved = released(self._saved)
        try:
            with replacing(path) as file:
                write_model(file, saved.card, saved.description, io.BytesIO(saved.weights))
        except OSError as error:  # A full disk's error names no file.
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None

    def __repr__(self) -> str:
        card = self.card
        columns, targets = ([c.name for c in part] for part in (card.columns, card.targets))
        if card.generates:
            return f"<Lowfold {card.task} model: generates {listed(targets)}>"
        does = f"predicts {listed(targets)}" if targets else "chooses"
        among = f" among {listed(card.labels)}" if card.labels else ""
        return f"<Lowfold {card.task} model: {does}{among}, from {listed(columns)}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return LoadedModel, (self._saved,)

    def _read(
        self,
        frame: pd.DataFrame,
        columns: Sequence[ModelColumn],
        optional: Sequence[ModelColumn] = (),
    ) -> pd.DataFrame:
        self.card.require_predictor()
        if optional and isinstance(frame, pd.DataFrame):
            present = {tidy_name(str(label)) for label in frame.columns}
            present -= {column.name for column in columns}
            columns = [*columns, *(column for column in optional if column.name in present)]
        given = find_columns(frame, [column.name for column in columns], self.card.padded)
        rows = type_columns(given, columns)
        labels = tuple(label for label in self.card.labels or () if isinstance(label, str))
        classes = [
            Category(target.name, labels, len(labels), has_empty=False)
            for target in self.card.targets
            if labels and target.name in given
        ]
        warn(check_levels(given, [*self.served.model.encoder.categories, *classes]), stacklevel=3)
        warn(unused_positions(frame, self.card), stacklevel=3)
        return rows


def load(path: str | os.PathLike[str]) -> LoadedModel:
    """Open a file from a model's `save`, or downloaded from the service. Nothing is unpickled.

    Raises a `ModelFileError`: `DamagedFile`, `ForeignFile`, `NewerFile` or `IncompleteFile`.
    """
    try:
        with Path(path).expanduser().open("rb") as file:
            return LoadedModel(read_model(file))
    except ModelFileError as error:
        raise type(error)(error.code, f"Cannot open {path}. {error.detail}") from error.__cause__
