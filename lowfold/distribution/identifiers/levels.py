"""A table's columns as levels, and which of them keep one value within another's."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers, spread_rows

JUDGED_PAIRS = 2000
FEWEST_PAIRS = 8
FIXED = 0.9
"""Cohen's kappa between a person's rows from which a column is fixed. Some people move house."""
OFTEN = 0.3


def sibling_pairs(levels: Integers) -> tuple[Integers, Integers]:
    """Return pairs of rows with the same level. A row whose level is negative has none.

    A level gives only a few pairs, so that a placeholder on many rows does not outvote the others.
    """
    shuffled = np.random.default_rng(0).permutation(len(levels))
    order = shuffled[np.argsort(levels[shuffled], kind="stable")]
    ordered = levels[order]
    ranks = np.arange(len(order)) - np.searchsorted(ordered, ordered)
    most = max(3, JUDGED_PAIRS // 10 // (levels.max() + 1 or 1))
    at = np.flatnonzero((ranks > 0) & (ranks <= most) & (ordered >= 0))
    at = at[spread_rows(len(at), JUDGED_PAIRS).numpy()]
    return order[at - 1], order[at]


@dataclass(frozen=True)
class LevelTable:
    frame: pd.DataFrame

    def levels(self, name: str) -> Integers:
        """Number a column's values, with -1 for an empty cell."""
        return pd.factorize(self.frame[name])[0]

    @cached_property
    def counts(self) -> pd.Series:
        """Each column's number of different cells."""
        return pd.Series([codes.max() + 1 for codes in self._codes], self.frame.columns)

    def fixed_within(self, levels: Integers) -> list[str]:
        """Return the columns that vary, but not between rows of one level."""
        return self.frame.columns[self._agreement(levels) >= FIXED].tolist()

    def likeliest_attribute(self, levels: Integers, besides: str) -> str | None:
        """Return the column with most values, of those that often agree within a level."""
        counts = self.counts[self._agreement(levels) >= OFTEN].drop(besides, errors="ignore")
        return str(counts.idxmax()) if len(counts) else None

    def _agreement(self, levels: Integers) -> Floats:
        """Return Cohen's kappa for each column, or zero where too few pairs could disagree."""
        rows, siblings = sibling_pairs(levels)
        seen = np.array([(codes[rows] == codes[siblings]).sum() for codes in self._codes])
        room = len(rows) * (1 - self._chance)
        return np.where(room >= FEWEST_PAIRS, 1 - (len(rows) - seen) / room.clip(min=1), 0.0)

    @cached_property
    def _codes(self) -> list[Integers]:
        return [pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in self.frame.items()]

    @cached_property
    def _chance(self) -> Floats:
        return np.array([np.square(np.bincount(c) / len(c)).sum() for c in self._codes])


def count_levels(levels: Integers) -> int:
    return len(np.unique(levels[levels >= 0]))


def holders(levels: Integers, persons: Integers) -> Integers:
    """Return how many persons have each level. Negative levels and persons do not count."""
    known = (levels >= 0) & (persons >= 0)
    pairs = pd.unique((levels[known] << 32) + persons[known])
    return np.bincount(pairs >> 32, minlength=levels.max() + 1)


def combined(cells: pd.DataFrame) -> Integers:
    """Number the different rows."""
    grouped = cells.groupby(list(cells.columns), dropna=False, sort=False, observed=True)
    return np.asarray(grouped.ngroup(), np.int64)
