"""Splits and folds for rows that come in time order."""

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.errors import InvalidInput
from lowfold.selection.splits import FEWEST_GROUPS, HELD_OUT_PARTS, Split


def deal_by_time(groups: Integers, times: Floats, n_parts: int) -> Integers:
    """Cut whole groups into stretches of time, since neighbours in time are near copies."""
    groups = np.unique(groups, return_inverse=True)[1]
    middles = np.bincount(groups, times) / np.bincount(groups)
    ranks = np.argsort(np.argsort(middles, kind="stable"))
    parts: Integers = (ranks * min(n_parts, len(ranks)) // len(ranks))[groups]
    return parts


def hold_out_latest(groups: Integers, times: Floats, random: np.random.Generator) -> list[Split]:
    """Test on the latest rows, and learn only from earlier rows of other groups."""
    moments = np.unique(times)
    cut = max(np.quantile(times, 1 - 1 / HELD_OUT_PARTS, method="higher"), moments[:2].max())
    test = times >= cut
    learn = ~test & ~np.isin(groups, groups[test])
    if learn.sum() < 0.5 * (~test).sum():
        # Most groups run through the whole period, so only some of them can be tested.
        late = np.unique(groups[test])
        tested = np.isin(groups, random.permutation(late)[: max(len(late) // 3, 1)])
        test, learn = test & tested, ~test & ~tested
    if len(np.unique(groups[learn])) < FEWEST_GROUPS - 1:
        raise InvalidInput(
            "too_few_rows",
            "Too few rows come before the latest ones to learn from. The `time` column needs "
            f"two values or more, and {FEWEST_GROUPS - 1} rows or groups before the last.",
        )
    return [Split(np.flatnonzero(learn), np.flatnonzero(test))]
