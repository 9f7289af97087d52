"""Steps 1 and 2 of Theorem 3.1's proof: covers the rows with balls of one radius."""

import math
from collections.abc import Iterator
from functools import partial

import torch
from torch import Tensor

from lowfold.arrays import (
    Integers,
    in_batches,
    principal_axes,
    spread_rows,
    squared_distances,
    storable_rank,
)
from lowfold.construction.approximant import Balls, PrincipalProjection
from lowfold.errors import InvalidInput
from lowfold.geometry.mixing import mixed_points
from lowfold.preprocessing.numbers import Scaler

MOST_AXES = 48
KEPT_VARIANCE = 0.9999
"""Each axis costs D weights, and one more for each coordinate of each chart."""
AXES_ROWS = 4096
BOX_MARGIN = 1.25
EDGES = (0.9, 1.2, 1.6, 3.0)
"""Where the bumps bend, in units of the farthest row's distance from its nearest centre. The first
bump covers every such row, nearly alone. The others catch fresh rows that fall beyond them."""
CHART_GROWTH = 1.5


def fit_projection(scaler: Scaler, encoded: Tensor, which: Integers) -> PrincipalProjection:
    """Learn from the rows `which`. Shapes: (rows, encoded inputs)."""
    rows, numbers = torch.from_numpy(which), encoded[:, : len(scaler.scale)]
    some = numbers[rows[spread_rows(len(rows), AXES_ROWS)]].double()
    centred = some - some.mean(0)
    axes, deviations = principal_axes(centred, min(MOST_AXES, storable_rank(centred)))
    if not len(deviations):
        raise InvalidInput(
            "no_features",
            "The number columns vary in too few rows to lay charts on. Add rows or columns.",
        )
    variances = deviations.square()
    axes = axes[:, variances.cumsum(0) - variances < KEPT_VARIANCE * centred.square().mean(0).sum()]
    mean = some.mean(0) @ axes
    points = in_batches(lambda batch: numbers[batch].double() @ axes - mean, rows)
    limits = scaler(torch.stack([scaler.low, scaler.high]))
    return PrincipalProjection(limits, axes, mean, BOX_MARGIN * points.abs().amax(0))


def finer_covers(points: Tensor) -> Iterator[Balls]:
    """Yield covers of more and more balls, until there is a centre for every point.

    Each new centre is a made-up point beside the one that is farthest from those before it.
    K-means would make charts small where rows are many, which suits a mean error; a largest error
    needs them small everywhere.
    """
    centres, distances = points[:0], torch.full_like(points[:, 0], math.inf)
    for anchors in _farthest_points(points):
        added = mixed_points(points, anchors)
        nearest = in_batches(partial(_to_nearest, centres=added), points)
        centres, distances = torch.cat([centres, added]), distances.minimum(nearest)
        yield Balls(centres, tuple(float(distances.max()) * edge**2 for edge in EDGES))


def _farthest_points(points: Tensor) -> Iterator[Tensor]:
    """Yield the points in growing batches, each point the farthest from all before it."""
    lengths = points.square().sum(1)
    chosen, n_given = [int(lengths.argmin())], 0
    distances = torch.full_like(lengths, math.inf)
    while True:
        latest = torch.addmv(lengths + lengths[chosen[-1]], points, points[chosen[-1]], alpha=-2)
        farthest, which = torch.minimum(distances, latest, out=distances).max(0)
        exhausted = bool(farthest <= 1e-12 * lengths.max())
        if exhausted or len(chosen) >= n_given * CHART_GROWTH:
            yield torch.tensor(chosen[n_given:])
            n_given = len(chosen)
        if exhausted:
            return
        chosen.append(int(which))


def _to_nearest(points: Tensor, centres: Tensor) -> Tensor:
    return squared_distances(points, centres).amin(1)
