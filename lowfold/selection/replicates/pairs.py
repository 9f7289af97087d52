"""How much two rows differ, and whether one kind of pair differs less than another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers

FEWEST_GROUPS = 8
"""With fewer, they are clusters or classes, and too few to hold any out."""
FEW_ROWS = 12
"""Groups up to this size may be visits. Larger ones are a store's rows, unless near copies."""
MOST_ROWS = 40
"""The largest group that is found without a column that names it."""
LEAST_SHARE = 0.04
"""Replicates in a smaller share of the rows move a metric by less than its own uncertainty."""


@dataclass(frozen=True)
class Contrast:
    """The mean gap between siblings against that between other pairs, column by column."""

    siblings: Floats
    others: Floats
    z: Floats
    """By how many standard errors the siblings' gap is the smaller."""

    def closer(self, ratio: float, z: float) -> Flags:
        return (self.siblings <= ratio * self.others) & (self.z >= z)


def contrast(siblings: Floats, others: Floats) -> Contrast:
    """Compare two gaps from each of the same rows. Shapes: (pairs, columns) twice."""
    known = ~np.isnan(siblings + others)
    siblings, others = np.where(known, siblings, 0), np.where(known, others, 0)
    count, gains = known.sum(0).clip(min=1), others - siblings
    # Not centred: as in a sign test, a few pairs cannot be significant however alike they are.
    z = gains.sum(0) / np.sqrt(np.square(gains).sum(0)).clip(min=1e-300)
    return Contrast(siblings.sum(0) / count, others.sum(0) / count, z)


@dataclass(frozen=True)
class Table:
    """The rows in which replicates are sought."""

    rows: Tensor
    sources: Integers
    """For each input, the position in `columns` of the column that it comes from."""
    columns: pd.Index
    truth: Floats
    classifies: bool
    settings: tuple[Integers, ...]
    """The levels of each column of dates, places or products, with -1 for an empty cell."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _ranks(self) -> Floats:
        return pd.DataFrame(self.truth).rank(pct=True).to_numpy()

    def inputs_without(self, names: list[str]) -> Integers:
        return np.flatnonzero(~self.columns.isin(names)[self.sources])

    def target_gaps(self, first: Integers, second: Integers) -> Floats:
        """Return whether the classes differ, or the squared gap in rank: (pairs, targets)."""
        if self.classifies:
            return np.asarray(self.truth[first] != self.truth[second], np.float64)
        return np.square(self._ranks[first] - self._ranks[second])

    def target_contrast(self, rows: Integers, siblings: Integers, others: Integers) -> Contrast:
        return contrast(self.target_gaps(rows, siblings), self.target_gaps(rows, others))

    def column_gaps(self, first: Integers, second: Integers, inputs: Integers) -> Floats:
        """Return the squared gap in each column that these inputs come from: (pairs, columns)."""
        cells = self.rows.numpy()
        gaps = np.square(cells[first][:, inputs] - cells[second][:, inputs], dtype=np.float64)
        order = np.argsort(self.sources[inputs], kind="stable")
        starts = np.unique(self.sources[inputs][order], return_index=True)[1]
        return gaps if len(starts) == len(inputs) else np.add.reduceat(gaps[:, order], starts, 1)

    def fill_their_class(self, rows: Integers, sizes: Integers) -> Flags:
        """Say for each row whether a group of its size would be most of its class."""
        if not self.classifies:
            return np.zeros(len(rows), dtype=np.bool_)
        classes = self.truth[:, 0].astype(np.int64)
        return sizes > 0.5 * np.bincount(classes)[classes[rows]]

    def share_a_setting(self, rows: Integers, siblings: Integers, sizes: Integers) -> bool:
        """Say whether groups of these sizes are merely the rows of one day, place or product."""
        return any(
            np.mean((levels[rows] == levels[siblings]) & (levels[rows] >= 0)) > 0.8
            and np.median(np.bincount(levels + 1)[levels[rows] + 1] / sizes) < 1.5
            for levels in self.settings
        )


def linked_groups(first: Integers, second: Integers, n_rows: int) -> Integers:
    """Number the sets of rows that these pairs join, directly or through other rows."""
    links = coo_array((np.ones(len(first), np.bool_), (first, second)), shape=(n_rows, n_rows))
    return np.asarray(connected_components(links, directed=False)[1], np.int64)
