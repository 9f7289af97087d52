"""Which rows a generator learns from, is stopped by, and is measured on."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers, in_batches, squared_distances
from lowfold.errors import InvalidInput
from lowfold.geometry.cells import find_cells
from lowfold.selection.splits import find_groups

TESTED, VALIDATED = (0.12, 10, 2000), (0.08, 8, 1000)
"""Each part's share of the rows, and its fewest and most."""
GROUPS_A_CELL, MOST_CELLS, PLACING_GROUPS = 50, 64, 3200
COMMON_SHARE, COMMON_ROWS = 0.01, 10
LONGEST_CHAIN = 0.2
"""Equal rows do not join persons where that would put more of the table into one group."""


def join_copies(persons: Integers, hashes: Integers) -> Integers:
    """Take persons who have an equal row for one, unless that row is a spike."""
    copies = pd.factorize(hashes)[0]
    is_common = are_common(np.bincount(copies), len(copies))[copies]
    joined = find_groups(persons, pd.Series(copies).mask(is_common), len(persons))
    most = max(LONGEST_CHAIN * len(persons), 2 * np.bincount(persons).max())
    return persons if np.bincount(joined).max() > most else joined


def are_common(counts: Integers, n_rows: int) -> Flags:
    """Say whether rows with so many copies are spikes, such as all zeros, and nobody's own."""
    return counts >= max(COMMON_SHARE * n_rows, COMMON_ROWS)


def split_rows(
    rows: Tensor, groups: Integers, random: np.random.Generator
) -> tuple[Integers, Integers, Integers]:
    """Take whole groups for the test and the validation rows. The rest learn."""
    turn = _turns(rows, groups, random)[groups]
    sizes = np.bincount(turn).cumsum()
    tested, validated = (
        min(max(share * len(groups), few), most) for share, few, most in (TESTED, VALIDATED)
    )
    first = np.searchsorted(sizes, tested)
    second = np.searchsorted(sizes, sizes[first] + validated)
    if (turn > second).sum() < len(groups) / 4:
        raise InvalidInput(
            "too_few_groups",
            f"The rows form {len(sizes):,} persons, groups or sets of copies, and holding some out "
            "whole leaves too few rows to learn from. Add rows of others.",
        )
    parts = (turn > second, (turn > first) & (turn <= second), turn <= first)
    learn, validation, test = (random.permutation(np.flatnonzero(part)) for part in parts)
    return learn, validation, test


def _turns(rows: Tensor, groups: Integers, random: np.random.Generator) -> Integers:
    """Order the groups at random, but so that every region gives up its own share of any first few.

    Otherwise the generator would learn the chance in the split as well as that in the table.
    """
    first_rows = torch.from_numpy(np.unique(groups, return_index=True)[1])
    shuffled = random.permutation(len(first_rows))
    some = rows[first_rows[shuffled[:PLACING_GROUPS]]]
    n_cells = min(len(some) // GROUPS_A_CELL + 1, MOST_CELLS)
    centres = torch.stack([some[members].mean(0) for members in find_cells(some, n_cells, 1)])
    cells = in_batches(lambda batch: squared_distances(rows[batch], centres).argmin(1), first_rows)
    by_cell = pd.Series(cells.numpy()[shuffled]).pipe(lambda labels: labels.groupby(labels))
    offsets = random.random(len(centres))[cells.numpy()[shuffled]]
    places = (by_cell.cumcount() + offsets) / by_cell.transform("size")
    return np.argsort(shuffled[np.argsort(places.to_numpy())])
