"""Labelled rows as the learners see them."""

import math
from dataclasses import dataclass, replace
from typing import Self

from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError


@dataclass(frozen=True)
class LabelledSample:
    rows: Tensor
    """(rows, encoded inputs)."""
    targets: Tensor
    """(rows, targets), as the loss reads them."""
    weights: Tensor
    """(rows,), with mean one."""
    folds: Tensor
    """(rows,): the validation fold, counted from zero."""
    loss: Loss

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def responses(self) -> Tensor:
        return self.loss.responses(self.targets)

    @property
    def mask(self) -> Tensor | None:
        return self.loss.mask(self.targets)

    @property
    def n_outputs(self) -> int:
        return (self.responses if self.mask is None else self.mask).shape[1]

    def take(self, which: Tensor) -> Self:
        weights = self.weights[which]
        return replace(
            self,
            rows=self.rows[which],
            targets=self.targets[which],
            weights=weights / weights.mean(),
            folds=self.folds[which],
        )

    def at_most(self, n_rows: int) -> Self:
        return self if len(self) <= n_rows else self.take(spread_rows(len(self), n_rows))

    def thinned(self, inputs: Tensor, n_rows: int) -> tuple[Tensor, Self]:
        """Return the rows of `at_most`, and those of a transform of them."""
        if len(self) <= n_rows:
            return inputs, self
        return inputs[spread_rows(len(self), n_rows)], self.at_most(n_rows)

    def unmasked(self) -> Self:
        """Return the problem that is left once a learner has put the mask into its features."""
        if self.mask is None:
            return self
        return replace(self, targets=self.responses, loss=SquaredError())

    def losses(self, scores: Tensor, which: Tensor | slice = slice(None)) -> Tensor:
        """Return the weighted loss of the rows `which`.

        Shapes: (..., rows, outputs), (..., rows) -> (..., rows).
        """
        return self.loss(scores, self.targets[which]) * self.weights[which]

    def validation_error(self, scores: Tensor) -> float:
        return self._mean(self.loss.validation_error(scores, self.targets))

    def least_squares_error(self, estimates: Tensor) -> float:
        return self._mean(self.loss.least_squares_error(estimates, self.targets))

    def _mean(self, errors: Tensor) -> float:
        mean = float((errors * self.weights).mean())
        if mean < 0:
            raise ValueError(
                f"A loss is never below zero, but {type(self.loss).__name__} averages {mean:g}. "
                "Subtract its value at a perfect score, as a deviance does."
            )
        return math.inf if math.isnan(mean) else mean
