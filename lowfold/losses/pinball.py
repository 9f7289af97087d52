"""Pinball loss, which quantiles minimise."""

from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.losses.protocol import Loss, Stacked
from lowfold.storage import stored

MEDIAN = torch.tensor([0.5], dtype=torch.float64)
PICKS = 8
"""A stack's weights are multiples of one over this. Finer ones would only fit the noise."""


@stored("pinball")
class Pinball(Loss):
    """Each output is a quantile. The targets are one column, or one for each output."""

    levels: Tensor = MEDIAN
    """(outputs,), on the scores' device."""

    name: ClassVar[str] = "pinball"

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        return self.by_output(scores, targets).mean(-1)

    def by_output(self, scores: Tensor, targets: Tensor) -> Tensor:
        """Return the losses before their mean."""
        misses = targets - scores
        return misses * self.levels + (-misses).relu()

    def responses(self, targets: Tensor) -> Tensor:
        return targets.expand(*targets.shape[:-1], len(self.levels))

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        columns, shares = self.responses(targets).T.cpu().numpy(), weights.cpu().numpy()
        pairs = zip(columns, self.levels.cpu().numpy()[:, None], strict=True)
        quantiles = [smoothed_quantiles(column, shares, level) for column, level in pairs]
        return torch.from_numpy(np.concatenate(quantiles)).to(targets)

    def stack(self, scores: Tensor, targets: Tensor, weights: Tensor) -> Stacked:
        """Pick learners greedily for each output, and shift their mean onto its level."""
        picked, total = np.zeros((len(scores), len(self.levels))), torch.zeros_like(scores[0])
        outputs = torch.arange(len(self.levels))
        for n_picked in range(1, PICKS + 1):
            best = (weights @ self.by_output((total + scores) / n_picked, targets)).argmin(0)
            total += scores[best, :, outputs].T
            picked[best.numpy(), outputs.numpy()] += 1 / PICKS
        offset = self.best_constant(targets - total / PICKS, weights)
        return Stacked(picked, offset.numpy(), picked.max(1))


def smoothed_quantiles(values: Floats, weights: Floats, levels: Floats) -> Floats:
    """Return the points below which a new value falls at each level, or else an extreme value.

    Each is a mean over levels within a standard error, which is steadier than one order statistic.
    """
    order, n_values = values.argsort(), len(values)
    shares = weights[order] / weights.sum()
    places = ((shares.cumsum() - shares / 2) * n_values + 0.5) / (n_values + 1)
    nearby = levels + np.array([[-1], [0], [1]]) * np.sqrt(levels * (1 - levels) / n_values)
    return np.asarray(np.interp(nearby, places, values[order]).mean(0))
