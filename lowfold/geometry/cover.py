"""The fewest charts on which the rows look flat."""

from dataclasses import dataclass

from torch import Tensor

from lowfold.geometry.cells import find_cells
from lowfold.geometry.neighbours import variances

CHART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
FLAT_ENOUGH = 0.2
"""The mean thickness at which charts count as flat."""
NEARLY_FLAT = 0.3
"""Noise thickens small charts, so a coarser cover this flat is better than the finest."""
ROWS_A_DIM = 5


@dataclass(frozen=True)
class FlatCover:
    cells: list[Tensor]
    """The points of each chart, largest chart first."""
    thicknesses: list[float]
    """Each chart's widest spread off its plane, over its narrowest spread along it. A share of
    the variance would call a long tube flat, however it curls."""
    thickness: float
    """Their mean over the points."""


def find_cover(points: Tensor, dim: int) -> FlatCover:
    """Add charts until they are flat enough, or until the rows allow no more."""
    fewest = ROWS_A_DIM * (dim + 1)
    covers = []
    for count in CHART_COUNTS:
        if count > 1 and 2 * fewest * count > len(points):
            break
        covers.append(_cover(points, find_cells(points, count, fewest), dim))
        if covers[-1].thickness <= FLAT_ENOUGH:
            break
    flattest = min(covers, key=lambda cover: cover.thickness)
    return flattest if flattest.thickness <= NEARLY_FLAT else covers[-1]


def _cover(points: Tensor, cells: list[Tensor], dim: int) -> FlatCover:
    cells = sorted(cells, key=len, reverse=True)
    thicknesses = []
    for cell in cells:
        spectrum = [*variances(points[cell] - points[cell].mean(0)).tolist(), *[0.0] * (dim + 1)]
        thicknesses.append((spectrum[dim] / (spectrum[dim - 1] + 1e-12 * spectrum[0] or 1)) ** 0.5)
    mean = sum(
        len(cell) * thickness for cell, thickness in zip(cells, thicknesses, strict=True)
    ) / len(points)
    return FlatCover(cells, thicknesses, mean)
