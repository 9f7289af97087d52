"""Says whether a row lies on a chart of the training rows."""

import math

import numpy as np
import torch
from scipy import special
from torch import Tensor

from app.estimators.arrays import Integers, principal_axes, spread_rows
from app.estimators.encoding.encoder import Encoder
from app.estimators.geometry.cells import find_cells
from app.estimators.geometry.ruler import fit_ruler
from app.estimators.storage import stored

FALSE_ALARMS = 0.01
"""The share of fresh rows that the threshold is set to mark."""
MOST_ROWS = 4000
HELD_OUT_SHARE = 0.3
MOST_AXES = 48
"""Charts lie in the span of this many principal axes, so that a model stores D numbers an axis,
and not D for each axis of each chart."""
AXES_ROWS = 1000
MOST_CHARTS = 48
CHART_ROWS = 40
CHART_AXES = 12
THINNEST = 0.01
"""No chart is thinner than this share of the data's radius, so rounding a row leaves it on."""


@stored("support_charts")
class Slabs:
    """Charts as flat ellipsoids: wide along the local plane, and thin across it."""

    mean: Tensor
    weights: Tensor
    axes: Tensor
    """(encoded inputs, axes)."""
    centres: Tensor
    """(charts, axes)."""
    planes: Tensor
    """(charts, axes, plane's axes), orthonormal or zero."""
    along: Tensor
    """(charts, plane's axes): the weight of each squared coordinate."""
    across: Tensor
    """(charts,): the weight of the squared distance from the plane."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Return the distance to the nearest chart, in its own widths. (rows, inputs) -> (rows,)."""
        points = (rows - self.mean) * self.weights
        inside = points @ self.axes
        outside = points.square().sum(1) - inside.square().sum(1)
        offsets = inside - self.centres[:, None]
        squares = (offsets @ self.planes).square()
        heights = (offsets.square().sum(2) - squares.sum(2) + outside).clamp_min(0)
        scores = (squares * self.along[:, None]).sum(2) + heights * self.across[:, None]
        return scores.amin(0).sqrt()


@stored("support")
class Support:
    slabs: Slabs
    threshold: float

    def __call__(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return each row's distance, and whether it is above 1. (rows, inputs) -> (rows,) twice."""
        distance = self.slabs(rows) / self.threshold
        return distance, distance > 1


@torch.no_grad()
def fit_support(encoder: Encoder, rows: Tensor, units: Integers) -> Support:
    """Lay charts on most of the units, and set the threshold on the others."""
    random = np.random.default_rng(0)
    some = random.permutation(spread_rows(len(rows), MOST_ROWS).numpy())
    own = np.unique(units[some], return_inverse=True)[1]
    held = random.permutation(own.max() + 1)[own] < round(HELD_OUT_SHARE * (own.max() + 1))
    slabs = _fit_slabs(rows[some[~held]], fit_ruler(encoder).weights.to(rows))
    scores = slabs(rows[some[held] if held.any() else some])
    return Support(slabs, _threshold(scores))


def _fit_slabs(rows: Tensor, weights: Tensor) -> Slabs:
    mean = rows.mean(0)
    points = (rows - mean) * weights
    axes = principal_axes(points[:AXES_ROWS], min(MOST_AXES, len(rows) // 4 + 1))[0]
    inside = (points @ axes).double()
    lengths = points.square().sum(1).double()
    outside = (lengths - inside.square().sum(1)).clamp_min(0)
    floor = THINNEST**2 * (float(lengths.mean()) or 1.0)
    cells = find_cells(inside, min(len(rows) // CHART_ROWS + 1, MOST_CHARTS), CHART_ROWS // 4)
    rank = min(CHART_AXES, axes.shape[1])
    planes, along = (
        inside.new_zeros(len(cells), axes.shape[1], rank),
        inside.new_zeros(len(cells), rank),
    )
    centres, heights = [], []
    for i, cell in enumerate(cells):
        centres.append(inside[cell].mean(0))
        _, singular, turn = torch.linalg.svd(inside[cell] - centres[-1], full_matrices=False)
        spectrum, kept = singular.square() / len(cell), min(rank, len(cell) // 5)
        planes[i, :, :kept] = turn[:kept].T
        along[i, :kept] = 1 / (spectrum[:kept] + floor) / max(kept, 1)
        heights.append(spectrum[kept:].sum() + outside[cell].mean())
    own = torch.stack(heights)
    across = 1 / ((own + own.mean()) / 2 + floor)
    parts = (torch.stack(centres), planes, along, across)
    return Slabs(mean, weights, axes, *(part.to(rows) for part in parts))


def _threshold(scores: Tensor) -> float:
    ordered = scores.double().sort().values.clamp_min(1.0)
    rank = math.ceil((1 - FALSE_ALARMS) * (len(ordered) + 1))
    if rank <= len(ordered):
        return 1.001 * float(ordered[rank - 1])
    logs = ordered.log()
    reach = special.stdtrit(max(len(logs) - 1, 1), 1 - FALSE_ALARMS)
    return 1.001 * float(max(ordered[-1], (logs.mean() + reach * logs.std(correction=0)).exp()))
