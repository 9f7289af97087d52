"""Penalised fits in a loss that least squares only approximates, such as a deviance.

Reweighted least squares would build a Gram matrix for each fold at each step. Here one serves
them all as a preconditioner, and L-BFGS descends on the loss itself from the least-squares fit.
A row's weight in that matrix follows from its own target, so no fold learns from its own rows.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.learners.ridge import Ridge, RidgeFit, out_of_fold, penalised_factor, with_intercept
from lowfold.learners.sample import LabelledSample
from lowfold.losses.squared import SquaredError

MOST_STEPS = 20
SETTLED = 2e-4
"""Descent stops once a step gains less than this share of the loss."""


def penalised_fits(features: Tensor, sample: LabelledSample) -> Ridge:
    """Return what minimises the sample's loss over the coefficients of these features."""
    return Descent(features, sample) if sample.loss.reweighted else Ridge(features, sample)


def first_problem(sample: LabelledSample) -> LabelledSample:
    """Return the least-squares problem that a descent would start from, to compare settings on."""
    if not sample.loss.reweighted:
        return sample
    return replace(sample, targets=sample.responses, loss=SquaredError())


def unexplained(first: LabelledSample, scores: Tensor) -> float:
    """Return the error on a `first_problem` once the scores are shifted and stretched to suit it.

    Scores that minimise the loss itself are on a slightly different scale from its responses.
    """
    shares = first.weights / first.weights.sum()
    centred, mean = scores - shares @ scores, shares @ first.targets
    slopes = shares @ (centred * first.targets) / (shares @ centred.square()).clamp_min(1e-12)
    return first.least_squares_error(mean + slopes * centred)


def working_problem(sample: LabelledSample, scores: Tensor) -> LabelledSample:
    """Return the least-squares problem whose solution is a step downhill from these scores."""
    responses, working = sample.loss.working_problem(scores, sample.targets)
    weights = sample.weights * working
    return replace(sample, targets=responses, weights=weights / weights.mean(), loss=SquaredError())


class Descent(Ridge):
    def __init__(self, features: Tensor, sample: LabelledSample) -> None:
        weights = sample.weights * sample.loss.working_weights(sample.responses, sample.targets)
        super().__init__(features, replace(sample, weights=weights / weights.mean()))
        self._design, self._sample = with_intercept(features), sample
        self._targets = sample.targets.to(features.dtype)

    def coefficients(self, log_penalty: float) -> Tensor:
        factor = penalised_factor(self._gram.clone(), log_penalty)
        weights = self._sample.weights[None]
        return self._descended(factor[None], self._moment[None], weights, log_penalty)[0]

    def validate(self, log_penalty: float) -> RidgeFit:
        sample, factors = self._sample, penalised_factor(self._gram - self._grams, log_penalty)
        learns = sample.folds != torch.arange(len(factors), device=factors.device)[:, None]
        moments = self._moment - self._moments
        by_fold = self._descended(factors, moments, learns * sample.weights, log_penalty)
        scores = out_of_fold(self._scores(by_fold).transpose(0, 1), sample.folds)
        return RidgeFit(log_penalty, sample.validation_error(scores), by_fold)

    def _scores(self, fits: Tensor) -> Tensor:
        """Shapes: (fits, features + 1, outputs) -> (fits, rows, outputs), in one product."""
        scores = fits.mT.flatten(0, 1) @ self._design.T
        return scores.view(len(fits), -1, len(self._design)).mT

    def _descended(
        self, factors: Tensor, moments: Tensor, weights: Tensor, log_penalty: float
    ) -> Tensor:
        """Fit once for each row of `weights`. Shapes: -> (fits, features + 1, outputs)."""
        loss, targets = self._sample.loss, self._targets

        def whitened(gradients: Tensor) -> Tensor:
            steps: Tensor = torch.linalg.solve_triangular(factors, gradients, upper=False)
            return steps

        def unwhitened(steps: Tensor) -> Tensor:
            fits: Tensor = torch.linalg.solve_triangular(factors.mT, steps, upper=True)
            return fits

        start = unwhitened(whitened(moments))
        if not start.isfinite().all():
            return start
        # On this scale the loss bends as squared error does, and a penalty means the same.
        bends = loss.working_weights(self._scores(start), targets) * weights
        weights = weights * (targets.shape[1] * weights.sum() / bends.sum())
        penalties = 10.0**log_penalty * with_intercept(self._design[0, :-1] * 0).eq(0)[:, None]

        def measured(fits: Tensor) -> tuple[float, Tensor]:
            scores = self._scores(fits)
            misfit = (loss.gradient(scores, targets) * weights[..., None]).mT.flatten(0, 1)
            gradients = (misfit @ self._design).unflatten(0, (len(fits), -1)).mT
            total = (loss(scores, targets) * weights).sum() + (penalties * fits.square()).sum()
            return float(total) / 2, whitened(gradients / 2 + penalties * fits)

        first, slope = measured(start)
        # L-BFGS starts with a step of length one, which this makes Newton's.
        length = float(slope.norm())
        if not (first > 0 and 0 < length < np.inf):
            return start

        def moved(steps: Floats) -> Tensor:
            return start + unwhitened(torch.from_numpy(steps).to(start).view(start.shape) * length)

        def objective(steps: Floats) -> tuple[float, Floats]:
            total, gradient = measured(moved(steps)) if steps.any() else (first, slope)
            return total / least, (gradient * (length / least)).flatten().cpu().numpy()

        least = 1e-12 * first  # SciPy's tolerance is relative only above one.
        limits: Any = {"maxfun": MOST_STEPS, "ftol": SETTLED}
        best = optimize.minimize(
            objective, np.zeros(start.numel()), jac=True, method="L-BFGS-B", options=limits
        )
        return moved(best.x)
