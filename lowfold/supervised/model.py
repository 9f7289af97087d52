"""A fitted regression or classification model: prediction, gradients and evaluation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice, listed
from lowfold.geometry.support import Support
from lowfold.intervals import Averager, Interval
from lowfold.losses import registry  # noqa: F401  (With `space`, it defines every stored part.)
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.encoder import Encoder, hash_rows, require_columns
from lowfold.preprocessing.targets import ClassTarget, NumberTargets, Target, labelled
from lowfold.selection import space  # noqa: F401
from lowfold.selection.blend import Blend
from lowfold.storage import stored
from lowfold.supervised.conformal import Bands
from lowfold.supervised.fresh_rows import fresh_rows
from lowfold.supervised.metrics import Metrics, classification_metrics, regression_metrics


@dataclass(frozen=True)
class Prediction:
    values: Floats
    """(rows, targets) in the user's units, or (rows, classes) of probabilities."""
    lower: Floats | None
    upper: Floats | None
    gradients: Floats | None
    """(rows, targets, number columns): the change in each value, or in the likeliest class's
    probability, for one unit of each column."""
    manifold_distance: Floats
    off_manifold: Flags
    hashes: Integers
    warnings: list[Notice]


@dataclass(frozen=True)
class Evaluation:
    metrics: Metrics
    coverage: Interval | None
    n_rows: int
    n_seen_in_training: int
    warnings: list[Notice]


@stored("supervised")
class SupervisedModel:
    """Use it after `storage.for_serving`."""

    encoder: Encoder
    target: Target
    loss: Loss
    blend: Blend
    bands: Bands | None
    support: Support
    confidence: float
    seen: Tensor
    """Hashes of the training rows with their targets."""
    repeats_by_chance: bool

    @torch.no_grad()
    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> Prediction:
        parts, hashes = [], []
        for encoded in self.encoder.batches(frame):
            parts.append(self._batch(encoded.matrix, gradients))
            hashes.append(encoded.hashes)
        values, lower, upper, by_column, distance, off = (
            None if part[0] is None else torch.cat(part).numpy()
            for part in zip(*parts, strict=True)
        )
        assert values is not None and distance is not None and off is not None
        warnings = self.encoder.unseen(frame)
        if isinstance(self.target, NumberTargets) and self.bands is None:
            warnings.append(no_intervals(self.confidence))
        return Prediction(
            values, lower, upper, by_column, distance, off, np.concatenate(hashes), warnings
        )

    def evaluate(self, frame: pd.DataFrame) -> Evaluation:
        require_columns(frame, [*self.encoder.columns, *self.target.names])
        n_given, frame = len(frame), frame[labelled(frame, self.target.names)]
        predicted, truth = self.predict(frame), self.target.read(frame)
        hashes = hash_rows(truth, predicted.hashes)
        seen = np.isin(hashes, self.seen.numpy())
        fresh, units, left_out = fresh_rows(n_given, hashes, seen, self.repeats_by_chance)
        warnings = [*predicted.warnings, *left_out]
        if isinstance(self.target, ClassTarget) and (truth < 0).any():
            unknown = listed(frame[self.target.names[0]][truth[:, 0] < 0].unique())
            warnings.append(
                Notice(
                    "unseen_label", f"The model has no class {unknown}. Such rows count as wrong."
                )
            )
        rows = Averager(np.ones(fresh.sum()), units, self.confidence)
        coverage = None
        if predicted.lower is not None and predicted.upper is not None:
            inside = (predicted.lower <= truth) & (truth <= predicted.upper)
            coverage = rows.proportion(inside[fresh].mean(1))
        metrics = measure(self.target, truth[fresh], predicted.values[fresh], rows)
        return Evaluation(metrics, coverage, int(fresh.sum()), int(seen.sum()), warnings)

    def _batch(self, rows: Tensor, gradients: bool) -> tuple[Tensor | None, ...]:
        means = self.loss.inverse_link(self.blend(rows))
        lower = upper = None
        if self.bands is not None:
            half = self.bands.half_widths(rows, means)
            middle = self.target.clipped(means)
            lower, upper = self.target.decode(middle - half), self.target.decode(middle + half)
        by_column = self._gradients(rows) if gradients else None
        return self.target.decode(means), lower, upper, by_column, *self.support(rows)

    @torch.enable_grad()
    def _gradients(self, rows: Tensor) -> Tensor:
        given = rows.clone().requires_grad_()
        values = self.target.decode(self.loss.inverse_link(self.blend(given)))
        if isinstance(self.target, ClassTarget):
            values = values.amax(1, keepdim=True)
        by_input = [
            torch.autograd.grad(total, given, retain_graph=True)[0] for total in values.sum(0)
        ]
        return torch.stack([self.encoder.column_gradients(rows, part) for part in by_input], dim=1)


def measure(target: Target, truth: Floats, values: Floats, rows: Averager) -> Metrics:
    if isinstance(target, ClassTarget):
        return classification_metrics(truth[:, 0].astype(np.int64), values, rows)
    return regression_metrics(truth, values, rows)


def no_intervals(confidence: float) -> Notice:
    return Notice(
        "no_intervals",
        f"There were too few rows for prediction intervals at confidence {confidence:g}, so "
        "`lower` and `upper` are null. Fit again with more rows or a lower `confidence`.",
    )
