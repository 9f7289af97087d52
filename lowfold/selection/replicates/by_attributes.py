"""Subjects that no id names: several unrelated measurements that only ever change together."""

from itertools import combinations

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.preprocessing.column_names import Meaning
from lowfold.selection.replicates.columns import LevelColumn
from lowfold.selection.replicates.pairs import Table
from lowfold.selection.replicates.views import FINE_VALUES, View
from lowfold.selection.splits import FEWEST_GROUPS

JUDGED_ROWS = 2000
MOST_COLUMNS = 32
FEWEST_ATTRIBUTES = 3
"""Two may be a place's coordinates."""
MOST_VISITS = 300
"""Larger groups are places or periods."""
FEWEST_STEPS = 10
"""Values on a coarser grid were set, not measured."""


def same_attributes(table: Table, columns: list[LevelColumn]) -> tuple[list[str], Integers] | None:
    """Return the columns that are fixed for each subject, and the subjects."""
    rows = spread_rows(len(table), JUDGED_ROWS).numpy()
    columns = [column for column in columns if not column.often_empty][:MOST_COLUMNS]
    cells = pd.DataFrame({column.name: column.cells.array[rows] for column in columns})
    levels = cells.apply(lambda values: pd.factorize(values, use_na_sentinel=False)[0])
    measured = [c.name for c in columns if c.is_quantity and _is_measured(cells[c.name])]
    for name in measured if len(columns) >= FEWEST_ATTRIBUTES else ():
        # Two subjects may be of one age. A second attribute tells them apart.
        agreement = _agreement(levels, levels[name].to_numpy())[measured].drop(name)
        if not (agreement > 0.4).any():
            continue
        agreement = _agreement(levels, _combined(levels[[name, agreement.idxmax()]]))
        fixed = [column for column in columns if agreement[column.name] > 0.95]
        names = [column.name for column in fixed]
        if len(fixed) < FEWEST_ATTRIBUTES:
            continue
        groups = _combined(levels[names])
        attributes = cells[[name for name in names if name in measured]].astype(float)
        if _are_unrelated(attributes, groups) and _are_subjects(table, rows, groups, fixed):
            return names, _combined(pd.DataFrame({c.name: c.cells.array for c in fixed}))
    return None


def _combined(cells: pd.DataFrame) -> Integers:
    grouped = cells.groupby(list(cells.columns), dropna=False, sort=False, observed=True)
    return np.asarray(grouped.ngroup(), np.int64)


def _is_measured(cells: pd.Series) -> bool:
    values = np.unique(cells.dropna().to_numpy(np.float64))
    if len(values) < FEWEST_GROUPS or np.abs(values).max() > 1e12:
        return False
    steps = np.diff((1e6 * values).round().astype(np.int64))
    return bool(steps.sum() >= FEWEST_STEPS * max(np.gcd.reduce(steps), 1))


def _agreement(levels: pd.DataFrame, groups: Integers) -> pd.Series:
    """Return Cohen's kappa for each column, between rows of one group."""
    shuffled = np.random.default_rng(0).permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    ordered, are_siblings = levels.to_numpy()[order], np.diff(groups[order]) == 0
    if are_siblings.mean() < 0.4:
        return pd.Series(0.0, levels.columns)
    seen = (ordered[1:] == ordered[:-1])[are_siblings].mean(0)
    chance = np.array([np.square(np.bincount(column) / len(column)).sum() for column in ordered.T])
    return pd.Series((seen - chance) / (1 - chance).clip(min=0.05), levels.columns)


def _are_unrelated(attributes: pd.DataFrame, groups: Integers) -> bool:
    """Say whether two have many values, and are neither one in two units nor a sine and cosine."""
    subjects = attributes.groupby(groups).first().dropna()
    fine = subjects.loc[:, subjects.nunique() >= min(len(subjects) / 2, FINE_VALUES)]
    return any(_are_free(fine[list(pair)].to_numpy()) for pair in combinations(fine.columns, 2))


def _are_free(pair: Floats) -> bool:
    steps = np.diff(pair[np.lexsort(pair.T), 0])
    radii = np.square(pair).sum(1)
    return bool((steps > 0).any() and (steps < 0).any() and np.abs(radii - 1).max() > 0.02)


def _are_subjects(table: Table, rows: Integers, groups: Integers, fixed: list[LevelColumn]) -> bool:
    """Tell subjects from stores that have an id, from classes, and from the points of a design."""
    _, firsts, sizes = np.unique(groups, return_index=True, return_counts=True)
    others = View(table.rows, table.inputs_without([column.name for column in fixed])).thinned()
    whole_sizes = np.asarray(sizes * len(table) / len(rows), np.float64)
    return bool(
        (sizes > 1).sum() >= FEWEST_GROUPS
        and np.median(whole_sizes) <= MOST_VISITS
        and (others.count_values(rows) >= min(FINE_VALUES, len(rows) / 2)).any()
        and not any(_is_id(column, rows[firsts]) for column in fixed)
        and not table.share_a_setting(rows, rows[firsts[groups]], whole_sizes[groups])
        and np.median(table.class_shares(rows, whole_sizes[groups])) <= 0.5
        and table.shared_target(rows, groups, 1e-3) > 0.1
    )


def _is_id(column: LevelColumn, subjects: Integers) -> bool:
    """Say whether a column has a label or a long whole number for each, and may name stores."""
    values = column.cells.iloc[subjects].dropna()
    if column.meaning is Meaning.SUBJECT or values.nunique() < 0.9 * len(subjects):
        return False
    return column.is_label or bool(
        column.is_quantity
        and (values % 1 == 0).all()
        and values.min() >= 1e4
        and (values % 10).any()
    )
