"""Shapley values against a model's made-up background, from a few well-chosen rows of it.

A row is compared with each of a few references, in one order of the columns and its reverse. What
the references miss of the whole background is measured once and added to every row, which makes
whatever is additive exact. The same references serve every row, so its batch does not matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.explanation.paths import Orders, Paths, Points
from lowfold.explanation.smoothing import Window


@dataclass(frozen=True)
class Explainer:
    paths: Paths
    references: Points
    orders: Orders
    """One for each reference."""
    base: Tensor
    """(outputs,)."""
    correction: Tensor
    """(outputs, lone columns)."""
    windows: Sequence[Window] = ()

    def __call__(self, points: Points, outputs: Tensor) -> Tensor:
        """Return contributions that add up to each value less its base.

        Shapes: `outputs` (rows, asked) -> (rows, asked, columns).
        """
        paths, n_references = self.paths, len(self.references)
        total = points.values.new_zeros(*outputs.shape, len(paths.collinear))
        for pairs in torch.arange(len(points) * n_references).split(paths.batch_pairs):
            rows, which = pairs // n_references, pairs % n_references
            given = (self.references[which], points[rows], self.orders[which])
            credit = paths.credit_pooled(*given, outputs[rows])
            asked = outputs[rows, :, None].expand(-1, -1, len(paths.alone))
            credit[..., paths.alone] = paths.credit_alone(*given).gather(1, asked)
            total.index_add_(0, rows, credit, alpha=1 / n_references)
        total[..., paths.alone] += self.correction[outputs]
        for window in self.windows:
            total[..., window.run] = window(total)
        # Gradients are taken at a few points, and so miss a little of the pooled columns' total.
        missed = (points.values - self.base).gather(1, outputs) - total.sum(2)
        sizes = (total.abs() + 1e-200) * paths.pooled
        return total + missed[..., None] * (sizes / sizes.sum(2, keepdim=True)).nan_to_num()
