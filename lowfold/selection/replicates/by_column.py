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
    Contrast,
    Table,
    contrast,
)

MOST_PAIRS = 1000
MOST_INPUTS = 128
"""Pairs and inputs that a column is judged on, so that judging costs the same on any table."""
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
    """Rows that are not alone in their level, each with three rows to be compared with."""

    rows: Integers
    siblings: Integers
    adjacent: Integers
    """From the next level. A quantity changes little from one value to the next; a code does."""
    strangers: Integers
    sizes: Integers
    n_levels: int


def find_keys(frame: pd.DataFrame, table: Table, random: np.random.Generator) -> list[Key]:
    """Return the columns whose levels are groups, ids first and the finest of them first."""
    keys = []
    for position, (name, dtype) in enumerate(frame.dtypes.items()):
        meaning, is_number = meaning_of(str(name)), dtype.kind in "fiu"
        inner = EDGE_COLUMNS <= position < frame.shape[1] - EDGE_COLUMNS
        if meaning is Meaning.SETTING or dtype.kind in "Mmb":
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
        fine = _fine_inputs(table, pairs, _some(inputs))
        alike = _feature_contrast(table, pairs, pairs.adjacent, fine).closer(0.75, 3.5)
        if alike.sum() >= max(2, 0.2 * len(alike)) and not _are_settings(table, pairs):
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
    strangers = random.integers(len(groups), size=len(at))
    return LevelPairs(
        order[at], order[at + 1], order[adjacent], strangers, sizes[level], int(repeated.sum())
    )


def _are_groups(table: Table, pairs: LevelPairs, name: str, is_quantity: bool) -> bool:
    meaning, size = meaning_of(name), np.median(pairs.sizes)
    if is_quantity and size > FEW_ROWS:
        return False
    target = table.target_contrast(pairs.rows, pairs.siblings, pairs.strangers)
    if not target.closer(0.9, 3.5 if meaning is Meaning.UNKNOWN else 2.0).any():
        return False
    if table.fill_their_class(pairs.rows, pairs.sizes).mean() > 0.5:
        return False
    if meaning is Meaning.SUBJECT and size <= MOST_ROWS:
        return True
    others = pairs.adjacent if is_quantity else pairs.strangers
    fixed = _fixed_columns(table, pairs, others, _some(table.inputs_without([name])))
    if meaning is Meaning.SUBJECT:
        return bool(fixed.any())
    if size > FEW_ROWS:
        are_scans = fixed.sum() > max(0.75 * len(fixed), 4) and target.closer(0.1, 3.5).any()
        return bool(are_scans and pairs.n_levels >= 2 * FEWEST_GROUPS)
    if _are_settings(table, pairs) and meaning is Meaning.UNKNOWN:
        return False
    target = table.target_contrast(pairs.rows, pairs.siblings, others)
    if is_quantity:
        return bool(fixed.sum() >= 2 and target.closer(0.8, 3.0).any())
    return bool(meaning is Meaning.IDENTIFIER or fixed.any() or target.closer(0.02, 3.5).any())


def _fixed_columns(table: Table, pairs: LevelPairs, others: Integers, inputs: Integers) -> Flags:
    """Say of each column whether over half of its variance lies between the levels."""
    gaps = _feature_contrast(table, pairs, others, inputs)
    total = table.column_gaps(pairs.rows, pairs.strangers, inputs).mean(0)
    return gaps.closer(0.5, 3.5) & (gaps.others - gaps.siblings > 0.4 * total)


def _feature_contrast(
    table: Table, pairs: LevelPairs, others: Integers, inputs: Integers
) -> Contrast:
    return contrast(
        table.column_gaps(pairs.rows, pairs.siblings, inputs),
        table.column_gaps(pairs.rows, others, inputs),
    )


def _fine_inputs(table: Table, pairs: LevelPairs, inputs: Integers) -> Integers:
    ordered = np.sort(table.rows.numpy()[np.ix_(pairs.rows, inputs)], axis=0)
    n_values = (np.diff(ordered, axis=0) > 0).sum(0) + 1
    return np.asarray(inputs[n_values >= min(pairs.n_levels / 3, 50)])


def _are_settings(table: Table, pairs: LevelPairs) -> bool:
    return table.share_a_setting(pairs.rows, pairs.siblings, pairs.sizes)


def _some(inputs: Integers) -> Integers:
    return np.asarray(inputs[spread_rows(len(inputs), MOST_INPUTS).numpy()])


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
