"""Which rows a generator learns from, is stopped by, and is measured on."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches, squared_distances
from lowfold.errors import InvalidInput
from lowfold.geometry.cells import find_cells

TESTED, VALIDATED = (0.12, 10, 2000), (0.08, 8, 1000)
"""Each part's share of the rows, and its fewest and most."""
UNITS_A_CELL, MOST_CELLS, PLACING_UNITS = 50, 64, 3200


def split_rows(
    rows: Tensor, units: Integers, random: np.random.Generator
) -> tuple[Integers, Integers, Integers]:
    """Take whole units for the test and the validation rows. The rest learn."""
    turn = _turns(rows, units, random)[units]
    sizes = np.bincount(turn).cumsum()
    tested, validated = (
        min(max(share * len(units), few), most) for share, few, most in (TESTED, VALIDATED)
    )
    first = np.searchsorted(sizes, tested)
    second = np.searchsorted(sizes, sizes[first] + validated)
    if (turn > second).sum() < len(units) / 4:
        raise InvalidInput(
            "too_few_groups",
            "Holding out whole groups, or all copies of a row, leaves too few rows to learn from.",
        )
    parts = (turn > second, (turn > first) & (turn <= second), turn <= first)
    learn, validation, test = (random.permutation(np.flatnonzero(part)) for part in parts)
    return learn, validation, test


def _turns(rows: Tensor, units: Integers, random: np.random.Generator) -> Integers:
    """Order the units at random, but so that every region gives up its own share of any first few.

    Otherwise the generator would learn the chance in the split as well as that in the table.
    """
    first_rows = torch.from_numpy(np.unique(units, return_index=True)[1])
    shuffled = random.permutation(len(first_rows))
    some = rows[first_rows[shuffled[:PLACING_UNITS]]]
    n_cells = min(len(some) // UNITS_A_CELL + 1, MOST_CELLS)
    centres = torch.stack([some[own].mean(0) for own in find_cells(some, n_cells, 1)])
    cells = in_batches(lambda own: squared_distances(rows[own], centres).argmin(1), first_rows)
    by_cell = pd.Series(cells.numpy()[shuffled]).pipe(lambda own: own.groupby(own))
    offsets = random.random(len(centres))[cells.numpy()[shuffled]]
    places = (by_cell.cumcount() + offsets) / by_cell.transform("size")
    return np.argsort(shuffled[np.argsort(places.to_numpy())])
