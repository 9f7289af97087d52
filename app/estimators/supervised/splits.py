"""Which rows are held out, and how the others fall into folds.

A unit is a set of rows that must stay together: copies of one row, or one `group`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from app.errors import InvalidInput
from app.estimators.arrays import Floats, Integers

HELD_OUT_PARTS = 5
"""One row in this many is held out."""
MOST_HELD_OUT = 20_000
ENOUGH_HELD_OUT = 60
"""With fewer held-out rows than this, the whole fit is repeated with others held out."""
ENOUGH_GROUPS = 8
FEWEST_UNITS = 4


@dataclass(frozen=True)
class Split:
    learn: Integers
    test: Integers


def find_units(hashes: Integers | None, groups: pd.Series | None, n_rows: int) -> Integers:
    """Number the units. A row with an empty group cell is a group of its own."""
    alone = np.arange(n_rows)
    copies = alone if hashes is None else pd.factorize(hashes)[0]
    if groups is None:
        return copies
    codes = pd.factorize(groups)[0]
    nodes = n_rows + np.where(codes < 0, codes.max() + 1 + alone, codes)
    links = coo_array((np.ones(n_rows), (copies, nodes)), shape=(3 * n_rows, 3 * n_rows))
    return pd.factorize(connected_components(links, directed=False)[1][copies])[0]


def deal(units: Integers, strata: Floats, n_parts: int, random: np.random.Generator) -> Integers:
    """Deal whole units into parts of about equal size, each with the whole range of `strata`."""
    units = np.unique(units, return_inverse=True)[1]
    sizes = np.bincount(units)
    n_parts = min(n_parts, len(sizes))
    shuffled = random.permutation(len(sizes))
    order = shuffled[np.argsort((np.bincount(units, strata) / sizes)[shuffled], kind="stable")]
    hands = np.tile(np.arange(n_parts), (-(-len(sizes) // n_parts), 1))
    parts = np.empty(len(sizes), dtype=np.int64)
    parts[order] = random.permuted(hands, axis=1).ravel()[: len(sizes)]
    if np.bincount(parts, sizes).max() > 1.5 * len(units) / n_parts + 1:
        loads = np.zeros(n_parts)
        for unit in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
            parts[unit] = loads.argmin()
            loads[parts[unit]] += sizes[unit]
    return parts[units]


def deal_by_time(units: Integers, times: Floats, n_parts: int) -> Integers:
    """Cut whole units into stretches of time, since neighbours in time are near copies."""
    units = np.unique(units, return_inverse=True)[1]
    middles = np.bincount(units, times) / np.bincount(units)
    ranks = np.argsort(np.argsort(middles, kind="stable"))
    parts: Integers = (ranks * min(n_parts, len(ranks)) // len(ranks))[units]
    return parts


def hold_out(units: Integers, strata: Floats, random: np.random.Generator) -> list[Split]:
    """Return one split, or for a small table as many as give a usable measure of the error."""
    parts = deal(units, strata, max(HELD_OUT_PARTS, len(units) // MOST_HELD_OUT), random)
    splits = []
    for part in range(parts.max() + 1):
        splits.append(Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)))
        tested = units[parts <= part]
        if len(tested) >= ENOUGH_HELD_OUT and len(np.unique(tested)) >= ENOUGH_GROUPS:
            break
    return splits


def hold_out_latest(units: Integers, times: Floats, random: np.random.Generator) -> list[Split]:
    """Test on the latest rows, and learn only from earlier rows of other units."""
    moments = np.unique(times)
    cut = max(np.quantile(times, 1 - 1 / HELD_OUT_PARTS, method="higher"), moments[:2].max())
    test = times >= cut
    learn = ~test & ~np.isin(units, units[test])
    if learn.sum() < 0.5 * (~test).sum():
        # Most units run through the whole period, so only some of them can be tested.
        late = np.unique(units[test])
        tested = np.isin(units, random.permutation(late)[: max(len(late) // 3, 1)])
        test, learn = test & tested, ~test & ~tested
    if len(np.unique(units[learn])) < FEWEST_UNITS - 1:
        raise InvalidInput(
            "too_few_rows",
            "Too few rows come before the latest ones to learn from. The `time` column needs "
            f"two values or more, and {FEWEST_UNITS - 1} rows or groups before the last.",
        )
    return [Split(np.flatnonzero(learn), np.flatnonzero(test))]
