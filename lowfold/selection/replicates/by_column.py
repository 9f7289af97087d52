"""Replicates that a column gives away: an id, a fixed attribute, or the target's own ties."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Integers, spread_rows
from lowfold.selection.replicates.names import Meaning, meaning_of
from lowfold.selection.replicates.pairs import (
    FEW_ROWS,
    FEWEST_GROUPS,
    LEAST_SHARE,
    MOST_ROWS,
    Table,
    contrast,
)
from lowfold.selection.replicates.views import View

MOST_PAIRS = 1000
"""Pairs that a column is judged on, so that judging costs the same on any table."""
EDGE_COLUMNS = 16
"""Unnamed number columns tried at each end of a table. No id sits amid a spectrum."""


@dataclass(frozen=True)
class Key:
    """A column whose levels are groups."""

    name: str
    groups: Integers
    is_id: bool
    """Whether it only names the group. A fixed attribute also describes it."""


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


def find_keys(frame: pd.DataFrame, table: Table, random: np.random.Generator) -> list[Key]:
    """Return the columns whose levels are groups, ids first and the finest of them first."""
    keys = []
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        meaning, is_number = meaning_of(str(name)), dtype.kind in "fiu"
        inner = EDGE_COLUMNS <= position < frame.shape[1] - EDGE_COLUMNS
        if dtype.kind in "Mmb":
            continue
        if is_number and inner and meaning is Meaning.UNKNOWN:
            continue
        cells = frame.iloc[:, position]
        groups = _levels(cells, ordered=is_number)
        if (pairs := level_pairs(groups, random)) is None:
            continue
        is_id = meaning is not Meaning.UNKNOWN or not is_number or _counts_up(cells)
        is_quantity = is_number and meaning is Meaning.UNKNOWN
        if _are_groups(table, pairs, str(name), is_quantity):
            keys.append(Key(str(name), groups, is_id))
    return sorted(keys, key=lambda key: (not key.is_id, -key.groups.max()))


def tied_targets(table: Table, inputs: Integers, random: np.random.Generator) -> Integers | None:
    """Return the levels of a target whose equal values mark rows with like features.

    This finds scans too noisy to be each other's nearest neighbours.
    """
    for values in () if table.classifies else table.truth.T[:EDGE_COLUMNS]:
        groups = _levels(pd.Series(values), ordered=True)
        pairs = level_pairs(groups, random)
        if pairs is None or np.median(pairs.sizes) > MOST_ROWS:
            continue
        # On a grid, equal targets come from the same point, and fresh rows repeat that point.
        view = View(table.rows, inputs).thinned()
        fine = view.kept[view.count_values(pairs.rows) >= min(pairs.n_levels / 3, 50)]
        if len(fine) > 1 and _are_alike(table, pairs, fine) and not _are_settings(table, pairs):
            return _without_large(groups, max(MOST_ROWS, 4 * int(np.median(pairs.sizes))))
    return None


def level_pairs(groups: Integers, random: np.random.Generator) -> LevelPairs | None:
    """Draw the pairs, unless too few levels have several rows."""
    sizes = np.bincount(groups)
    repeated = (sizes > 1) & (sizes <= len(groups) / 4)
    if repeated.sum() < FEWEST_GROUPS or sizes[repeated].sum() < LEAST_SHARE * len(groups):
        return None
    shuffled = random.permutation(len(groups))
    order = shuffled[np.argsort(groups[shuffled], kind="stable")]
    levels = groups[order]
    at = np.flatnonzero((levels[:-1] == levels[1:]) & repeated[levels[1:]])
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


def _are_groups(table: Table, pairs: LevelPairs, name: str, is_quantity: bool) -> bool:
    """Tell a patient from a store. The less the name says, the more the rows must show."""
    meaning, size = meaning_of(name), np.median(pairs.sizes)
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
    inputs = View(table.rows, table.inputs_without([name])).thinned().kept
    fixed = _fixed_columns(table, pairs, pairs.adjacent if is_quantity else strangers, inputs)
    same_target = target.closer(0.02, 3.0).any()
    if meaning is Meaning.SUBJECT:
        return bool(fixed.any() or same_target)
    if same_target and fixed.sum() > max(0.85 * len(fixed), 3):
        return size <= FEW_ROWS or pairs.n_levels >= 2 * FEWEST_GROUPS
    if size > FEW_ROWS or meaning is Meaning.SETTING:
        return False
    if meaning is Meaning.IDENTIFIER:
        return True
    if _are_settings(table, pairs):
        return False
    if is_quantity:
        target = table.target_contrast(pairs.rows, pairs.siblings, pairs.adjacent)
        return bool(fixed.sum() >= 2 and target.closer(0.8, 3.0).any())
    return bool(fixed.any() or same_target)


def _fixed_columns(table: Table, pairs: LevelPairs, others: Integers, inputs: Integers) -> Flags:
    """Say of each column whether about half of its variance, or more, lies between the levels."""
    gaps = table.column_contrast(pairs.rows, pairs.siblings, others, inputs)
    total = table.column_gaps(pairs.rows, table.strangers(len(others)), inputs).mean(0)
    return gaps.closer(0.5, 3.0) & (gaps.others - gaps.siblings > 0.4 * total)


def _are_alike(table: Table, pairs: LevelPairs, inputs: Integers) -> bool:
    """Say whether rows of one level are far more alike than rows of adjacent levels."""
    siblings, adjacent, strangers = (
        table.column_gaps(pairs.rows, others, inputs)
        for others in (pairs.siblings, pairs.adjacent, table.strangers(len(pairs.rows)))
    )
    overall = contrast(siblings.sum(1, keepdims=True), adjacent.sum(1, keepdims=True))
    gains = (adjacent - siblings).mean(0) > 0.15 * strangers.mean(0)
    return bool(overall.closer(0.85, 4.0).all() and gains.sum() >= max(2, len(gains) / 2))


def _are_settings(table: Table, pairs: LevelPairs) -> bool:
    return table.share_a_setting(pairs.rows, pairs.siblings, pairs.sizes)


def _levels(cells: pd.Series, *, ordered: bool) -> Integers:
    """Number the levels. An empty cell is a level by itself."""
    codes = pd.factorize(cells, sort=ordered)[0]
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes)


def _without_large(groups: Integers, most: int) -> Integers:
    alone = groups.max() + 1 + np.arange(len(groups))
    return pd.factorize(np.where(np.bincount(groups)[groups] > most, alone, groups))[0]


def _counts_up(cells: pd.Series) -> bool:
    """Say whether the values go up in even steps, as numbers given to samples do."""
    steps = np.diff(np.sort(cells.dropna().unique().astype(np.float64)))
    return bool(np.isclose(steps, steps.min(), rtol=1e-3).mean() > 0.8)
