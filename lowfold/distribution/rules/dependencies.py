"""Finds the columns that a category or a code determines: functional dependencies."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from lowfold.arrays import Integers
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import FEW_VALUES, UNSHARED_CODES, looks_like_codes
from lowfold.distribution.rules.protocol import Column
from lowfold.distribution.rules.survey import Survey, Tally, is_convincing

MOST_PAIRS = 2**22
"""Keys times columns that are screened. Categories come first."""
SCREENS = (8, 32, 128, 512, 4096)
"""Pairs of rows with equal keys that are compared, in rounds among the columns still standing."""
WITNESSES = 4
UNSHARED_KEYS = 0.05
"""The share of groups with a value of their own, up to which a plain number may be a key."""

Dependency = tuple[str, str]
"""A key, and a column that it determines."""


def find_dependencies(survey: Survey, names: Sequence[str]) -> list[Dependency]:
    """Return each pair of a key and a column that it determines beyond chance."""
    texts = [j for j, name in enumerate(names) if survey.types[name] == "category"]
    numbers = [j for j, name in enumerate(names) if _may_be_key(survey, name)]
    keys = [*texts, *numbers][: MOST_PAIRS // max(len(names), 1)]
    if not keys or len(names) < 2:
        return []
    screen = Screen(survey, [survey.cells[name][survey.sample] for name in names])
    return [
        (names[key], names[j])
        for key in keys
        for j in screen.determined(key)
        if is_convincing(
            surprise(survey, names[key], survey.tally(names[j])), len(keys) * len(names)
        )
    ]


def _may_be_key(survey: Survey, name: str) -> bool:
    if survey.types[name] in ("category", "datetime"):
        return False
    cells = survey.cells[name][survey.sample[: 4 * FEW_VALUES]]
    is_few = len(pd.unique(cells)) <= min(FEW_VALUES, len(cells) / 2)
    return bool(survey.steps(name)) if is_few else not (cells % 1 > 0).any()


class Screen:
    """The sample as small numbers, in which most pairs of columns are ruled out cheaply."""

    def __init__(self, survey: Survey, sampled: Sequence[Column]) -> None:
        self.groups = survey.groups[survey.sample]
        self.cells = np.empty((len(survey.sample), len(sampled)), np.int16)
        self.n_usual = np.empty(len(sampled), np.int64)
        self.witnesses = np.empty((WITNESSES, len(sampled)), np.int64)
        for j, cells in enumerate(sampled):
            codes = np.where(is_empty(cells), -1, pd.factorize(cells)[0])
            counts = np.bincount(codes + 1, minlength=2)[1:]
            # An empty cell is -1, and the commonest value 0.
            self.cells[:, j] = codes = np.where(
                codes < 0, -1, (codes - counts.argmax()) % len(counts)
            )
            unusual = np.flatnonzero(codes > 0)
            self.n_usual[j] = counts.max() * bool(len(unusual))
            self.witnesses[:, j] = np.resize(unusual[:WITNESSES], WITNESSES)

    def determined(self, key: int) -> list[int]:
        """Return the columns that are equal wherever the key is, in some pairs of rows."""
        keys = self.cells[:, key].copy()
        order = np.argsort(keys, kind="stable")
        first, second = order[:-1], order[1:]
        is_pair = (keys[first] == keys[second]) & (self.groups[first] != self.groups[second])
        pairs = np.flatnonzero(is_pair & (keys[first] >= 0))
        pairs = pairs[np.argsort(first[pairs])]
        # Sparse columns agree in most pairs. But if a row has both columns' usual values, the
        # key's usual value can go with no other.
        overlaps = self.n_usual + self.n_usual[key] > len(keys)
        is_open = ~(overlaps & (keys[self.witnesses] == 0).any(0)) & bool(len(pairs))
        is_open[key] = False
        standing = np.flatnonzero(is_open)
        for start, stop in zip((0, *SCREENS), SCREENS, strict=False):
            if not len(standing):
                break
            left, right = (
                self._part(rows[pairs[start:stop]], standing) for rows in (first, second)
            )
            standing = standing[~((left != right) & ((left | right) >= 0)).any(0)]
        return [int(j) for j in standing]

    def _part(self, rows: Integers, columns: Integers) -> NDArray[np.int16]:
        if 16 * len(columns) < self.cells.shape[1]:
            return self.cells[np.ix_(rows, columns)]
        return self.cells[rows].take(columns, 1)


def value_table(key: Tally, column: Tally) -> Integers:
    """Return a value's position for each key, or -1."""
    both = (key.of_row >= 0) & (column.of_row >= 0)
    table = np.full(len(key.values), -1)
    table[key.of_row[both]] = column.of_row[both]
    return table


def surprise(survey: Survey, name: str, column: Tally) -> float:
    """Return how unlikely it is that each key's groups all drew one value, or 0 if they did not."""
    key = survey.tally(name)
    both = (key.of_row >= 0) & (column.of_row >= 0)
    table = value_table(key, column)
    if (table[key.of_row] != column.of_row)[both].any():
        return 0.0
    is_coded = survey.types[name] == "category" or looks_like_codes(survey, name)
    if key.unshared_mass > (UNSHARED_CODES if is_coded else UNSHARED_KEYS):
        return 0.0
    counted = np.flatnonzero(both & survey.independent(key.of_row, both))
    sizes = np.bincount(key.of_row[counted], minlength=1)
    counts = np.bincount(column.of_row[counted], minlength=1)
    # Values are dealt without replacement: the chance is that of a shuffled column.
    log_ways = special.gammaln(counts + 1).sum() - special.gammaln(len(counted) + 1)
    shares = np.log(counts[counts > 0] / max(len(counted), 1))
    sizes, n_keys = np.unique(sizes[sizes > 1], return_counts=True)
    drawn = sum(n * special.logsumexp(size * shares) for size, n in zip(sizes, n_keys, strict=True))
    return float(-max(drawn, log_ways))
