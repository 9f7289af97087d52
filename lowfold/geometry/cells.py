"""Cuts points into cells, each of which a plane can describe."""

import torch
from torch import Tensor

from lowfold.arrays import squared_distances

LLOYD_STEPS = 5


def find_cells(points: Tensor, n_cells: int, fewest: int) -> list[Tensor]:
    """Return the members of each k-means cell, having dissolved those with too few.

    The points must be in a random order, since the first few are the starting centres.
    """
    centres = points[:n_cells]
    for _ in range(LLOYD_STEPS):
        cells = squared_distances(points, centres).argmin(1)
        members = torch.nn.functional.one_hot(cells, len(centres)).T.to(points)
        sizes = members.sum(1)
        centres = (members @ points / sizes[:, None])[sizes >= min(fewest, float(sizes.max()))]
    return cells_of(points, centres)


def cells_of(points: Tensor, centres: Tensor) -> list[Tensor]:
    """Return the points nearest to each centre that has any."""
    cells = squared_distances(points, centres).argmin(1)
    return [(cells == cell).nonzero()[:, 0] for cell in cells.unique()]
