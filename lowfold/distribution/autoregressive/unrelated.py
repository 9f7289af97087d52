"""Keeps a person's fixed attributes from being learnt from others that they only meet by chance.

A person's many rows look like much evidence, so a network learns who in an area is ill. That is
no use for a stranger there, and gives the person away.
"""

from collections.abc import Collection, Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Floats, Integers
from lowfold.distribution.autoregressive.variables import Variable

CHANCE = 0.003
"""Of taking unrelated attributes for related, in each test. Less would lose more faint ties."""
N_BINS = 5
MOST_FIXED, MOST_PERSONS = 40, 5000
"""Every pair is tested, so further attributes are not. With more persons, no one's cell counts."""


def unrelated_variables(
    variables: Sequence[Variable], fixed: Collection[str], persons: Integers
) -> list[list[int]]:
    """Return for each variable the earlier ones that it must not read."""
    unread: list[list[int]] = [[] for _ in variables]
    rows = np.unique(persons, return_index=True)[1]
    tested = [i for i, variable in enumerate(variables) if variable.name in fixed][:MOST_FIXED]
    forms = {i: _forms(variables[i], rows) for i in tested if len(rows) <= MOST_PERSONS}
    for earlier, later in combinations(forms, 2):
        (ranks, levels), (other_ranks, other_levels) = forms[earlier], forms[later]
        is_related = _rise_together(ranks, other_ranks) or any(
            _go_together(first, second) for first in levels for second in other_levels
        )
        if not is_related and variables[earlier].name != variables[later].name:
            unread[later].append(earlier)
    return unread


def _forms(variable: Variable, rows: Integers) -> tuple[Floats, list[Integers]]:
    """Return the persons' ranks, and their levels. A number may be a code, so it has two sorts."""
    cells = pd.Series(variable.cells[rows])
    ranks = np.asarray(cells.rank(pct=True).fillna(0.5), np.float64)
    bins = np.where(cells.isna(), 0, np.ceil(ranks * N_BINS)).astype(np.int64)
    values = pd.factorize(cells, use_na_sentinel=False)[0]
    return ranks, [values] if variable.is_discrete else [values, bins]


def _rise_together(first: Floats, second: Floats) -> bool:
    first, second = first - first.mean(), second - second.mean()
    bar = stats.chi2.isf(CHANCE, 1) * (first @ first) * (second @ second)
    return bool(len(first) * (first @ second) ** 2 > bar)


def _go_together(first: Integers, second: Integers) -> bool:
    """Pearson's test, summed over the pairs of levels that occur."""
    of_first, of_second = np.bincount(first), np.bincount(second)
    pairs = pd.factorize(first * len(of_second) + second)[0]
    ratios = np.bincount(pairs)[pairs] / (of_first[first] * of_second[second])
    statistic = len(first) * (ratios.sum() - 1)
    freedom = (np.count_nonzero(of_first) - 1) * (np.count_nonzero(of_second) - 1)
    return bool(freedom and stats.chi2.sf(statistic * (1 - 1 / len(first)), freedom) < CHANCE)
