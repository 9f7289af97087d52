"""Which rows are held out, and how the others fall into folds.

A group is a set of rows that must stay together: copies of one row, or one level of `group`.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from lowfold.arrays import Floats, Integers
from lowfold.control import Effort

HELD_OUT_PARTS = 5
"""One row in this many is held out."""
MOST_HELD_OUT = 20_000
ENOUGH_HELD_OUT = 60
"""With fewer held-out rows than this, the whole fit is repeated with others held out."""
ENOUGH_GROUPS = 8
FEWEST_GROUPS = 4
SMALL_TABLE = 1000
"""With up to this many groups a fifth is too few to judge by, so every row is tested."""
RARE_ROWS = 200
"""The same holds where the rarer of two classes has up to this many rows."""
MOST_CROSSED = 50_000
"""On more rows than this, testing every one takes too long."""
TESTED_PARTS = 10
"""More parts leave each fit nearer to the final one, and each costs a fit."""
FINELY_CROSSED = 3000
"""On more rows than this, the parts are fifths."""
N_FOLDS: dict[Effort, int] = {"fast": 3, "standard": 4, "thorough": 4}


@dataclass(frozen=True)
class Split:
    learn: Integers
    test: Integers


def find_groups(hashes: Integers | None, declared: pd.Series | None, n_rows: int) -> Integers:
    """Number the groups. A row whose `declared` cell is empty is a group by itself."""
    alone = np.arange(n_rows)
    copies = alone if hashes is None else pd.factorize(hashes)[0]
    if declared is None:
        return copies
    codes = pd.factorize(declared)[0]
    nodes = n_rows + np.where(codes < 0, codes.max() + 1 + alone, codes)
    links = coo_array((np.ones(n_rows), (copies, nodes)), shape=(3 * n_rows, 3 * n_rows))
    return pd.factorize(connected_components(links, directed=False)[1][copies])[0]


def deal(groups: Integers, strata: Floats, n_parts: int, random: np.random.Generator) -> Integers:
    """Deal whole groups into parts of about equal size, each with the whole range of `strata`."""
    groups = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(groups)
    n_parts = min(n_parts, len(sizes))
    shuffled = random.permutation(len(sizes))
    order = shuffled[np.argsort((np.bincount(groups, strata) / sizes)[shuffled], kind="stable")]
    hands = np.tile(np.arange(n_parts), (-(-len(sizes) // n_parts), 1))
    parts = np.empty(len(sizes), dtype=np.int64)
    parts[order] = random.permuted(hands, axis=1).ravel()[: len(sizes)]
    if np.bincount(parts, sizes).max() > 1.5 * len(groups) / n_parts + 1:
        loads = np.zeros(n_parts)
        for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")]:
            parts[group] = loads.argmin()
            loads[parts[group]] += sizes[group]
    return parts[groups]


def hold_out(groups: Integers, strata: Floats, random: np.random.Generator) -> list[Split]:
    """Return one split, or for a small table as many as give a usable measure of the error."""
    parts = deal(groups, strata, max(HELD_OUT_PARTS, len(groups) // MOST_HELD_OUT), random)
    splits = []
    for part in range(parts.max() + 1):
        splits.append(Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part)))
        tested = groups[parts <= part]
        if len(tested) >= ENOUGH_HELD_OUT and len(np.unique(tested)) >= ENOUGH_GROUPS:
            break
    return splits


def needs_every_row(groups: Integers, classes: Integers | None) -> bool:
    """Say whether a fifth of the table is too little to measure the error on."""
    counts = () if classes is None else np.bincount(classes)
    rare = len(counts) == 2 and min(counts) <= RARE_ROWS
    return len(groups) <= MOST_CROSSED and (rare or len(np.unique(groups)) <= SMALL_TABLE)


def cross(groups: Integers, strata: Floats, random: np.random.Generator) -> list[Split]:
    """Return splits that test each row once. The first tests a fifth, so it can stand alone."""
    n_parts = TESTED_PARTS if len(groups) <= FINELY_CROSSED else HELD_OUT_PARTS
    parts = deal(groups, strata, n_parts, random)
    parts[parts < (parts.max() + 1) // HELD_OUT_PARTS] = 0
    return [
        Split(np.flatnonzero(parts != part), np.flatnonzero(parts == part))
        for part in np.unique(parts)
    ]
