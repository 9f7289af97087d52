"""Joins every row to its near copies, once a survey has shown that there are some."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.selection.replicates.neighbours import NEIGHBOURS, cells, count_siblings, nearest
from lowfold.selection.replicates.pairs import MOST_ROWS, Table, linked_groups
from lowfold.selection.replicates.views import View

ONE_CELL_ROWS = 4096
CELL_ROWS = 512
TREES = 4
"""A large table is linked cell by cell, and cut up afresh so many times to rejoin parted rows."""


@dataclass(frozen=True)
class Linkage:
    """Rows are linked across no gap, or where they are near and their targets agree."""

    view: View
    radius: float
    tolerance: float
    """The most that the targets of rows linked by `radius` may differ."""
    most_siblings: int


def link(table: Table, linkage: Linkage, among: Integers) -> Integers:
    """Number the groups of the rows in `among`. Other rows are alone."""
    random = np.random.default_rng(0)
    trees, most = (1, len(among)) if len(among) <= ONE_CELL_ROWS else (TREES, CELL_ROWS)
    by_gap = by_either = np.arange(len(table))
    for _ in range(trees):
        links = [_links(table, linkage, cell) for cell in cells(linkage.view, among, most, random)]
        sure, near = (np.hstack(kind) for kind in zip(*links, strict=True))
        by_gap = linked_groups(by_gap, sure)
        by_either = linked_groups(by_either, np.hstack([sure, near]))
    # In a dense region links chain on and on. There, keep to the surer kind, or to none.
    limit = min(max(MOST_ROWS, 4 * linkage.most_siblings), len(table) // 4)
    groups = np.arange(len(table))
    for offset, linked in enumerate((by_gap, by_either), 1):
        small = np.bincount(linked)[linked] <= limit
        groups = np.where(small, linked + offset * len(table), groups)
    return pd.factorize(groups)[0]


def _links(table: Table, linkage: Linkage, cell: Integers) -> tuple[Integers, Integers]:
    """Return the pairs that a gap sets apart, and those within the radius: (2, pairs) twice."""
    most = min(3 * linkage.most_siblings + 14, NEIGHBOURS, 2 * len(cell) // 3)
    distances, neighbours = nearest(linkage.view, cell, cell, most)
    ranks = np.arange(most)
    apart = (ranks < count_siblings(distances)[:, None]) & (distances <= 3 * linkage.radius)
    within = (ranks < linkage.most_siblings) & (distances <= linkage.radius)
    sure, near = (
        _mutual(np.stack([cell[marks.nonzero()[0]], neighbours[marks]]))
        for marks in (apart, within)
    )
    return sure, near[:, table.worst_gaps(near[0], near[1]) <= linkage.tolerance]


def _mutual(pairs: Integers) -> Integers:
    """Keep the pairs that were found from both ends. Shapes: (2, pairs) -> (2, fewer)."""
    return pairs[:, pd.Index((pairs.min(0) << 32) + pairs.max(0)).duplicated()]
