"""Ridge regression on given features, with the penalty chosen across the folds."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.learners.sample import Sample

LOG_PENALTIES = (-10.0, 5.0)


@dataclass(frozen=True)
class RidgeFit:
    log_penalty: float
    error: float
    """The squared error out of fold."""
    by_fold: Tensor
    """(folds, features + 1, outputs): coefficients that left out each fold, the intercept last."""


class Ridge:
    """Holds each fold's Gram matrix, so that another penalty costs only a factorisation."""

    def __init__(self, features: Tensor, sample: Sample) -> None:
        self._sample = sample
        folds = sample.folds.argsort(stable=True).split(sample.folds.bincount().tolist())
        roots = sample.weights[:, None].sqrt().to(features.dtype)
        self._features = [with_intercept(features[own]).mul_(roots[own]) for own in folds]
        self._targets = [sample.targets[own] * roots[own] for own in folds]
        pairs = list(zip(self._features, self._targets, strict=True))
        self._grams = torch.stack([part.T @ part for part, _ in pairs])
        self._moments = torch.stack([part.T @ targets for part, targets in pairs])
        self._gram, self._moment = self._grams.sum(0), self._moments.sum(0)

    def coefficients(self, log_penalty: float) -> Tensor:
        """Fit every row."""
        return torch.cholesky_solve(self._moment, penalised_factor(self._gram.clone(), log_penalty))

    def validate(self, log_penalty: float) -> RidgeFit:
        factors = penalised_factor(self._gram - self._grams, log_penalty)
        half = torch.linalg.solve_triangular(factors, self._moment - self._moments, upper=False)
        by_fold = torch.linalg.solve_triangular(factors.mT, half, upper=True)
        parts = zip(self._features, self._targets, by_fold, strict=True)
        total = sum(float((x @ beta - y).square().sum()) for x, y, beta in parts)
        error = total / self._sample.targets.numel()
        return RidgeFit(log_penalty, error if error == error else torch.inf, by_fold)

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


def descend(
    error: Callable[[float], float], start: float, step: float, bounds: tuple[float, float]
) -> float:
    """Step from `start` while the error falls by a thousandth or more, and return where it ends."""
    best, least = start, error(start)
    for move in (step, -step):
        while bounds[0] <= best + move <= bounds[1]:
            tried = error(best + move)
            if not (tried < 0.999 * least or (least == torch.inf and move > 0)):
                break
            best, least = best + move, tried
        if best != start:
            break
    return best


def with_intercept(features: Tensor) -> Tensor:
    return torch.nn.functional.pad(features, (0, 1), value=1.0)


def penalised_factor(grams: Tensor, log_penalty: float) -> Tensor:
    """Penalise all but the intercept, in place, and factorise. A failure shows as NaN."""
    grams.diagonal(dim1=-2, dim2=-1)[..., :-1].add_(10.0**log_penalty)
    factors, failed = torch.linalg.cholesky_ex(grams)
    return factors * torch.nan if failed.any() else factors  # type: ignore[no-any-return]


def out_of_fold(scores: Tensor, folds: Tensor) -> Tensor:
    """Pick each row's own fold. Shapes: (rows, folds, outputs), (rows,) -> (rows, outputs)."""
    return scores[torch.arange(len(scores), device=scores.device), folds]
