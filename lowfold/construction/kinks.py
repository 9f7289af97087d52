"""Fits p ± |q| on the charts where the target has a kink, as at an absolute value or a maximum.

A polynomial's error at a kink falls only as fast as its chart shrinks, and the rows soon run out.
Given the side of the kink that each row is on, p and q are one least-squares fit, and the sign of
q then tells the sides again.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.construction.least_squares import ChartRows, ridge

STIFF = (1e-2, 1e-2, 1e-3, 1e-4, 1e-6, 1e-9, 1e-9, 1e-9, 1e-12)
"""The penalty of each fit in turn. A supple polynomial bends round the rows that are on the wrong
side and keeps them there, so the first ones are stiff."""
SUPPLE = (1e-5, 1e-5, 1e-6, 1e-7, 1e-9, 1e-9, 1e-9, 1e-12, 1e-12)
"""For a kink that only cuts a chart's rim, and is smaller than a stiff polynomial's misses."""
STARTS = (STIFF, SUPPLE, STIFF, SUPPLE)
"""Each begins at another row. More miss fewer kinks, and take longer on the charts that remain."""
KINK_PENALTY_SHARE, LEAST_KINK_PENALTY = 0.01, 1e-8
"""Of q. More leaves the kink's bend to p. Less lets q change sign where there is no kink."""
NEAR_SHARE = 0.03
"""Of a chart's rows: so many around one start hold no later one."""
DIRECTIONS = 24
"""Straight kinks tried at a start. More suit more dimensions, at a pass over the rows each."""
GAIN = 4.0
"""A kink must divide the squared misses by this. Less would put kinks in smooth targets."""


@dataclass(frozen=True)
class KinkedFit:
    coefficients: Tensor
    """(charts, terms): p."""
    kinks: Tensor
    """(charts, terms): q."""
    signs: Tensor
    """(charts,): zero where there is no kink."""
    misses: Tensor
    """(charts, rows)."""

    def errors(self) -> Tensor:
        return self.misses.square().sum(1)


def fit_kinks(rows: ChartRows, smooth: Tensor, kink_terms: Tensor, tolerance: float) -> KinkedFit:
    """Look for a kink wherever the coefficients `smooth` (charts, terms) miss by over `tolerance`.

    Only `kink_terms`, of which the constant is the first, enter q.
    """
    misses = (rows.values.mT - smooth[:, None] @ rows.design)[:, 0]
    best = KinkedFit(smooth.clone(), 0 * smooth, 0 * smooth[:, 0], misses.clone())
    least, promise = best.errors() / GAIN, misses.abs() * rows.bumps
    for start, penalties in enumerate(STARTS):
        charts = ((best.misses.abs() * rows.bumps).amax(1) > tolerance).nonzero()[:, 0]
        # A target that is noisy, or smooth and hard, shows no kink anywhere.
        if not len(charts) or (start and not best.signs.any()):
            break
        some, starts = rows[charts], promise[charts].argmax(1)
        offsets = some.local - some.local[torch.arange(len(charts)), starts, None]
        nearest = offsets.square().sum(2).argsort(1)
        promise[charts[:, None], nearest[:, : round(NEAR_SHARE * nearest.shape[1])]] = 0
        sides = _straight_sides(some, misses[charts], offsets, nearest[:, :DIRECTIONS])
        for penalty in penalties:
            fit, sides = _refit(some, kink_terms, sides, penalty)
            better = fit.errors() < least[charts]
            least[charts[better]] = fit.errors()[better]
            for kept, tried in zip(vars(best).values(), vars(fit).values(), strict=True):
                kept[charts[better]] = tried[better]
    return best


def _refit(
    rows: ChartRows, kink_terms: Tensor, sides: Tensor, penalty: float
) -> tuple[KinkedFit, Tensor]:
    """Fit as if q counted with these signs (charts, rows), and return those that it then has."""
    terms = rows.design[:, kink_terms]
    sided = terms * sides[:, None]
    crossed = sided @ rows.design.mT
    grams = torch.cat(
        [torch.cat([rows.grams, crossed.mT], 2), torch.cat([crossed, sided @ sided.mT], 2)], 1
    )
    moments = torch.cat([rows.design @ rows.values, sided @ rows.values], 1)
    kink_priors = torch.cat([rows.grams[:, :1, 0], rows.priors[:, kink_terms[1:]]], 1)
    kink_penalty = max(KINK_PENALTY_SHARE * penalty, LEAST_KINK_PENALTY)
    penalties = torch.cat([penalty * rows.priors, kink_penalty * kink_priors], 1)
    smooth, kinked = ridge(grams, moments, penalties).mT.tensor_split([rows.priors.shape[1]], 2)
    inner = (kinked @ terms)[:, 0]
    signs = (inner * sides).sum(1, keepdim=True).sign()
    misses = (rows.values.mT - smooth @ rows.design)[:, 0] - signs * inner.abs()
    kinks = torch.zeros_like(smooth).index_copy(2, kink_terms, kinked)
    return KinkedFit(smooth[:, 0], kinks[:, 0], signs[:, 0], misses), signs * inner.sign()


def _straight_sides(rows: ChartRows, misses: Tensor, offsets: Tensor, nearest: Tensor) -> Tensor:
    """Choose among the planes through a start that face one of its `nearest` rows.

    Those directions lie along the manifold. The best plane's kink explains most of the misses.
    """
    charts = torch.arange(len(misses))
    across = offsets @ offsets[charts[:, None], nearest].mT
    kinks = across.abs() * rows.design[:, 0, :, None]
    kinks -= rows.design.mT @ ridge(rows.grams, rows.design @ kinks, SUPPLE[-1] * rows.priors)
    explained = (misses[:, None] @ kinks)[:, 0].square() / kinks.square().sum(1).clamp_min(1e-300)
    return across[charts, :, explained.argmax(1)].sign()
