"""The fewest charts on which the rows look flat."""

from dataclasses import dataclass

import torch
from torch import Tensor

from app.estimators.geometry.cells import find_cells
from app.estimators.geometry.neighbours import variances

CHART_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128)
FLAT_ENOUGH = 0.05
"""The share of the variance within charts that may lie off their planes."""
ROWS_A_DIM = 5


@dataclass(frozen=True)
class Cover:
    cells: list[Tensor]
    """The points of each chart, largest chart first."""
    off_plane: list[float]
    """The share of each chart's variance that lies off its plane."""
    mean_off_plane: float


def find_cover(points: Tensor, dim: int) -> Cover:
    """Add charts until they are flat enough, or else return the flattest that the rows allow."""
    fewest = ROWS_A_DIM * (dim + 1)
    covers = []
    for count in CHART_COUNTS:
        if count > 1 and 2 * fewest * count > len(points):
            break
        covers.append(_cover(points, find_cells(points, count, fewest), dim))
        if covers[-1].mean_off_plane <= FLAT_ENOUGH:
            break
    return min(covers, key=lambda cover: cover.mean_off_plane)


def _cover(points: Tensor, cells: list[Tensor], dim: int) -> Cover:
    cells = sorted(cells, key=len, reverse=True)
    spectra = [variances(points[cell] - points[cell].mean(0)) * len(cell) for cell in cells]
    totals = torch.stack([spectrum.sum() for spectrum in spectra]).clamp_min(1e-100)
    off = torch.stack([spectrum[dim:].sum() for spectrum in spectra])
    return Cover(cells, (off / totals).tolist(), float(off.sum() / totals.sum()))
