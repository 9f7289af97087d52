"""Steps 1 and 2 of Theorem 3.1's proof: covers the rows with balls of one radius."""

import math
from collections.abc import Iterator

import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches, principal_axes, spread_rows
from lowfold.construction.approximant import Balls, PrincipalProjection
from lowfold.errors import InvalidInput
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
    axes, deviations = principal_axes(centred, MOST_AXES)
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
    """Yield covers of more and more balls, until every point is a centre.

    Each new centre is the point farthest from those before it. K-means would make charts small
    where rows are many, which suits a mean error; a largest error needs them small everywhere.
    """
    lengths = points.square().sum(1)
    chosen, due = [int(lengths.argmin())], 1
    distances, squared_radius = torch.full_like(lengths, math.inf), math.inf
    while True:
        latest = torch.addmv(lengths + lengths[chosen[-1]], points, points[chosen[-1]], alpha=-2)
        farthest, which = torch.minimum(distances, latest, out=distances).max(0)
        exhausted = bool(farthest <= 1e-12 * lengths.max())
        squared_radius = (
            min(squared_radius, float(lengths.max()) or 1.0) / 4 if exhausted else float(farthest)
        )
        if exhausted or len(chosen) == due:
            yield Balls(points[chosen], tuple(squared_radius * edge**2 for edge in EDGES))
            due = math.ceil(due * CHART_GROWTH)
        if exhausted:
            return
        chosen.append(int(which))
