"""Intrinsic dimension, from how fast the number of neighbours grows with distance.

Each doubling of the neighbours is one scale. Its growth in radius is matched against that of
as many points on spheres of known dimension, which removes the bias that makes the plain
estimate run low at high d. Noise inflates the fine scales and curvature bends the coarse ones,
so the answer is read from the plateau between them.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from lowfold.arrays import Floats
from lowfold.geometry.gaps import gap_below, gap_near
from lowfold.geometry.neighbours import Neighbours
from lowfold.intervals import Interval

REFERENCE_DIMS = np.geomspace(0.1, 10_000, 64)
FLAT = 0.12
"""Two scales agree if their dimensions differ by this share. Less passes over curved manifolds,
and more stops where noise still counts."""
PLATEAU_SCALES = 3
NOISE_STEP = 0.7
"""A later plateau this much lower is the manifold, and the first was the noise around it."""
DEPENDENCE = 1.4
"""Neighbouring anchors share distances, which widens the standard error by about this factor."""
SHAPE_ERROR = 0.1
"""The relative deviation that comes of a manifold's not being a sphere, where neighbourhoods
are as wide as the data. It shrinks with them."""
TREND_SCALES = 4
FURTHEST_TREND = 1.5
"""The largest factor by which a trend is followed beyond the finest scale."""
BURIED = 5.0
"""A dimension that falls by this factor without settling is noise around a simpler manifold."""


@dataclass(frozen=True)
class Scale:
    """The dimension that the rows show at one size of neighbourhood."""

    n_neighbours: int
    """The rows in such a neighbourhood."""
    radius: float
    """Its typical radius."""
    dim: Interval
    """The dimension, with an interval for sampling error alone."""


@dataclass(frozen=True)
class Dimension:
    interval: Interval
    scales: list[Scale]
    plateau: list[Scale]
    """The scales that agree with the estimate, if there are enough of them."""


def neighbours_needed(n_points: int) -> int:
    """Stay local where the rows allow it: wider neighbourhoods show only the overall outline."""
    most = max(n_points // 6, min(n_points // 2, 63), 1)
    return (1 << min((most + 1).bit_length() - 1, 10)) - 1


def measure_dimension(neighbours: Neighbours, ambient: int, confidence: float) -> Dimension:
    n_points = len(neighbours.points)
    if neighbours.distances.shape[1] < 3:
        return Dimension(Interval(float(min(n_points - 1, ambient, 1)), None, None), [], [])
    radii, logs, errors = _by_scale(neighbours)
    critical = float(special.ndtri((1 + confidence) / 2))

    def interval(log: float, below: float, above: float) -> Interval:
        return Interval(*np.exp([log, log - below, log + above]).clip(max=ambient).tolist())

    scales = [
        Scale(2 << i, float(radii[i]), interval(logs[i], critical * error, critical * error))
        for i, error in enumerate(errors)
    ]
    if len(scales) < 2:
        return Dimension(Interval(scales[0].dim.estimate, None, None), scales, [])

    first = _plateau_start(logs, errors, ambient)
    log, run = float(logs[first : first + 2].mean()), _agreeing(logs, errors, first)
    plateau = scales[first : first + run] if run >= PLATEAU_SCALES else []
    width = radii[first] / float(neighbours.points.norm()) * n_points**0.5
    margin = critical * float(np.hypot(errors[first], SHAPE_ERROR * width))
    gap = gap_near(neighbours, min(math.exp(log), ambient), ambient, scales[first].n_neighbours)
    is_buried = not (plateau or gap) and logs[0] - logs[-1] >= math.log(BURIED)
    if is_buried and (gap := gap_below(neighbours, scales[-1].dim.estimate, ambient)):
        above = max(logs[-1] - math.log(gap), 0.0) + critical * errors[-1]
        return Dimension(
            replace(interval(math.log(gap), FLAT, above), estimate=float(gap)), scales, []
        )
    # With neither a plateau nor a gap, nothing says that the coarser scales are the wrong ones.
    rivals = [*logs[first : first + 2 if plateau or gap else None], _limit(radii, logs, first)]
    dim = interval(log, log - min(rivals) + margin, max(rivals) - log + margin)
    if gap:
        assert dim.lower is not None and dim.upper is not None
        dim = Interval(float(gap), min(dim.lower, float(gap)), max(dim.upper, float(gap)))
    return Dimension(dim, scales, plateau)


def _limit(radii: Floats, logs: Floats, first: int) -> float:
    """Return the log dimension that the trend across the scales leads to."""
    trend = logs[first : first + TREND_SCALES]
    if first and logs[first - 1] > logs[first]:
        # Noise is wearing off, and some of it is still left on the plateau.
        return float(trend.min()) - FLAT
    # Otherwise the trend is the manifold's shape, and the dimension is its limit at radius zero.
    design = np.vander(radii[first : first + TREND_SCALES] / radii[first], 2)
    furthest = np.log(FURTHEST_TREND)
    return float(
        np.clip(np.linalg.lstsq(design, trend)[0][1], trend[0] - furthest, trend[0] + furthest)
    )


def _by_scale(neighbours: Neighbours) -> tuple[Floats, Floats, Floats]:
    """Return each scale's radius, its log dimension, and the standard error of that."""
    bands = _bands(neighbours.distances.log().cpu().numpy())
    steps = np.diff(bands, axis=1)
    growth = steps.mean(0).clip(min=1e-9)
    errors = DEPENDENCE * steps.std(0, ddof=1) / len(steps) ** 0.5 / growth
    # On a d-sphere, a quarter of the squared chord between two points is Beta(d/2, d/2), and
    # the k-th of n neighbours lies at a quantile whose mean logarithm is ψ(k) − ψ(n).
    ranks = np.arange(1.0, neighbours.distances.shape[1] + 1)
    shares = np.exp(_bands(special.digamma(ranks)[None]) - special.digamma(len(neighbours.points)))
    halves = REFERENCE_DIMS[:, None] / 2
    expected = np.diff(np.log(special.betaincinv(halves, halves, shares)) / 2, axis=1)
    logs = [
        np.interp(-np.log(measured), -np.log(reference), np.log(REFERENCE_DIMS))
        for measured, reference in zip(growth, expected.T, strict=True)
    ]
    middles = bands.mean(0)
    return np.exp((middles[1:] + middles[:-1]) / 2), np.array(logs), errors


def _bands(by_rank: Floats) -> Floats:
    """Average over ranks 1, 2 to 3, 4 to 7, and so on. (anchors, ranks) -> (anchors, bands)."""
    sizes = 2 ** np.arange(by_rank.shape[1].bit_length())
    return np.asarray(np.add.reduceat(by_rank, sizes - 1, axis=1) / sizes)


def _plateau_start(logs: Floats, errors: Floats, ambient: int) -> int:
    """Return the finest scale that agrees with the next, or else the one that comes closest."""
    excess = abs(np.diff(logs)) - np.hypot(FLAT, errors[:-1])
    first = int(excess.clip(min=0).argmin())
    # Noise fills every column, so a plateau that does too gives way on less evidence.
    needed = 2 if logs[first] >= np.log(ambient) - FLAT else PLATEAU_SCALES
    for later in range(first + 1, len(logs) - needed + 1):
        run = logs[later : later + needed]
        if np.ptp(run) <= FLAT and run.mean() <= logs[first] + np.log(NOISE_STEP):
            return later
    return first


def _agreeing(logs: Floats, errors: Floats, first: int) -> int:
    """Count the scales from `first` on that stay near the mean of the first two."""
    near = abs(logs - logs[first : first + 2].mean()) <= np.hypot(FLAT, 2 * errors)
    return int(near[first:].cumprod().sum())
