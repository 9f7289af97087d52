"""The weighted ridge regressions of all charts, with each fold left out in turn."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.geometry.monomials import compile_monomials, leading_monomials
from lowfold.learners.atlas.charts import Cover, group, partition_of_unity
from lowfold.learners.atlas.predictor import PolynomialAtlas
from lowfold.learners.sample import LabelledSample

BLOCK_ROWS = 1024
"""Rows whose terms are made at once: few enough to stay in cache."""
BLOCK_CELLS = 2**17
"""Likewise for the Gram matrices that are factorised at once."""
JUDGED_CELLS = 2**24
"""Terms kept for validation. With more, settings are compared on some of the rows."""
HEADROOM = 0.25
"""How far a chart's value may pass the targets' range, as a share of that range."""


@dataclass(frozen=True)
class Penalty:
    """A prior on the coefficients, in powers of ten."""

    level: float = -2.0
    """The penalty on a linear term."""
    growth: float = 0.0
    """What each further degree adds."""
    tilt: float = 0.0
    """The power of a term's size that is added: below zero, small terms are penalised more."""


class LocalSystems:
    """Holds each chart's Gram matrix for each fold, so that a penalty costs only factorisations."""

    def __init__(
        self,
        cover: Cover,
        n_terms: int,
        inputs: Tensor,
        sample: LabelledSample,
        n_folds: int,
    ) -> None:
        targets, weights, folds = sample.responses, sample.weights, sample.folds
        terms = leading_monomials(cover.variances, n_terms)
        self._monomials = compile_monomials(terms, inputs.device)
        frames = cover.charts.frames[:, : self._monomials.n_coordinates]
        self._charts = replace(cover.charts, frames=frames)
        self._inputs, self._targets, self._folds = inputs, targets.double(), folds
        self._n_folds = n_folds
        self._shapes = self._targets.new_tensor([_shape(term, cover.variances) for term in terms])
        self._limits = _limits(self._targets)
        others = (self._targets[folds != fold] for fold in range(n_folds))
        by_fold = [_limits(learnt) if len(learnt) else self._limits for learnt in others]
        self._fold_limits = torch.stack(by_fold, dim=1)
        validated = torch.zeros_like(folds, dtype=torch.bool)
        if n_folds > 1:
            most = JUDGED_CELLS // (self._charts.overlap * max(len(terms), targets.shape[1]))
            validated[spread_rows(len(inputs), most)] = True
        self._validated, self._loss = validated, sample.loss
        self._truth, self._weights = (
            sample.targets[validated],
            weights[validated] / weights[validated].sum(),
        )
        self._shares = partition_of_unity(cover.bumps[validated])[..., None]
        self._accumulate(cover, weights)

    def error(self, penalty: Penalty) -> float:
        """Return the weighted error out of fold."""
        coefficients = self._solve(self._grams, self._moments, penalty).flatten(0, 1)
        pairs = zip(self._kept, coefficients, strict=True)
        values = torch.cat([terms.T @ fit for terms, fit in pairs])[self._by_row]
        limits = self._fold_limits[:, self._folds[self._validated], None]
        values = values.unflatten(0, self._shares.shape[:2]).clamp(*limits)
        errors = self._loss.least_squares_error((values * self._shares).sum(1), self._truth)
        error = float((errors * self._weights).sum())
        return error if math.isfinite(error) else math.inf

    def atlas(self, penalty: Penalty) -> PolynomialAtlas:
        """Fit every row."""
        coefficients = self._solve(self._gram, self._moment, penalty)
        return PolynomialAtlas(self._charts, self._monomials, coefficients, self._limits)

    def by_fold(self, penalty: Penalty) -> list[PolynomialAtlas]:
        """Return the fits that leave out each fold."""
        coefficients = self._solve(self._grams, self._moments, penalty).unbind(1)
        pairs = zip(coefficients, self._fold_limits.unbind(1), strict=True)
        return [PolynomialAtlas(self._charts, self._monomials, *fit) for fit in pairs]

    def _accumulate(self, cover: Cover, weights: Tensor) -> None:
        charts, n_terms = self._charts, len(self._shapes)
        n_groups = len(charts.centres) * self._n_folds
        grams = self._targets.new_zeros(n_groups, n_terms, n_terms)
        moments = self._targets.new_zeros(n_groups, n_terms, self._targets.shape[1])
        roots = (cover.bumps * weights[:, None]).sqrt().flatten()
        keys = cover.nearest * self._n_folds + self._folds[:, None]
        # One block holds the validated rows' terms. Kept one by one, they would fragment the heap.
        patches = group(keys, n_groups)
        validated = [patch[self._validated[patch // charts.overlap]] for patch in patches]
        self._by_row = torch.cat(validated).argsort()
        kept = self._targets.new_empty(len(self._by_row) * n_terms)
        kept_by_group = kept.split([len(pairs) * n_terms for pairs in validated])
        self._kept = [flat.view(n_terms, len(flat) // n_terms) for flat in kept_by_group]
        for i, patch in enumerate(patches):
            filled = 0
            for pairs in patch.split(BLOCK_ROWS):
                rows = pairs // charts.overlap
                terms = self._monomials(charts.coordinates(i // self._n_folds, self._inputs[rows]))
                scored = (
                    terms if len(validated[i]) == len(patch) else terms[:, self._validated[rows]]
                )
                self._kept[i][:, filled : filled + scored.shape[1]] = scored
                filled += scored.shape[1]
                weighted = terms * roots[pairs]
                grams[i].addmm_(weighted, weighted.T)
                moments[i].addmm_(weighted, self._targets[rows] * roots[pairs, None])
        grams, moments = (part.unflatten(0, (-1, self._n_folds)) for part in (grams, moments))
        self._gram, self._moment = grams.sum(1), moments.sum(1)
        self._grams = grams.neg_().add_(self._gram[:, None])
        self._moments = moments.neg_().add_(self._moment[:, None])

    def _solve(self, grams: Tensor, moments: Tensor, penalty: Penalty) -> Tensor:
        degrees, repeats, sizes = self._shapes.T
        powers = penalty.level + penalty.growth * (degrees - 1) + repeats + penalty.tilt * sizes
        powers[0] = min(penalty.level, -3.0)
        solved = []
        step = max(BLOCK_CELLS // grams[0].numel(), 1)
        for gram, moment in zip(grams.split(step), moments.split(step), strict=True):
            penalised = gram.clone()
            # The relative part outweighs rounding, so the factorisation cannot fail.
            penalised.diagonal(dim1=-2, dim2=-1).mul_(1 + 1e-11).add_(10**powers)
            factor = torch.linalg.cholesky_ex(penalised.mT).L
            half = torch.linalg.solve_triangular(factor, moment, upper=False)
            solved.append(torch.linalg.solve_triangular(factor.mT, half, upper=True))
        return torch.cat(solved).nan_to_num_(0.0, 0.0, 0.0)


def _shape(term: tuple[int, ...], variances: list[float]) -> tuple[float, float, float]:
    """Return a term's degree, and the logarithms of its factorials and of its relative size."""
    repeats = sum(math.log10(math.factorial(term.count(j))) for j in set(term))
    size = sum(math.log10((variances[j] + 1e-8) / (variances[0] + 1e-8)) for j in term)
    return len(term), repeats, size


def _limits(targets: Tensor) -> Tensor:
    least, most = targets.aminmax(dim=0)
    return torch.stack([least - HEADROOM * (most - least), most + HEADROOM * (most - least)])
