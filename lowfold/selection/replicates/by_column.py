"""Replicates that a column gives away: an id, a fixed attribute, or the target's own ties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Integers, spread_rows
from lowfold.preprocessing.column_names import Meaning
from lowfold.selection.replicates.columns import LevelColumn, read_levels
from lowfold.selection.replicates.pairs import (
    FEW_ROWS,
    LEAST_SHARE,
    MANY_GROUPS,
    MOST_ROWS,
    MOST_TARGETS,
    Table,
    contrast,
)
from lowfold.selection.replicates.views import FINE_VALUES, View
from lowfold.selection.splits import FEWEST_GROUPS

MOST_PAIRS = 1000
"""Pairs that a column is judged on, so that judging costs the same on any table."""


@dataclass(frozen=True)
class LevelPairs:
    """Rows that are not alone in their level, each with two rows to be compared with."""

    rows: Integers
    siblings: Integers
    adjacent: Integers
    """From the next level. A quantity changes little from one value to the next; a code does."""
    sizes: Integers
    n_levels: int
    share: float
    """The levels that have several rows, and the share of the rows that they hold."""


def tied_targets(table: Table, inputs: Integers, known: Integers) -> Integers | None:
    """Return the levels of a target whose equal values mark rows with like features.

    This finds scans too noisy to be each other's nearest neighbours.
    """
    for values in () if table.classifies else table.truth.T[:MOST_TARGETS]:
        groups = read_levels(pd.Series(values))[0]
        pairs = level_pairs(groups, known)
        if pairs is None or np.median(pairs.sizes) > MOST_ROWS:
            continue
        # On a grid, equal targets come from the same point, and fresh rows repeat that point.
        view = View(table.rows, inputs).thinned()
        many = view.count_values(pairs.rows) >= min(pairs.n_levels / 3, 50)
        spread = view.count_values(pairs.rows, step=0.1) > min(pairs.n_levels / 2, FINE_VALUES - 1)
        fine = view.kept[many & spread]
        if len(fine) > 1 and _are_alike(table, pairs, fine) and not _are_settings(table, pairs):
            return without_large(groups, max(MOST_ROWS, 4 * int(np.median(pairs.sizes))))
    return None


def level_pairs(groups: Integers, known: Integers | None) -> LevelPairs | None:
    """Draw pairs from different `known` groups, unless too few levels have several rows."""
    sizes = np.bincount(groups)
    repeated = (sizes > 1) & (sizes <= len(groups) / 4)
    if repeated.sum() < MANY_GROUPS or sizes[repeated].sum() < LEAST_SHARE * len(groups):
        return None
    random = np.random.default_rng(0)
    shuffled = random.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    levels = groups[order]
    at = np.flatnonzero((levels[:-1] == levels[1:]) & repeated[levels[1:]])
    if known is not None:
        at = at[known[order[at]] != known[order[at + 1]]]
    if len(at) < MANY_GROUPS:
        return None
    at = at[spread_rows(len(at), MOST_PAIRS).numpy()]
    level = levels[at]
    following = np.where(level + 1 < len(sizes), level + 1, level - 1)
    adjacent = (sizes.cumsum() - sizes)[following] + random.integers(sizes[following])
    return LevelPairs(
        order[at],
        order[at + 1],
        order[adjacent],
        sizes[level],
        int(repeated.sum()),
        float(sizes[repeated].sum() / len(groups)),
    )


def is_key(table: Table, column: LevelColumn, known: Integers) -> bool:
    """Say whether a column's levels are groups, as patients are and stores are not.

    The less its name says, the more its rows must show.
    """
    if column.meaning is Meaning.SUBJECT and _names_few_subjects(table, column):
        return True
    # Exact copies tie in every quantity. An id is worth finding even so, to be left out.
    apart = known if column.is_quantity else None
    if column.is_time or (pairs := level_pairs(column.levels, apart)) is None:
        return False
    meaning, is_quantity, size = column.meaning, column.is_quantity, np.median(pairs.sizes)
    if is_quantity and (size > MOST_ROWS or pairs.share < 0.8):
        return False
    strangers = table.strangers(len(pairs.rows))
    target = table.target_contrast(pairs.rows, pairs.siblings, strangers)
    if not target.closer(0.92, 2.0 if meaning is Meaning.SUBJECT else 3.0).any():
        return False
    if np.median(table.class_shares(pairs.rows, pairs.sizes)) > 0.5:
        return False
    if meaning is Meaning.SUBJECT and size <= MOST_ROWS:
        return True
    inputs = View(table.rows, table.inputs_without([column.name])).thinned().kept
    fixed = _fixed_columns(table, pairs, pairs.adjacent if is_quantity else strangers, inputs)
    same_target = target.closer(0.02, 3.0).any()
    if meaning is Meaning.SUBJECT:
        return bool(fixed.any() or same_target)
    if same_target and fixed.sum() > max(0.85 * len(fixed), 3):
        return bool(size <= FEW_ROWS or pairs.n_levels >= 2 * MANY_GROUPS)
    if size > FEW_ROWS or meaning is Meaning.SETTING:
        return False
    if meaning is Meaning.IDENTIFIER:
        return True
    if _are_settings(table, pairs, column.name):
        return False
    if is_quantity:
        target = table.target_contrast(pairs.rows, pairs.siblings, pairs.adjacent)
        return bool(fixed.sum() >= 2 and target.closer(0.8, 3.0).any())
    return bool(fixed.any() or (same_target and not _spells_a_quantity(table, column, pairs)))


def _names_few_subjects(table: Table, column: LevelColumn) -> bool:
    """Judge on all the rows, where pairs are too few. "maths" and "urine" name no subjects."""
    sizes, rows = np.bincount(column.levels), np.arange(len(table))
    if len(sizes) > 3 * MANY_GROUPS or (sizes > 1).sum() < FEWEST_GROUPS:
        return False
    words = pd.Series(column.cells.dropna().unique()).astype(str).str.fullmatch(r"\D{3,}")
    return bool(
        np.median(sizes) <= MOST_ROWS
        and not words.all()
        and np.median(table.class_shares(rows, sizes[column.levels])) <= 0.5
        and table.shared_target(rows, column.levels, 0.05) > 0
    )


def _spells_a_quantity(table: Table, column: LevelColumn, pairs: LevelPairs) -> bool:
    """Say whether the next text in order tells the target as well, as with "14.30" and "14.31"."""
    texts = column.cells.astype(str).to_numpy(str)
    if not np.char.isdigit(texts[pairs.rows].astype("U1")).all():
        return False
    if table.classifies and pairs.share > 0.95:
        return False  # Samples are often numbered class by class.
    order = np.argsort(texts)
    following = np.searchsorted(texts[order], texts[pairs.rows], "right").clip(max=len(order) - 1)
    target = table.target_contrast(pairs.rows, pairs.siblings, order[following])
    return not target.closer(0.5, 3.0).any()


def _fixed_columns(table: Table, pairs: LevelPairs, others: Integers, inputs: Integers) -> Flags:
    """Say of each column whether about half of its variance, or more, lies between the levels."""
    gaps = table.column_contrast(pairs.rows, pairs.siblings, others, inputs)
    total = table.column_gaps(pairs.rows, table.strangers(len(others)), inputs).mean(0)
    return np.asarray(gaps.closer(0.5, 3.0) & (gaps.others - gaps.siblings > 0.4 * total))


def _are_alike(table: Table, pairs: LevelPairs, inputs: Integers) -> bool:
    """Say whether rows of one level are far more alike than rows of adjacent levels."""
    siblings, adjacent, strangers = (
        table.column_gaps(pairs.rows, others, inputs)
        for others in (pairs.siblings, pairs.adjacent, table.strangers(len(pairs.rows)))
    )
    overall = contrast(siblings.sum(1, keepdims=True), adjacent.sum(1, keepdims=True))
    gains = (adjacent - siblings).mean(0) > 0.15 * strangers.mean(0)
    return bool(overall.closer(0.85, 4.0).all() and gains.sum() >= max(2, len(gains) / 2))


def _are_settings(table: Table, pairs: LevelPairs, besides: str | None = None) -> bool:
    return table.share_a_setting(pairs.rows, pairs.siblings, pairs.sizes, besides)


def without_large(groups: Integers, most: int) -> Integers:
    alone = groups.max() + 1 + np.arange(len(groups))
    return pd.factorize(np.where(np.bincount(groups)[groups] > most, alone, groups))[0]
