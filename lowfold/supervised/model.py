"""A fitted regression or classification model: prediction, gradients and evaluation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.batches import Placement, answer_in_batches, gradients_by_column
from lowfold.errors import Notice, listed
from lowfold.geometry.support import Support
from lowfold.intervals import Averager, Interval
from lowfold.losses import registry  # noqa: F401  (With `space`, it defines every stored part.)
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.targets import ClassTarget, NumberTargets, Target
from lowfold.selection import space  # noqa: F401
from lowfold.selection.blend import Blend
from lowfold.storage import stored
from lowfold.supervised.conformal import Bands
from lowfold.supervised.fresh_rows import find_fresh_rows, labelled_rows
from lowfold.supervised.metrics import Metrics, measure


@dataclass(frozen=True)
class Prediction(Placement):
    values: Floats
    """(rows, targets) in the user's units, or (rows, classes) of probabilities."""
    lower: Floats | None
    upper: Floats | None
    gradients: Floats | None
    """(rows, targets, number columns): the change in each value, or in the likeliest class's
    probability, for one unit of each column."""


@dataclass(frozen=True)
class SupervisedEvaluation:
    metrics: Metrics
    coverage: Interval | None
    """The share of true values inside their prediction intervals. A classifier has none."""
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

    def predict(self, frame: pd.DataFrame, *, gradients: bool = False) -> Prediction:
        rows, outputs = answer_in_batches(
            self.encoder, self.support, frame, lambda batch: self._batch(batch.matrix, gradients)
        )
        values, lower, upper, by_column = outputs
        if isinstance(self.target, NumberTargets) and self.bands is None:
            rows.warnings.append(no_intervals(self.confidence))
        return Prediction(
            **vars(rows), values=values, lower=lower, upper=upper, gradients=by_column
        )

    def evaluate(self, frame: pd.DataFrame) -> SupervisedEvaluation:
        labelled = labelled_rows(frame, self.encoder, self.target.names)
        predicted, truth = self.predict(labelled), self.target.read(labelled)
        fresh = find_fresh_rows(len(frame), predicted, truth, self.seen, self.repeats_by_chance)
        warnings = [*fresh.warnings]
        if isinstance(self.target, ClassTarget) and (truth < 0).any():
            unknown = listed(labelled[self.target.names[0]][truth[:, 0] < 0].unique())
            message = f"The model has no class {unknown}. Such rows count as wrong."
            warnings.append(Notice("unseen_label", message))
        n_rows = len(fresh.groups)
        rows, coverage = Averager(np.ones(n_rows), fresh.groups, self.confidence), None
        if predicted.lower is not None and predicted.upper is not None:
            inside = (predicted.lower <= truth) & (truth <= predicted.upper)
            coverage = rows.proportion(inside[fresh.marks].mean(1))
        metrics = measure(self.target, truth[fresh.marks], predicted.values[fresh.marks], rows)
        return SupervisedEvaluation(metrics, coverage, n_rows, fresh.n_seen_in_training, warnings)

    def _batch(self, rows: Tensor, gradients: bool) -> tuple[Tensor | None, ...]:
        means = self.loss.inverse_link(self.blend(rows))
        lower = upper = None
        if self.bands is not None:
            half = self.bands.half_widths(rows, means)
            middle = self.target.clipped(means)
            lower, upper = self.target.decode(middle - half), self.target.decode(middle + half)
        by_column = gradients_by_column(self.encoder, rows, self._explained) if gradients else None
        return self.target.decode(means), lower, upper, by_column

    def _explained(self, rows: Tensor) -> Tensor:
        """Return what gradients are taken of: each value, or the likeliest class's probability."""
        values = self.target.decode(self.loss.inverse_link(self.blend(rows)))
        return values.amax(1, keepdim=True) if isinstance(self.target, ClassTarget) else values


def no_intervals(confidence: float) -> Notice:
    return Notice(
        "no_intervals",
        f"There were too few rows for prediction intervals at confidence {confidence:g}, so "
        "`lower` and `upper` are null. Fit again with more rows or a lower `confidence`.",
    )
