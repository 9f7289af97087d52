"""The functions of a number that later variables read, among which is its own latent scale."""

import numpy as np
from scipy import special, stats

from lowfold.arrays import Floats
from lowfold.distribution.margins import Margin, crowded_levels, quantiles

N_KNOTS, RANK_KNOTS = 65, 25
"""Normal scores are drawn through fewer, so that they follow a column's shape and not its noise."""
KNOTS_A_YEAR, MOST_YEARS = 12, 20
SOFT_LIMIT = 3.0
"""Beyond so many deviations, a scale grows only as the logarithm."""
SAMPLE = 2048


def fit_curves(margin: Margin, n_pieces: int, year: float) -> tuple[Floats, int]:
    """Return knots with the curves' heights under them, and how many of those are scales.

    The scales are the normal scores, the number itself and its logarithm. Then come the pieces of
    a piecewise-linear encoding, and the seasons. With no pieces, the normal scores stand alone.
    """
    sample = _spread_sample(margin)
    knots = np.unique(quantiles(sample, crowded_levels(N_KNOTS)))
    if not 0 < np.ptp(knots) <= MOST_YEARS * year:
        year = 0.0
    else:
        knots = np.union1d(knots, np.arange(knots[0], knots[-1], year / KNOTS_A_YEAR))
    anchors = np.unique(quantiles(sample, crowded_levels(RANK_KNOTS)))
    below = np.searchsorted(sample, anchors) + np.searchsorted(sample, anchors, "right")
    scores = np.interp(knots, anchors, special.ndtri(below / (2 * SAMPLE)))
    scales = [scores]
    if n_pieces and len(knots) > 1:
        scales.append(_standardised(knots, knots, sample))
        if knots[0] > 0 and stats.skew(np.interp(sample, knots, scales[1])) > 0.2:
            scales.append(_standardised(np.log(knots), knots, sample))
    edges = special.ndtri(np.linspace(0, 1, n_pieces + 1).clip(0.01, 0.99))
    pieces = ((scores - edges[:-1, None]) / np.diff(edges)[:, None]).clip(0, 1) - 0.5
    seasons = [wave(2 * np.pi * knots / year) for wave in (np.sin, np.cos)] if year else []
    return np.vstack([knots, *scales, pieces, *seasons]), len(scales)


def _spread_sample(margin: Margin) -> Floats:
    """Return cells at even levels of the margin. No knot is then anybody's own value."""
    levels = np.linspace(0, 1, SAMPLE)
    if not margin.snaps:
        return np.interp(levels, margin.levels, margin.values)
    which = np.searchsorted(margin.levels, levels).clip(max=len(margin.values) - 1)
    return np.asarray(margin.values[which])


def _standardised(heights: Floats, knots: Floats, sample: Floats) -> Floats:
    heights = (heights - heights[0]) / (np.ptp(heights) or 1.0)
    cells = np.interp(sample, knots, heights)
    cells = cells.clip(*np.quantile(cells, [0.005, 0.995])) if len(np.unique(cells)) > 20 else cells
    scores = (heights - cells.mean()) / (cells.std() or 1.0)
    beyond = (np.abs(scores) - SOFT_LIMIT).clip(min=0)
    return np.asarray(scores + np.sign(scores) * (np.log1p(beyond) - beyond))
