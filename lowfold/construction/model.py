"""A constructed model: prediction, gradients and evaluation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.batches import Placement, answer_in_batches, gradients_by_column
from lowfold.construction.approximant import Approximant
from lowfold.construction.convresnet import ConvResNet
from lowfold.construction.network import SparseNetwork
from lowfold.drift.comparison import find_drift
from lowfold.drift.report import Drift
from lowfold.drift.summaries import Summaries
from lowfold.errors import Notice
from lowfold.geometry.support import Support
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.encoder import Encoder, require_columns
from lowfold.storage import stored
from lowfold.supervised.dataset import Roles
from lowfold.supervised.fresh_rows import find_fresh_rows
from lowfold.supervised.judged_rows import JudgedRows
from lowfold.supervised.metrics import RegressionMetrics, regression_metrics
from lowfold.supervised.target_cells import labelled_rows


@dataclass(frozen=True)
class Approximation(Placement):
    values: Floats
    gradients: Floats | None
    """(rows, columns): the change in the value for one unit of each."""


@dataclass(frozen=True)
class Accuracy:
    max_error: float
    epsilon_met: bool
    within_epsilon: Interval
    metrics: RegressionMetrics


@dataclass(frozen=True)
class AccuracyEvaluation(Accuracy):
    n_rows: int
    n_seen_in_training: int
    warnings: list[Notice]


@stored("construction", approximant="blueprint")
class ConstructedModel:
    """Use it after `storage.for_serving`."""

    encoder: Encoder
    target: str
    approximant: Approximant
    network: SparseNetwork | ConvResNet
    support: Support
    epsilon: float
    confidence: float
    seen: Tensor
    """Hashes of the rows that it was built from, with their targets. A download has none."""
    summaries: Summaries | None = None
    """Of the training rows. None in a model from 0.1.0."""

    def without_row_hashes(self) -> Self:
        return replace(self, seen=self.seen[:0])

    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> Approximation:
        rows, (values, by_column) = answer_in_batches(
            self.encoder,
            lambda batch, _: self.support(batch.matrix, batch.cell_distance),
            frame,
            lambda batch, _: self._batch(batch.matrix, gradients),
        )
        return Approximation(**vars(rows), values=values, gradients=by_column)

    def drift(self, frame: pd.DataFrame) -> Drift:
        """Compare these rows with those that it was built from."""

        def predict(rows: pd.DataFrame) -> tuple[Placement, Floats]:
            predicted = self.predict(rows)
            return predicted, predicted.values[:, None]

        known = self.encoder, self.support, self.summaries, len(self.seen)
        return find_drift(frame, *known, predict)

    def multiplied_out(self, frame: pd.DataFrame) -> Floats:
        """Return the values from the network's weights alone, once empty cells are filled in."""
        scaler, names = self.encoder.scaler, self.encoder.numbers
        encoded = self.encoder.encode(frame, torch.float64).matrix[:, : len(names)]
        cells = self.encoder.cells(frame)
        return self.network(
            np.where(np.isfinite(cells), cells, encoded * scaler.scale + scaler.centre)
        )

    def judged_rows(self, frame: pd.DataFrame) -> JudgedRows:
        require_columns(frame, [*self.encoder.columns, self.target])
        _, usable, warnings = labelled_rows(frame, Roles((), (self.target,)), {})
        labelled, positions = frame[usable], np.flatnonzero(usable)
        predicted, truth = self.predict(labelled), labelled[[self.target]].to_numpy(np.float64)
        fresh = find_fresh_rows(len(frame), predicted, truth, self.seen)
        return JudgedRows(
            positions=positions[fresh.marks],
            truth=truth[fresh.marks],
            wild=np.zeros((len(fresh.groups), 1), dtype=np.bool_),
            values=predicted.values[fresh.marks, None],
            groups=fresh.groups,
            trained_on=tuple(positions[~fresh.marks]),
            n_seen_in_training=fresh.n_seen_in_training,
            warnings=warnings + fresh.warnings,
        )

    def evaluate(self, frame: pd.DataFrame) -> AccuracyEvaluation:
        rows = self.judged_rows(frame)
        return AccuracyEvaluation(
            **vars(self.accuracy(rows.truth[:, 0], rows.values[:, 0], rows.groups)),
            n_rows=len(rows.groups),
            n_seen_in_training=rows.n_seen_in_training,
            warnings=rows.warnings,
        )

    def accuracy(self, truth: Floats, values: Floats, groups: Integers) -> Accuracy:
        rows, misses = Averager(np.ones(len(truth)), groups, self.confidence), abs(values - truth)
        return Accuracy(
            max_error=float(misses.max()),
            epsilon_met=bool(misses.max() <= self.epsilon),
            within_epsilon=rows.proportion((misses <= self.epsilon).astype(np.float64)),
            metrics=regression_metrics(truth[:, None], values[:, None], rows),
        )

    def _batch(self, rows: Tensor, gradients: bool) -> tuple[Tensor, Tensor | None]:
        def values(inputs: Tensor) -> Tensor:
            return self.approximant(inputs)[:, None]

        by_column = gradients_by_column(self.encoder, rows, values)[:, 0] if gradients else None
        return self.approximant(rows), by_column
