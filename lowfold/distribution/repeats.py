"""Finds one person's repeated rows by their measurements, where no column names the person.

Split between the learnt and the stopping rows, they would reward a generator for copying them.
"""

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats, Integers, spread_rows, squared_distances
from lowfold.selection.replicates.pairs import linked_groups
from lowfold.selection.replicates.views import FINE_VALUES

FEWEST_REPEATS, MOST_REPEATS = 4, 30
"""Fewer rows lie close together by chance, and more are a cluster of the population."""
GAP = 10
"""Every other row is so many times further away than the furthest repeat."""
FEWEST_COLUMNS, MOST_COLUMNS = 3, 200
MOST_ROWS = 100 * MOST_REPEATS
"""In a longer table, one person's rows are too small a share to draw a generator to them."""


def join_repeats(persons: Integers, numbers: Floats) -> Integers:
    """Take a few rows that agree in several measured columns, and lie far from the rest, for one.

    Shapes: (rows,), (rows, columns) -> (rows,).
    """
    if len(numbers) > MOST_ROWS:
        return persons
    columns = pd.DataFrame(numbers[:, spread_rows(numbers.shape[1], MOST_COLUMNS).numpy()])
    columns = columns.where(np.isfinite(columns))
    measured = columns.loc[:, columns.nunique() >= FINE_VALUES]
    # A row of zeros, of one code or of empty cells is nobody's own.
    rows = np.flatnonzero(measured.nunique(axis=1) >= FEWEST_COLUMNS)
    if len(rows) <= MOST_REPEATS:
        return persons
    scaled = ((measured - measured.mean()) / measured.std()).fillna(0)
    points = torch.from_numpy(scaled.to_numpy()[rows])
    nearest = squared_distances(points, points).topk(MOST_REPEATS + 1, largest=False)
    # The floor keeps rounding from opening a gap among equal rows.
    distances = nearest.values.clamp_min(1e-10).sqrt().numpy()
    is_gap = distances[:, 1:] > GAP * distances[:, :-1]
    sizes = (is_gap * np.arange(1, MOST_REPEATS + 1)).max(1, keepdims=True)
    row, rank = np.nonzero((np.arange(MOST_REPEATS) < sizes) & (sizes >= FEWEST_REPEATS))
    return linked_groups(persons, rows[np.stack([row, nearest.indices.numpy()[row, rank]])])
