"""Finds one person's repeated rows by their measurements, where no column names the person.

Split between the learnt and the stopping rows, they would reward a generator for copying them.
"""

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.selection.replicates.neighbours import nearest
from lowfold.selection.replicates.pairs import linked_groups
from lowfold.selection.replicates.views import FINE_VALUES, View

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
    view = View(torch.tensor(scaled.to_numpy()), np.arange(scaled.shape[1]))
    distances, neighbours = nearest(view, rows, rows, MOST_REPEATS)
    # The floor keeps rounding from opening a gap among equal rows.
    is_gap = distances[:, 1:] > GAP * distances[:, :-1].clip(min=1e-5)
    n_siblings = (is_gap * np.arange(1, MOST_REPEATS)).max(1, keepdims=True)
    is_sibling = np.arange(MOST_REPEATS) < n_siblings
    row, rank = np.nonzero(is_sibling & (n_siblings + 1 >= FEWEST_REPEATS))
    return linked_groups(persons, np.stack([rows[row], neighbours[row, rank]]))
