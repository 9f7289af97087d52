"""Intrinsic dimension, from how fast the number of neighbours grows with distance.

Each doubling of the neighbours is one scale. Its growth in radius is matched against that of
as many points on spheres of known dimension, which removes the bias that makes the plain
estimate run low at high d. Noise inflates the fine scales and curvature bends the coarse ones,
so the answer is read from the plateau between them.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special

from app.estimators.arrays import Floats
from app.estimators.geometry.neighbours import Neighbours, variances
from app.estimators.intervals import Interval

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
FURTHEST_TREND = 1.5
CLEAR_GAP = 2.5
"""The ratio of consecutive local variances that marks the edge of a tangent plane."""
GAP_WINDOW = 1.3
"""A gap counts only within this factor of the neighbours' estimate: a long, narrow sheet has one
after its first axis too."""
GAP_PATCHES = 32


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
    most = max(n_points // 8, min(n_points // 2, 63), 1)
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

    first = _plateau_start(logs, errors)
    log, run = float(logs[first : first + 2].mean()), _agreeing(logs, errors, first)
    width = radii[first] / float(neighbours.points.norm()) * n_points**0.5
    margin = critical * float(np.hypot(errors[first], SHAPE_ERROR * width))
    # The dimension is a limit at radius zero, so the interval takes in where the trend leads.
    design = np.vander(radii[first:][:4] / radii[first], 2)
    limit = np.linalg.lstsq(design, logs[first:][:4])[0][1]
    trend = float(np.clip(limit - log, -np.log(FURTHEST_TREND), np.log(FURTHEST_TREND)))
    shifts = [0.0, trend, *(logs[first : first + 2] - log)]
    found = interval(log, margin - min(shifts), margin + max(shifts))
    if gap := _clear_gap(neighbours, found.estimate, ambient):
        assert found.lower is not None and found.upper is not None
        found = Interval(float(gap), min(found.lower, float(gap)), max(found.upper, float(gap)))
    plateau = scales[first : first + run] if run >= PLATEAU_SCALES else []
    return Dimension(found, scales, plateau)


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
        np.interp(-np.log(own), -np.log(reference), np.log(REFERENCE_DIMS))
        for own, reference in zip(growth, expected.T, strict=True)
    ]
    middles = bands.mean(0)
    return np.exp((middles[1:] + middles[:-1]) / 2), np.array(logs), errors


def _bands(by_rank: Floats) -> Floats:
    """Average over ranks 1, 2 to 3, 4 to 7, and so on. (anchors, ranks) -> (anchors, bands)."""
    sizes = 2 ** np.arange(by_rank.shape[1].bit_length())
    return np.asarray(np.add.reduceat(by_rank, sizes - 1, axis=1) / sizes)


def _plateau_start(logs: Floats, errors: Floats) -> int:
    """Return the finest scale that agrees with the next, or else the one that comes closest."""
    excess = abs(np.diff(logs)) - np.hypot(FLAT, errors[:-1])
    first = int(excess.clip(min=0).argmin())
    for later in range(first + 1, len(logs) - PLATEAU_SCALES + 1):
        own = logs[later : later + PLATEAU_SCALES]
        if np.ptp(own) <= FLAT and own.mean() <= logs[first] + np.log(NOISE_STEP):
            return later
    return first


def _agreeing(logs: Floats, errors: Floats, first: int) -> int:
    """Count the scales from `first` on that stay near the mean of the first two."""
    near = abs(logs - logs[first : first + 2].mean()) <= np.hypot(FLAT, errors)
    return int(near[first:].cumprod().sum())


def _clear_gap(neighbours: Neighbours, estimate: float, ambient: int) -> int | None:
    """Return the first whole dimension near the estimate after which local variances drop."""
    size = min(max(round(12 * estimate), 24), neighbours.indices.shape[1])
    lowest = max(round(estimate), 1)
    highest = min(max(int(estimate * GAP_WINDOW), lowest), ambient, size // 3)
    if highest < lowest:
        return None
    anchors = torch.arange(min(GAP_PATCHES, len(neighbours.indices)))
    spectra = torch.cat([variances(neighbours.patches(some, size)) for some in anchors.split(4)])
    shares = (spectra / spectra.sum(1, keepdim=True)).nanmean(0)
    shares = torch.nn.functional.pad(shares, (0, highest + 1))
    gaps = (dim for dim in range(lowest, highest + 1) if shares[dim - 1] > CLEAR_GAP * shares[dim])
    return next(gaps, None)
