"""Paths from one row to another, along which the change in a function is shared among columns.

A column that changes alone is credited with the change that follows, and over random orders that is
its Shapley value. That takes one pass through the model for each column, so the many small columns
of a wide table change together in a few steps, which are shared out by the gradient.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

POOLED_STEPS = 4
GRADIENT_PASSES = 3
"""A gradient takes about as long as this many passes."""
BATCH_POINTS, BATCH_CELLS = 1024, 2**20
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True)
class Points:
    rows: Tensor
    """(rows, inputs)."""
    values: Tensor
    """(rows, outputs) of the function there."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: Tensor | slice) -> Self:
        return type(self)(self.rows[which], self.values[which])


@dataclass(frozen=True)
class Paths:
    function: Callable[[Tensor], Tensor]
    """Shapes: (rows, inputs) -> (rows, outputs)."""
    sources: Tensor
    """(inputs,): the column of each."""
    alone: Tensor
    """The columns that have a step to themselves. The others are pooled."""
    collinear: Tensor
    """(columns,) of flags. These go along a straight line, a part of the way in each pooled step,
    since a row with some cells from each of two spectra is no spectrum. That is the Aumann-Shapley
    value, to which Shapley's tends as columns grow many and small."""

    @property
    def pooled(self) -> Tensor:
        return torch.ones_like(self.collinear).index_fill_(0, self.alone, False)

    @property
    def n_pooled_steps(self) -> int:
        return POOLED_STEPS if len(self.alone) < len(self.collinear) else 0

    @property
    def n_passes(self) -> int:
        """Through the function, for one pair of rows."""
        n_steps = len(self.alone) + self.n_pooled_steps if len(self.alone) else 1
        return max(2 * (n_steps - 1 + GRADIENT_PASSES * self.n_pooled_steps), 1)

    @property
    def batch_pairs(self) -> int:
        n_points = min(BATCH_POINTS, BATCH_CELLS // len(self.sources))
        return max(n_points // (len(self.alone) + self.n_pooled_steps), 1)

    def orders(self, n_orders: int) -> "Orders":
        random, n_steps = np.random.default_rng(1), len(self.alone) + self.n_pooled_steps
        steps = torch.from_numpy(random.random((n_orders, n_steps)).argsort(1))
        pooled_steps = steps[:, len(self.alone) :].sort(1).values
        by_column = torch.zeros(n_orders, len(self.collinear), dtype=torch.long)
        if self.n_pooled_steps:
            dealt = random.integers(self.n_pooled_steps, size=by_column.shape)
            by_column = pooled_steps.gather(1, torch.from_numpy(dealt))
        by_column[:, self.alone] = steps[:, : len(self.alone)]
        within = (0.5 + GOLDEN * torch.arange(n_orders, dtype=torch.float64)) % 1
        return Orders(by_column, pooled_steps, within)

    def credit_alone(self, starts: Points, ends: Points, orders: "Orders") -> Tensor:
        """Return the change at each lone column's step. Shapes: -> (pairs, outputs, alone).

        Each order is also walked backwards, which makes interactions of two columns exact.
        """
        if not len(self.alone):
            return starts.values.new_zeros(*starts.values.shape, 0)
        between = torch.arange(1, len(self.alone) + self.n_pooled_steps).expand(len(starts), -1)
        progress = self._progress(orders, between.double())
        steps = orders.by_column[:, self.alone, None].expand(-1, -1, starts.values.shape[1])

        def changes(first: Points, last: Points) -> Tensor:
            values = [first.values[:, None], last.values[:, None]]
            if between.numel():
                rows = first.rows[:, None].lerp(last.rows[:, None], progress)
                values.insert(1, self.function(rows.flatten(0, 1)).unflatten(0, between.shape))
            return torch.cat(values, dim=1).diff(dim=1).gather(1, steps)

        return (changes(starts, ends) - changes(ends, starts)).mT / 2

    def credit_pooled(
        self, starts: Points, ends: Points, orders: "Orders", outputs: Tensor
    ) -> Tensor:
        """Return each pooled column's change times the gradient as it changes.

        Shapes: `outputs` (pairs, asked) -> (pairs, asked, columns).
        """
        credit = starts.values.new_zeros(*outputs.shape, len(self.collinear))
        if not self.n_pooled_steps:
            return credit
        progress = self._progress(orders, orders.pooled_steps + orders.within[:, None])
        moving = (orders.by_column[:, None] == orders.pooled_steps[..., None]).double()
        moving = moving.masked_fill_(self.collinear, 1 / self.n_pooled_steps)[..., self.sources]
        halves = (ends.rows - starts.rows) / 2
        for first, last in ((starts, ends), (ends, starts)):
            with torch.enable_grad():
                rows = first.rows[:, None].lerp(last.rows[:, None], progress).requires_grad_()
                values = self.function(rows.flatten(0, 1)).unflatten(0, rows.shape[:2])
                totals = values.sum(1).gather(1, outputs).sum(0).unbind()
            for i, total in enumerate(totals):
                (gradients,) = torch.autograd.grad(total, rows, retain_graph=True)
                credit[:, i].index_add_(1, self.sources, (gradients * moving).sum(1) * halves)
        return credit

    def _progress(self, orders: "Orders", times: Tensor) -> Tensor:
        """Say how far each input has gone. Shapes: (pairs, times) -> (pairs, times, inputs)."""
        progress = (times[..., None] - orders.by_column[:, None]).clamp_(0, 1)
        if self.collinear.any():
            along = (times[..., None] - orders.pooled_steps[:, None]).clamp_(0, 1).mean(2)
            progress = torch.where(self.collinear, along[..., None], progress)
        return progress[..., self.sources]


@dataclass(frozen=True)
class Orders:
    by_column: Tensor
    """(orders, columns): the step in which each column changes, unless it is collinear."""
    pooled_steps: Tensor
    """(orders, pooled steps)."""
    within: Tensor
    """(orders,): how far into each pooled step its gradient is taken."""

    def __getitem__(self, which: Tensor) -> Self:
        return type(self)(self.by_column[which], self.pooled_steps[which], self.within[which])
