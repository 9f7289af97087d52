"""Radial bumps on some of the rows, with heights fitted in closed form (Nyström's kernel ridge).

It is quick and has no randomness of training, so it also serves to compare views.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from lowfold.arrays import in_batches, spread_rows, squared_distances
from lowfold.control import Control
from lowfold.learners.ridge import Ridge, RidgeFit, descend, out_of_fold
from lowfold.learners.sample import Candidate, Sample
from lowfold.representations.feature_map import Lens, View
from lowfold.storage import stored

Shape = Literal["gaussian", "matern"]

MOST_ROWS = 16_000
TUNING_ROWS = 2000
KEPT_DISTANCES = 2**21
TALLEST = 1e6
"""Taller bumps cancel so heavily that rounding, and with it a row's batch, shows in the sum."""
LOG_WIDTHS = (-3.0, 5.0)
"""A bump's width runs between these powers of two, in units of the rows' RMS radius."""


@stored("kernel")
class Kernel:
    centres: Tensor
    shape: Shape
    width: float
    heights: Tensor
    """(centres, outputs). They cancel heavily, so they stay in double precision."""
    bias: Tensor

    @property
    def size(self) -> tuple[int, int, int]:
        return 2, len(self.centres), 1

    def __call__(self, inputs: Tensor) -> Tensor:
        distances = squared_distances(inputs.double(), self.centres.double())
        values = bumps(distances, self.shape, self.width)
        return torch.addmm(self.bias, values, self.heights).to(inputs.dtype)


@dataclass(frozen=True)
class KernelRecipe:
    lens: Lens
    n_centres: int
    shape: Shape = "gaussian"
    log_width: float = 1.0
    log_penalty: float = -2.0
    family: str = "kernel"

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Kernel:
        sample = sample.at_most(MOST_ROWS)
        system = _System(in_batches(view, sample.rows), sample, self.n_centres)
        ridge, factor = system.ridge(self)
        return system.kernel(self, factor, ridge.coefficients(self.log_penalty))


class _System:
    """Rows and centres. In a small one, every shape and width shares the distances."""

    def __init__(self, inputs: Tensor, sample: Sample, n_centres: int) -> None:
        self._inputs, self._sample = inputs, sample
        self._chosen = spread_rows(len(inputs), n_centres)
        self._centres = inputs[self._chosen]
        self._kept: Tensor | None = None
        if len(inputs) * len(self._centres) <= KEPT_DISTANCES:
            self._kept = self._distances(torch.arange(len(inputs)))

    def ridge(self, recipe: KernelRecipe) -> tuple[Ridge, Tensor]:
        def values(rows: Tensor) -> Tensor:
            found = bumps(self._distances(rows), recipe.shape, 2.0**recipe.log_width)
            if (mix := self._sample.mix) is not None:
                found *= mix[rows].double() @ mix[self._chosen].double().T
            return found

        among_centres = values(self._chosen)
        among_centres.diagonal().add_(1e-9)
        factor = torch.linalg.cholesky(among_centres)
        if len(factor) == len(self._inputs):
            return Ridge(factor, self._sample), factor
        features = in_batches(
            lambda rows: torch.linalg.solve_triangular(factor, values(rows).T, upper=False).T,
            torch.arange(len(self._inputs)),
        )
        return Ridge(features, self._sample), factor

    def _distances(self, rows: Tensor) -> Tensor:
        if self._kept is not None:
            return self._kept[rows]
        return squared_distances(self._inputs[rows].double(), self._centres.double())

    def kernel(self, recipe: KernelRecipe, factor: Tensor, coefficients: Tensor) -> Kernel:
        heights = torch.linalg.solve_triangular(factor.T, coefficients[:-1], upper=True)
        bias = coefficients[-1]
        if (mix := self._sample.mix) is not None:
            heights = (heights[..., None] * mix[self._chosen, None]).flatten(1)
            bias = torch.nn.functional.pad(bias[:, None], (0, mix.shape[1] - 1)).flatten()
        return Kernel(self._centres, recipe.shape, 2.0**recipe.log_width, heights, bias)


@dataclass(frozen=True)
class Tuned:
    error: float
    """Squared error out of fold."""
    kernel: KernelRecipe
    seconds: float
    """The time that one width took."""


def tune_kernel(
    start: KernelRecipe,
    inputs: Tensor,
    sample: Sample,
    step: float = 1.0,
    late: Callable[[], bool] = lambda: False,
) -> Tuned:
    """Walk width and penalty downhill from `start`."""
    began, system = time.monotonic(), _System(inputs, sample, start.n_centres)
    fits: dict[float, RidgeFit] = {}

    def error(log_width: float) -> float:
        if fits and late():
            return math.inf
        # Wider bumps are flatter, and need less penalty to bend as much.
        nearest = min(fits, key=lambda tried: abs(tried - log_width), default=None)
        guess = start.log_penalty
        if nearest is not None:
            guess = min(max(fits[nearest].log_penalty - (log_width - nearest), -10.0), 5.0)
        fits[log_width] = system.ridge(replace(start, log_width=log_width))[0].best(
            guess, step, TALLEST
        )
        return fits[log_width].error

    best = descend(error, start.log_width, step, LOG_WIDTHS)
    found = replace(start, log_width=best, log_penalty=fits[best].log_penalty)
    return Tuned(fits[best].error, found, (time.monotonic() - began) / len(fits))


def settle_kernel(
    start: KernelRecipe, view: View, sample: Sample, control: Control
) -> KernelRecipe:
    """Tune each shape with a third of the centres, and then keep as many as there is time for."""
    few, small = sample.at_most(TUNING_ROWS), replace(start, n_centres=start.n_centres // 3)
    inputs, tuning = view(few.rows), control.first_call(0.0, 0.5, control.stage, 0.5)
    best = tune_kernel(small, inputs, few, 0.5, tuning.late)
    if not tuning.late(best.seconds):
        rough = tune_kernel(replace(small, shape="matern"), inputs, few, 0.5, tuning.late)
        best = min(best, rough, key=lambda own: own.error)
    # A fit's time grows as the rows, and as the square of the centres.
    seconds = best.seconds * min(len(sample), MOST_ROWS) / len(few)
    for growth in (3, 2, 1.5):
        n_centres = round(start.n_centres * growth / 3)
        cost = max(min(n_centres, len(sample)) / small.n_centres, 1) ** 2
        if not control.late(seconds * cost):
            return replace(best.kernel, n_centres=n_centres)
    return best.kernel


def try_kernel(recipe: KernelRecipe, view: View, sample: Sample) -> Candidate:
    """Fit at full size, where only the penalty is tuned again."""
    some = sample.at_most(MOST_ROWS)
    system = _System(inputs := in_batches(view, some.rows), some, recipe.n_centres)
    ridge, factor = system.ridge(recipe)
    fit = ridge.best(recipe.log_penalty, 0.5, TALLEST)
    recipe = replace(recipe, log_penalty=fit.log_penalty)
    all_folds = system.kernel(recipe, factor, fit.by_fold.transpose(0, 1).flatten(1))
    if some is sample:
        scores = in_batches(all_folds, inputs)
    else:
        scores = in_batches(lambda rows: all_folds(view(rows)), sample.rows)
    scores = scores.view(len(sample), len(fit.by_fold), -1)
    whole = system.kernel(recipe, factor, ridge.coefficients(fit.log_penalty))
    return Candidate(recipe, view, whole, out_of_fold(scores, sample.folds))


def bumps(distances: Tensor, shape: Shape, width: float) -> Tensor:
    """Turn squared distances into Gaussian bumps, or Matérn's of order 3/2 for rougher targets."""
    if shape == "gaussian":
        return (distances * (-0.5 / width**2)).clamp_min(-60).exp()
    scaled = (distances * (3 / width**2)).clamp(1e-30, 3600).sqrt()
    return (1 + scaled) * (-scaled).exp()
