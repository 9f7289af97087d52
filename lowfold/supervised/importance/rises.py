"""The mean rise in loss when held-out rows swap a group, and its interval."""

import math

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager, Interval
from lowfold.supervised.dataset import EncodedTable

CROSSED_INFLATION = 2.0
"""Where two rows each teach the other's fit, their product enters the mean twice."""


class Rises:
    """Judges swaps among the rows `which`, whose own scores are `before`."""

    def __init__(
        self,
        data: EncodedTable,
        which: Integers,
        before: Tensor,
        donors: Integers,
        confidence: float,
        crossed: bool,
    ) -> None:
        self.loss, self.unit, self.before = data.loss, _constant_loss(data), before.double()
        self.targets = data.target.outputs(data.rates[which]).double()
        self.rows = Averager(data.learning_weights[which], data.groups[which], confidence)
        self.donors, self.inflation = donors, CROSSED_INFLATION if crossed else 1.0

    def mean(self, scores: Tensor) -> Interval:
        """Shapes: (donors, rows, outputs).

        A rise is the change's own size, which is never negative and far from symmetric, and the
        luck of whether the change went towards the truth. Each gets its own margins, which are
        joined as Zou and Donner (2008) do. One symmetric margin would reach zero for the best
        group of a small table.
        """
        rises = self._rises(scores, self.targets)
        sizes = self._rises(scores, self.loss.inverse_link(self.before))
        mean = self.rows.mean(rises.mean(0))
        if self.rows.n_groups < 2:
            return Interval(mean, None, None)
        luck = self.rows.standard_error((rises - sizes).mean(0))
        size = max(self.rows.mean(sizes.mean(0)), mean, 1e-300)
        spread = self.rows.critical_value * max(self._variance(rises) - luck**2, 0.0) ** 0.5
        down = -size * math.expm1(-spread / size)
        up = max(size * math.expm1(min(spread / size, 1.0)), spread)
        luck *= self.rows.critical_value * self.inflation**0.5
        return Interval(mean, mean - math.hypot(luck, down), mean + math.hypot(luck, up))

    def _rises(self, scores: Tensor, targets: Tensor) -> Floats:
        after = self.loss(scores.double(), targets.expand(len(scores), -1, -1))
        return ((after - self.loss(self.before, targets)) / self.unit).numpy()

    def _variance(self, rises: Floats) -> float:
        """A row is in the mean twice, as it takes and as it gives."""
        rows, taken = self.rows, rises.mean(0)
        terms = (rises - rows.mean(taken)) * rows.shares / len(rises)
        both = terms.sum(0) + np.bincount(self.donors.ravel(), terms.ravel(), len(taken))
        two_way = rows.standard_error(both / rows.shares) ** 2 - float(np.square(terms).sum())
        return max(two_way, rows.standard_error(taken) ** 2)


def _constant_loss(data: EncodedTable) -> float:
    if not data.loss.reweighted:
        return 1.0
    targets = data.target.outputs(data.rates).double()
    shares = torch.from_numpy(data.learning_weights / data.learning_weights.sum())
    constant = data.loss.best_constant(targets, shares).expand_as(targets)
    return float(shares @ data.loss(constant, targets)) or 1.0
