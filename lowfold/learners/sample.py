"""Labelled rows as the learners see them, and what every learner hands back."""

from dataclasses import dataclass, replace
from typing import Protocol, Self

import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.control import Control
from lowfold.representations.feature_map import Lens, View


@dataclass(frozen=True)
class Sample:
    rows: Tensor
    """(rows, encoded inputs)."""
    targets: Tensor
    """(rows, outputs): standardised numbers, or a one for the row's class."""
    weights: Tensor
    """(rows,), with mean one."""
    folds: Tensor
    """(rows,): the validation fold, counted from zero."""
    is_classes: bool
    mix: Tensor | None = None
    """(rows, heads), the first all ones. With it, a learner has one output a head, and a row's one
    target is compared with its own mix of them: the reward of the action that it was given."""

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def n_folds(self) -> int:
        return int(self.folds.max()) + 1

    @property
    def n_outputs(self) -> int:
        return (self.targets if self.mix is None else self.mix).shape[1]

    def take(self, which: Tensor) -> Self:
        weights = self.weights[which]
        return replace(
            self,
            rows=self.rows[which],
            targets=self.targets[which],
            weights=weights / weights.mean(),
            folds=self.folds[which],
            mix=None if self.mix is None else self.mix[which],
        )

    def at_most(self, n_rows: int) -> Self:
        return self if len(self) <= n_rows else self.take(spread_rows(len(self), n_rows))

    def thinned(self, inputs: Tensor, n_rows: int) -> tuple[Tensor, Self]:
        """Return the rows of `at_most`, and those of a view of them."""
        if len(self) <= n_rows:
            return inputs, self
        return inputs[spread_rows(len(self), n_rows)], self.at_most(n_rows)

    def losses(self, scores: Tensor, which: Tensor | slice = slice(None)) -> Tensor:
        """Return the weighted squared error, or log loss of logits, of the rows `which`.

        Shapes: (..., rows, outputs), (..., rows) -> (..., rows).
        """
        targets = self.targets[which]
        if self.is_classes:
            # With the rows last, the softmax over a few classes vectorises.
            log_chances = scores.mT.contiguous().log_softmax(-2)
            return -(log_chances * targets.mT).sum(-2) * self.weights[which]
        if self.mix is not None:
            scores = (scores * self.mix[which]).sum(-1, keepdim=True)
        return (scores - targets).square().mean(-1) * self.weights[which]

    def squared_error(self, scores: Tensor) -> float:
        error = float(replace(self, is_classes=False).losses(scores).mean())
        return error if error == error else torch.inf


class Predictor(Protocol):
    @property
    def size(self) -> tuple[int, int, int]:
        """Layers of weights, units in the widest hidden layer, and members."""

    def __call__(self, inputs: Tensor, /) -> Tensor:
        """Shapes: (rows, view inputs) -> (rows, outputs)."""


class Recipe(Protocol):
    """A learner with all its settings chosen. Equal recipes hash alike."""

    @property
    def family(self) -> str: ...

    @property
    def lens(self) -> Lens: ...

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Predictor:
        """Learn from every row. `share` is its part in the blend, and so in the effort."""


@dataclass(frozen=True)
class Candidate:
    """A recipe that has been tried."""

    recipe: Recipe
    view: View
    predictor: Predictor
    out_of_fold: Tensor
    """(rows, outputs): each row's scores from a fit that left out its fold."""
