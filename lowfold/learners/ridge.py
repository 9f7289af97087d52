"""Ridge regression on given features, with the penalty chosen across the folds."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import descend
from lowfold.learners.sample import LabelledSample

LOG_PENALTIES = (-10.0, 5.0)


@dataclass(frozen=True)
class RidgeFit:
    log_penalty: float
    error: float
    """Out of fold."""
    by_fold: Tensor
    """(folds, features + 1, outputs): coefficients that left out each fold, the intercept last."""


class Ridge:
    """Holds each fold's Gram matrix, so that another penalty costs only a factorisation.

    Under a mask, the features must already hold it.
    """

    def __init__(self, features: Tensor, sample: LabelledSample) -> None:
        order = sample.folds.argsort(stable=True)
        folds, sample = order.split(sample.folds.bincount().tolist()), sample.unmasked()
        roots, responses = sample.weights[:, None].sqrt().to(features.dtype), sample.responses
        self._features = [with_intercept(features[rows]).mul_(roots[rows]) for rows in folds]
        self._roots = roots[order]
        self._sorted = replace(sample, targets=sample.targets[order], weights=sample.weights[order])
        pairs = [
            (x, responses[rows] * roots[rows])
            for x, rows in zip(self._features, folds, strict=True)
        ]
        self._grams = torch.stack([part.T @ part for part, _ in pairs])
        self._moments = torch.stack([part.T @ targets for part, targets in pairs])
        self._gram, self._moment = self._grams.sum(0), self._moments.sum(0)

    def coefficients(self, log_penalty: float) -> Tensor:
        """Fit every row."""
        return torch.cholesky_solve(self._moment, penalised_factor(self._gram.clone(), log_penalty))

    def validate(self, log_penalty: float) -> RidgeFit:
        factors = penalised_factor(self._gram - self._grams, log_penalty)
        by_fold = solve_factored(factors, self._moment - self._moments)
        weighted = torch.cat([x @ beta for x, beta in zip(self._features, by_fold, strict=True)])
        error = self._sorted.least_squares_error(weighted.div_(self._roots))
        return RidgeFit(log_penalty, error, by_fold)

    def best(self, start: float, step: float = 1.0, most_gain: float = math.inf) -> RidgeFit:
        """Walk the penalty downhill from `start`, in powers of ten.

        The RMS error over the penalty, which is the size of the dual coefficients, stays under
        `most_gain`.
        """
        fits: dict[float, RidgeFit] = {}

        def error(log_penalty: float) -> float:
            fit = fits[log_penalty] = self.validate(log_penalty)
            return fit.error if fit.error**0.5 <= most_gain * 10**log_penalty else math.inf

        return fits[descend(error, start, step, LOG_PENALTIES)]

    def best_of_all(self) -> RidgeFit:
        """Try the whole range, where features are few and the error may have long flats."""
        coarse = min((self.validate(power) for power in range(4, -9, -2)), key=lambda f: f.error)
        return self.best(coarse.log_penalty, 0.5)


def with_intercept(features: Tensor) -> Tensor:
    return torch.nn.functional.pad(features, (0, 1), value=1.0)


def penalised_factor(grams: Tensor, log_penalty: float) -> Tensor:
    """Penalise all but the intercept, in place, and factorise. A failure shows as NaN."""
    grams.diagonal(dim1=-2, dim2=-1)[..., :-1].add_(10.0**log_penalty)
    factors, failed = torch.linalg.cholesky_ex(grams)
    return factors * torch.nan if failed.any() else factors  # type: ignore[no-any-return]


def solve_factored(factors: Tensor, right: Tensor) -> Tensor:
    """Solve with lower Cholesky factors. Shapes: (..., n, n), (..., n, k) -> (..., n, k)."""
    half = torch.linalg.solve_triangular(factors, right, upper=False)
    solution: Tensor = torch.linalg.solve_triangular(factors.mT, half, upper=True)
    return solution


def out_of_fold(scores: Tensor, folds: Tensor) -> Tensor:
    """Pick each row's own fold. Shapes: (rows, folds, outputs), (rows,) -> (rows, outputs)."""
    return scores[torch.arange(len(scores), device=scores.device), folds]
