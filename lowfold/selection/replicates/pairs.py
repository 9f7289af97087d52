"""How much two rows differ, and whether one kind of pair differs less than another."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.special import fdtrc
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.selection.replicates.columns import LevelColumn

MANY_GROUPS = 8
"""Fewer may well be clusters, classes or settings, and need more evidence."""
FEW_ROWS = 12
"""Groups up to this size may be visits. Larger ones are a store's rows, unless near copies."""
MOST_ROWS = 40
"""The largest group that is found without a column that names it."""
MOST_TARGETS = 8
LEAST_SHARE = 0.04
"""Replicates in a smaller share of the rows move a metric by less than its own uncertainty."""


@dataclass(frozen=True)
class Contrast:
    """The mean gap between siblings against that between other pairs, column by column."""

    siblings: Floats
    others: Floats
    z: Floats
    """The sign test's statistic: high where the siblings' gap is mostly the smaller."""

    def closer(self, ratio: float, z: float) -> Flags:
        return (self.siblings <= ratio * self.others) & (self.z >= z)


def contrast(siblings: Floats, others: Floats) -> Contrast:
    """Compare two gaps from each of the same rows. Shapes: (pairs, columns) twice."""
    known = ~np.isnan(siblings + others)
    siblings, others = np.where(known, siblings, 0), np.where(known, others, 0)
    count, signs = known.sum(0).clip(min=1), np.sign(others - siblings)
    z = signs.sum(0) / np.sqrt(np.abs(signs).sum(0).clip(min=1))
    return Contrast(siblings.sum(0) / count, others.sum(0) / count, z)


@dataclass(frozen=True)
class Table:
    """The rows in which replicates are sought."""

    rows: Tensor
    sources: Integers
    """For each input, the position in `columns` of the column that it comes from."""
    columns: pd.Index
    units: Tensor
    """What each column of numbers was divided by. They are the first inputs."""
    truth: Floats
    classifies: bool
    settings: tuple[LevelColumn, ...]
    """The columns of dates, places, products and whole quantities."""

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def _ranks(self) -> Floats:
        return pd.DataFrame(self.truth).rank(pct=True).to_numpy()

    def inputs_without(self, names: list[str]) -> Integers:
        return np.flatnonzero(~self.columns.isin(names)[self.sources])

    def strangers(self, count: int) -> Integers:
        return np.random.default_rng(count).integers(len(self), size=count)

    def target_gaps(self, first: Integers, second: Integers) -> Floats:
        """Return whether the classes differ, or the squared gap in rank: (pairs, targets)."""
        if self.classifies:
            return np.asarray(self.truth[first] != self.truth[second], np.float64)
        return np.square(self._ranks[first] - self._ranks[second])

    def worst_gaps(self, first: Integers, second: Integers) -> Floats:
        return np.asarray(np.nan_to_num(self.target_gaps(first, second)).max(1))

    def target_contrast(self, rows: Integers, siblings: Integers, others: Integers) -> Contrast:
        return contrast(self.target_gaps(rows, siblings), self.target_gaps(rows, others))

    def shared_target(self, rows: Integers, groups: Integers, chance: float) -> float:
        """Return the most of a target's variance that lies between the groups.

        It is zero unless an F test puts it beyond this chance.
        """
        if self.classifies:
            classes = self.truth[rows, 0]
            common = pd.Series(classes).value_counts().index[:MOST_TARGETS].to_numpy()
            targets = pd.DataFrame(classes[:, None] == common, dtype=float)
        else:
            targets = pd.DataFrame(self._ranks[rows, :MOST_TARGETS])
        grouped = targets.groupby(groups)
        counts, n_groups = targets.count(), (grouped.count() > 0).sum()
        within = ((targets - grouped.transform("mean")) ** 2).sum()
        between = targets.var(ddof=0) * counts - within
        noise = within / (counts - n_groups) + 1e-12
        unlikely = fdtrc(n_groups - 1, counts - n_groups, between / (n_groups - 1) / noise) < chance
        shares = (1 - noise / targets.var()).where(unlikely, 0.0)
        return float(shares.mean() if self.classifies else shares.max())

    def column_gaps(self, first: Integers, second: Integers, inputs: Integers) -> Floats:
        """Return the squared gap in each column that these inputs come from: (pairs, columns)."""
        cells = self.rows.numpy()
        gaps = np.square(cells[np.ix_(first, inputs)] - cells[np.ix_(second, inputs)], dtype=float)
        order = np.argsort(self.sources[inputs], kind="stable")
        starts = np.unique(self.sources[inputs][order], return_index=True)[1]
        return gaps if len(starts) == len(inputs) else np.add.reduceat(gaps[:, order], starts, 1)

    def column_contrast(
        self, rows: Integers, siblings: Integers, others: Integers, inputs: Integers
    ) -> Contrast:
        return contrast(*(self.column_gaps(rows, pair, inputs) for pair in (siblings, others)))

    def are_copies(self, rows: Integers, siblings: Integers, inputs: Integers) -> bool:
        """Say whether siblings agree in nearly every column, as a store's rows do not."""
        strangers = self.strangers(len(rows))
        gaps = self.column_contrast(rows, siblings, strangers, inputs)
        steady = gaps.closer(0.3, 0.0)[gaps.others > 0]
        return bool(steady.sum() > 0.85 * len(steady))

    def class_shares(self, rows: Integers, sizes: Integers | Floats) -> Floats:
        """Return the share of each row's class that a group of its size is, or zero for numbers."""
        if not self.classifies:
            return np.zeros(len(rows))
        classes = pd.factorize(self.truth[:, 0])[0]  # One that the model lacks is negative.
        return np.asarray(sizes / np.bincount(classes)[classes[rows]])

    def share_a_setting(
        self,
        rows: Integers,
        siblings: Integers,
        sizes: Integers | Floats,
        besides: str | None = None,
    ) -> bool:
        """Say whether groups of these sizes are merely the rows of one day, place or product."""
        return any(
            np.mean(levels[rows] == levels[siblings]) > 0.8
            and np.median(np.bincount(levels)[levels[rows]] / sizes) < 1.5
            for levels in (column.levels for column in self.settings if column.name != besides)
        )


def linked_groups(groups: Integers, pairs: Integers) -> Integers:
    """Merge the groups that pairs of rows join. Shapes: (rows,), (2, pairs) -> (rows,)."""
    ends = groups[pairs]
    links = coo_array((np.ones(ends.shape[1], np.bool_), tuple(ends)), shape=(len(groups),) * 2)
    return np.asarray(connected_components(links, directed=False)[1][groups], np.int64)
