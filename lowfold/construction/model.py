"""A constructed model: prediction, gradients and evaluation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.construction.approximant import Approximant
from lowfold.construction.network import SparseNetwork
from lowfold.errors import Notice
from lowfold.geometry.support import Support
from lowfold.intervals import Averager, Interval
from lowfold.preprocessing.encoder import Encoder, hash_rows, require_columns
from lowfold.preprocessing.targets import labelled
from lowfold.storage import stored
from lowfold.supervised.fresh_rows import fresh_rows
from lowfold.supervised.metrics import RegressionMetrics, regression_metrics


@dataclass(frozen=True)
class Prediction:
    values: Floats
    gradients: Floats | None
    """(rows, columns): the change in the value for one unit of each."""
    manifold_distance: Floats
    off_manifold: Flags
    hashes: Integers


@dataclass(frozen=True)
class Accuracy:
    max_error: float
    epsilon_met: bool
    within_epsilon: Interval
    metrics: RegressionMetrics


@dataclass(frozen=True)
class Evaluation:
    accuracy: Accuracy
    n_rows: int
    n_seen_in_training: int
    warnings: list[Notice]


@stored("construction", approximant="blueprint")
class ConstructedModel:
    """Use it after `storage.for_serving`."""

    encoder: Encoder
    target: str
    approximant: Approximant
    network: SparseNetwork
    support: Support
    epsilon: float
    confidence: float
    seen: Tensor
    """Hashes of the rows that it was built from, with their targets."""

    @torch.no_grad()
    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> Prediction:
        parts, slopes = [], []
        for encoded in self.encoder.batches(frame):
            rows, hashes = encoded.matrix, torch.from_numpy(encoded.hashes)
            parts.append((self.approximant(rows), *self.support(rows), hashes))
            if gradients:
                slopes.append(self._slopes(rows))
        values, *others = (torch.cat(own).numpy() for own in zip(*parts, strict=True))
        return Prediction(values, torch.cat(slopes).numpy() if gradients else None, *others)

    def multiplied_out(self, frame: pd.DataFrame) -> Floats:
        """Return the values from the network's weights alone, once empty cells are filled in."""
        scaler, names = self.encoder.scaler, list(self.encoder.numbers)
        encoded = self.encoder.encode(frame, torch.float64).matrix[:, : len(names)]
        cells = frame[names].to_numpy(np.float64, na_value=np.nan)
        return self.network(
            np.where(np.isfinite(cells), cells, encoded * scaler.scale + scaler.centre)
        )

    def evaluate(self, frame: pd.DataFrame) -> Evaluation:
        require_columns(frame, [*self.encoder.columns, self.target])
        n_given, frame = len(frame), frame[labelled(frame, [self.target])]
        predicted, truth = self.predict(frame), frame[self.target].to_numpy(np.float64)
        hashes = hash_rows(truth[:, None], predicted.hashes)
        fresh, units, warnings = fresh_rows(n_given, hashes, np.isin(hashes, self.seen.numpy()))
        accuracy = self.accuracy(truth[fresh], predicted.values[fresh], units)
        return Evaluation(accuracy, int(fresh.sum()), int((~fresh).sum()), warnings)

    def accuracy(self, truth: Floats, values: Floats, units: Integers) -> Accuracy:
        rows, misses = Averager(np.ones(len(truth)), units, self.confidence), abs(values - truth)
        return Accuracy(
            max_error=float(misses.max()),
            epsilon_met=bool(misses.max() <= self.epsilon),
            within_epsilon=rows.proportion((misses <= self.epsilon).astype(np.float64)),
            metrics=regression_metrics(truth[:, None], values[:, None], rows),
        )

    @torch.enable_grad()
    def _slopes(self, rows: Tensor) -> Tensor:
        given = rows.clone().requires_grad_()
        (slopes,) = torch.autograd.grad(self.approximant(given).sum(), given)
        return self.encoder.column_gradients(rows, slopes)
