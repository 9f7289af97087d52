"""Corrects how much of the generator's mass lies where, by turning some of its draws away.

A network is continuous, so it leaves a few draws between separate clusters, and it only roughly
learns each cluster's share. Counting real and generated points in cells mends both.
"""

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches, squared_distances
from lowfold.geometry.cells import find_cells
from lowfold.storage import stored

ROWS_A_CELL = 100
"""Smaller cells would follow the chance in the table's own rows."""
MOST_CELLS = 64
PLACING_POINTS = 8192
MOST_GAIN = 1.4
"""The most that a cell's share may grow. Sampling is slower by up to this factor."""
LEAST_MATCHED = 0.95


@stored("sieve", squared_radii="reaches", probabilities="chances")
class RejectionSampler:
    centres: Tensor
    squared_radii: Tensor
    """(cells,): the squared distance of each cell's furthest real point."""
    probabilities: Tensor
    """(cells, 2): the probability that a draw is kept, within that distance and beyond it."""

    def keeps(self, points: Tensor, random: np.random.Generator) -> Tensor:
        distances, cells = _placed(points, self.centres)
        probabilities = self.probabilities[cells, (distances > self.squared_radii[cells]).long()]
        return (
            torch.from_numpy(random.random(len(points), np.float32)).to(probabilities)
            < probabilities
        )


def fit_rejection_sampler(generated: Tensor, real: Tensor) -> RejectionSampler | None:
    """Return None where the real points are too few to count, or lie on spikes that draws miss."""
    n_cells = min(len(real) // ROWS_A_CELL, MOST_CELLS)
    if n_cells < 2:
        return None
    members = find_cells(generated[:PLACING_POINTS], n_cells, 1)
    centres = torch.stack([generated[cell].mean(0) for cell in members])
    distances, cells = _placed(real, centres)
    squared_radii = real.new_zeros(len(centres)).scatter_reduce_(0, cells, distances, "amax")
    counts = cells.bincount(minlength=len(centres))
    # Fresh rows would lie beyond the furthest of a cell's rows about once.
    wanted = torch.stack([counts, torch.ones_like(counts)], dim=1) / len(real)
    distances, cells = _placed(generated, centres)
    zones = 2 * cells + (distances > squared_radii[cells])
    given = (zones.bincount(minlength=wanted.numel()).view(-1, 2) + 1) / len(generated)
    gains = (wanted / given).clamp_max(MOST_GAIN)
    gains[:, 1] = gains[:, 1].clamp_max(1)
    if float((gains * given).sum()) < LEAST_MATCHED:
        return None
    return RejectionSampler(centres, squared_radii, gains / gains.max())


def _placed(points: Tensor, centres: Tensor) -> tuple[Tensor, Tensor]:
    """Return each point's squared distance from its nearest centre, and which that is."""
    cells = in_batches(lambda batch: squared_distances(batch, centres).argmin(1), points)
    return (points - centres[cells]).square().sum(1), cells
