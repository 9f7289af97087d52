"""Kernel ridge with a bump on every row, for classes.

Borders between classes gain more from many bumps than smooth targets do. They also want a penalty
large enough for single precision, in which thousands of rows are solved in a second.
"""

import math
import time
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import in_batches, squared_distances
from lowfold.control import Control
from lowfold.learners.kernel import LOG_WIDTHS, Kernel, Shape, bumps
from lowfold.learners.ridge import descend
from lowfold.learners.sample import Candidate, Sample
from lowfold.representations.feature_map import Lens, View

MOST_ROWS = {"fast": 1200, "standard": 6500, "thorough": 12_000}
"""The time grows as their cube. A larger table gets bumps on some rows only."""
TUNING_ROWS = 1200
LOG_PENALTIES = (-3.0, 2.0)


@dataclass(frozen=True)
class ExactRecipe:
    lens: Lens
    shape: Shape = "gaussian"
    log_width: float = 0.0
    log_penalty: float = -1.0
    family: str = "kernel"

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Kernel:
        # The rows that were held out may be most of the table, as when they are the latest.
        sample = sample.at_most(MOST_ROWS[control.effort] * 5 // 4)
        inputs, mean = in_batches(view, sample.rows), sample.targets.mean(0)
        heights = self._solve(self._gram(inputs), sample, mean)
        return self._kernel(inputs, heights, mean)

    def validate(self, view: View, inputs: Tensor, sample: Sample) -> Candidate:
        """Solve without each fold in turn. The predictor is the mean of those fits."""
        gram, mean = self._gram(inputs), sample.targets.mean(0)
        heights, scores = torch.zeros_like(sample.targets), torch.empty_like(sample.targets)
        for fold in range(sample.n_folds):
            own, learn = sample.folds == fold, (sample.folds != fold).nonzero()[:, 0]
            beside = gram.index_select(1, learn)
            found = self._solve(beside[learn], sample.take(learn), mean)
            scores[own] = beside[own] @ found + mean
            heights[learn] += found / sample.n_folds
        return Candidate(self, view, self._kernel(inputs, heights, mean), scores)

    def _gram(self, inputs: Tensor) -> Tensor:
        def some(rows: Tensor) -> Tensor:
            return bumps(squared_distances(rows, inputs), self.shape, 2.0**self.log_width)

        return in_batches(some, inputs, 128)

    def _solve(self, gram: Tensor, sample: Sample, mean: Tensor) -> Tensor:
        # A heavy row counts as ten at most, which keeps the matrix clear of rounding.
        gram.diagonal().add_(10.0**self.log_penalty / sample.weights.clamp(1e-6, 10))
        factor, failed = torch.linalg.cholesky_ex(gram.mT)
        if failed and self.log_penalty < LOG_PENALTIES[1]:
            return replace(self, log_penalty=self.log_penalty + 1)._solve(gram, sample, mean)
        half = torch.linalg.solve_triangular(factor, sample.targets - mean, upper=False)
        heights: Tensor = torch.linalg.solve_triangular(factor.mT, half, upper=True)
        return heights

    def _kernel(self, inputs: Tensor, heights: Tensor, mean: Tensor) -> Kernel:
        return Kernel(inputs, self.shape, 2.0**self.log_width, heights.double(), mean.double())


def try_exact_kernel(lens: Lens, view: View, sample: Sample, control: Control) -> Candidate | None:
    """Walk the width, the shape and the penalty downhill on some rows, and then fit all.

    Returns None if there is no time for that fit.
    """
    inputs = in_batches(view, sample.rows)
    some, few = sample.thinned(inputs, TUNING_ROWS)
    errors: dict[ExactRecipe, float] = {}

    def error(recipe: ExactRecipe) -> float:
        if recipe not in errors and not (errors and control.late()):
            errors[recipe] = few.squared_error(recipe.validate(view, some, few).out_of_fold)
        return errors.get(recipe, math.inf)

    def best() -> ExactRecipe:
        return min(errors, key=errors.__getitem__)

    def walk(start: ExactRecipe) -> None:
        descend(lambda at: error(replace(start, log_width=at)), start.log_width, 0.5, LOG_WIDTHS)

    began = time.monotonic()
    error(ExactRecipe(lens))
    if control.late((time.monotonic() - began) * ((len(sample) / len(few)) ** 2.5 - 1)):
        return None
    walk(best())
    start = best()
    descend(lambda at: error(replace(start, log_penalty=at)), start.log_penalty, 1, LOG_PENALTIES)
    walk(best())
    walk(replace(best(), shape="matern", log_width=best().log_width + 0.5))
    return best().validate(view, inputs, sample)
