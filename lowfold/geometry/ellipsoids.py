"""Charts as local ellipsoids: wide along the local plane, and thin across it."""

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import principal_axes, storable_rank
from lowfold.geometry.cells import cells_of, find_cells
from lowfold.storage import stored

MOST_AXES = 48
"""Charts lie in the span of this many principal axes, so that a model stores D numbers for each
axis, and not D for each axis of each chart."""
AXES_ROWS = 1000
MOST_CHARTS = 48
CHART_ROWS = 40
HUDDLED = 0.2
"""Rows this close, as a share of a typical cell's radius, are copies or replicates."""
PLANE_AXES = 12
ROWS_AN_AXIS = 5
"""With fewer, a plane fits its own rows much better than fresh ones."""
THINNEST = 0.01
"""No chart is thinner than this share of the data's radius, so rounding a row leaves it on."""


@stored("slabs")
class LocalEllipsoids:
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
    beyond: float
    """The weight of the squared distance from the span of `axes`."""
    shares: Tensor | None = None
    """(charts,): of the rows. Without them, the charts count alike."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Return the distances to the nearest chart and to the span of all, each typically 1.

        The second varies far less among the rows of a wide, noisy table, so it can be held to a
        tighter threshold than the first.

        Shapes: (rows, encoded inputs) -> (rows, 2).
        """
        points = (rows - self.mean) * self.weights
        inside = points @ self.axes
        outside = points.square().sum(1) - inside.square().sum(1)
        offsets = inside - self.centres[:, None]
        squares = (offsets @ self.planes).square()
        off_plane = (offsets.square().sum(2) - squares.sum(2) + outside).clamp_min(0)
        scores = (squares * self.along[:, None]).sum(2) + off_plane * self.across[:, None]
        return torch.stack([scores.amin(0), outside.clamp_min(0) * self.beyond], dim=1).sqrt()

    def draw(self, n_rows: int, random: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Take the charts as a mixture of Gaussians, and return points on their planes, chart by
        chart, and each one's offset across its plane. Shapes: (rows, encoded inputs) twice."""
        n_charts, _, rank = self.planes.shape
        shares = torch.ones_like(self.across) if self.shares is None else self.shares
        levels = (torch.arange(n_rows) + 0.5) / n_rows * shares.sum()
        charts = torch.searchsorted(shares.cumsum(0), levels).clamp_max(n_charts - 1)
        kept = (self.along > 0).sum(1, keepdim=True)
        padded = torch.where(self.along > 0, 1 / (self.along * kept), 0.0)
        # Every variance was stored with a floor added, in proportion to their total.
        total = self.centres.square().sum(1) + padded.sum(1) + 1 / self.across
        floor = THINNEST**2 * (shares @ total) / shares.sum()
        along, across = (padded - floor).clamp_min(0), (1 / self.across - floor).clamp_min(0)

        measured, planes = self.weights > 0, self.planes[charts]
        counts = charts.unique_consecutive(return_counts=True)[1].tolist()
        steps = torch.cat([_exact_normals(count, rank, random) for count in counts])
        steps *= along[charts].sqrt()
        points = (self.centres[charts] + (planes @ steps[..., None])[..., 0]) @ self.axes.T
        noise = torch.from_numpy(random.standard_normal(points.shape)) * measured
        noise -= (planes @ (planes.mT @ (noise @ self.axes)[..., None]))[..., 0] @ self.axes.T
        noise *= (across[:, None] / (measured.sum() - kept).clamp_min(1)).sqrt()[charts]
        units = torch.where(measured, 1 / self.weights, 0.0)
        return self.mean + points * units, noise * units


def _exact_normals(n_rows: int, rank: int, random: np.random.Generator) -> Tensor:
    """Where there are enough, their mean and covariance have no sampling error."""
    draws = torch.from_numpy(random.standard_normal((n_rows, rank)))
    if n_rows <= rank:
        return draws
    left, _, right = torch.linalg.svd(draws - draws.mean(0), full_matrices=False)
    return n_rows**0.5 * left @ right  # type: ignore[no-any-return]


def fit_ellipsoids(rows: Tensor, weights: Tensor) -> LocalEllipsoids:
    """Lay charts on rows that are in a random order. Shapes: (rows, inputs), (inputs,)."""
    mean = rows.mean(0)
    points = (rows - mean).mul_(weights)
    some = points[:AXES_ROWS]
    axes = principal_axes(some, min(MOST_AXES, len(rows) // 4 + 1, storable_rank(some)))[0]
    inside, lengths = (points @ axes).double(), points.norm(dim=1).double().square()
    outside = (lengths - inside.square().sum(1)).clamp_min(0)
    floor = THINNEST**2 * (float(lengths.mean()) or 1.0)
    cells = _shared_cells(inside)
    rank = min(PLANE_AXES, axes.shape[1])
    centres = torch.stack([inside[cell].mean(0) for cell in cells])
    planes = inside.new_zeros(len(cells), axes.shape[1], rank)
    along, off_plane = inside.new_zeros(len(cells), rank), inside.new_zeros(len(cells))
    for i, cell in enumerate(cells):
        _, singular, turn = torch.linalg.svd(inside[cell] - centres[i], full_matrices=False)
        spectrum, kept = singular.square() / len(cell), min(rank, len(cell) // ROWS_AN_AXIS)
        planes[i, :, :kept] = turn[:kept].T
        along[i, :kept] = 1 / (spectrum[:kept] + floor) / max(kept, 1)
        off_plane[i] = spectrum[kept:].sum() + outside[cell].mean()
    # A chart's own few rows understate its thickness, so it borrows half from the others.
    across = 1 / ((off_plane + off_plane.mean()) / 2 + floor)
    centres, planes, along, across = (part.to(rows) for part in (centres, planes, along, across))
    beyond = 1 / (float(outside.mean()) + floor)
    shares = rows.new_tensor([len(cell) / len(rows) for cell in cells])
    return LocalEllipsoids(mean, weights, axes, centres, planes, along, across, beyond, shares)


def _shared_cells(points: Tensor) -> list[Tensor]:
    """Dissolve any small cell that is mostly one row's copies, as its centre would be that row."""
    cells = find_cells(points, min(len(points) // CHART_ROWS + 1, MOST_CHARTS), CHART_ROWS // 4)
    radii = [(points[cell] - points[cell].median(0).values).norm(dim=1) for cell in cells]
    typical = torch.cat(radii).mean()
    shared = [
        cell
        for cell, distances in zip(cells, radii, strict=True)
        if len(cell) >= CHART_ROWS or distances.median() > HUDDLED * typical
    ]
    if len(shared) == len(cells):
        return cells
    return cells_of(points, torch.stack([points[cell].mean(0) for cell in shared or cells[:1]]))
