"""Finds the pairs of columns of which one is never above the other."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.distribution.rules.survey import Survey, is_convincing

WINDOW = 2048
"""Columns that are compared with one another. A wider table is taken in overlapping runs."""
EXTREME_ROWS, CHUNK_ROWS = 10, 32
MOST_COMPARISONS, MOST_ORDERS = 2**24, 512
LEAST_OVERLAP, FEWEST_CLASHES = 0.01, 5
"""An order says something if shuffling would break it in this share of rows, and so many."""
NEAR_MISS, MANY_MISSES = 2, 12
"""Where many orders fail in only so many rows, those beside them that fail in none were lucky."""
ROWS_AN_ORDER = 100
"""With so many rows for each order, even lucky ones would hold in nearly all fresh rows."""
STANDING_OUT, TIGHT = 1.5, 0.35
"""Nor is one lucky that shuffling breaks so many times more often, or in this share of rows."""


def find_orders(
    survey: Survey, names: Sequence[str], implied: Collection[tuple[str, str]]
) -> dict[str, list[str]]:
    """Return the columns just below each column, leaving out what chains or `implied` pairs say."""
    dates = [name for name in names if survey.types[name] == "datetime"]
    numbers = [name for name in names if survey.types[name] != "datetime"]
    pairs: dict[tuple[str, str], None] = {}
    for alike in (dates, numbers):
        stride = WINDOW - WINDOW // 16
        for start in range(0, max(len(alike) - WINDOW + stride, len(alike) > 1), stride):
            pairs |= dict.fromkeys(_direct_pairs(survey, alike[start : start + WINDOW]))
    lower: dict[str, list[str]] = {}
    for low, high in list(pairs)[:MOST_ORDERS]:
        if (low, high) not in implied and _is_rule(survey, low, high, len(names) ** 2):
            lower.setdefault(high, []).append(low)
    return lower


def _direct_pairs(survey: Survey, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    below = _screened(np.ascontiguousarray(survey.matrix(names)))
    some: list[int] = np.flatnonzero(below.any(0) | below.any(1)).tolist()
    below = below[np.ix_(some, some)]
    # Of two columns that are equal wherever both are known, neither is below the other.
    below &= ~below.T
    links = below.astype(np.float32)
    is_whole = np.array([names[i] not in survey.gappy for i in some], np.bool_)
    chained = links[:, is_whole] @ links[is_whole] > 0
    for i, j in np.argwhere(below & ~chained).tolist():
        yield names[some[i]], names[some[j]]


def _screened(sample: Floats) -> Flags:
    """Return whether each column is never above each other, as it often would be if shuffled."""
    n_rows, n_columns = sample.shape
    columns, n_known = np.arange(n_columns), np.maximum((~np.isnan(sample)).sum(0), 1)
    order = np.argsort(sample.T, axis=1).T
    tail = np.maximum(LEAST_OVERLAP * n_known, FEWEST_CLASHES).astype(np.int64) // 2 % n_known
    least, most = (sample[order[at, columns], columns] for at in (tail, n_known - 1 - tail))
    n_broken = np.where(most[:, None] > least, 0, NEAR_MISS + 1).astype(np.uint8)
    np.fill_diagonal(n_broken, NEAR_MISS + 1)
    # A column is likeliest to pass another where it is greatest.
    single = sample.clip(-1e38, 1e38).astype(np.float32)
    for rank in range(1, min(EXTREME_ROWS, n_rows) + 1):
        rows = order[n_known - rank, columns]
        n_broken += single[rows] < single[rows, columns][:, None]
    low, high = np.nonzero(n_broken <= NEAR_MISS)
    fewest = np.argsort(n_broken[low, high], kind="stable")[: MOST_COMPARISONS // CHUNK_ROWS // 4]
    low, high = low[fewest], high[fewest]
    broken, clashes = np.zeros((2, len(low)), np.int64)
    n_compared = 0
    for start in range(0, n_rows, CHUNK_ROWS):
        chunk = sample[start : start + CHUNK_ROWS].T.copy()
        lows, highs = chunk[low], chunk[high]
        broken += (lows > highs).sum(1)
        clashes += (lows > np.roll(highs, 1, axis=1)).sum(1)
        low, high, broken, clashes = np.stack([low, high, broken, clashes])[:, broken <= NEAR_MISS]
        if (n_compared := n_compared + lows.size) > MOST_COMPARISONS:
            break
    holds = _beyond_luck(low, high, broken, clashes, min(start + CHUNK_ROWS, n_rows))
    below = np.zeros((n_columns, n_columns), np.bool_)
    below[low[holds], high[holds]] = True
    return below


def _beyond_luck(
    low: Integers, high: Integers, broken: Integers, clashes: Integers, n_rows: int
) -> Flags:
    """Flag the unbroken pairs that stand out from the near misses. `clashes` are when shuffled.

    Correlated columns keep an order by luck about as often as they miss one by a row.
    """
    holds = (broken == 0) & (clashes >= 2)
    is_missed = (broken > 0) & (clashes >= FEWEST_CLASHES)
    if is_missed.sum() < MANY_MISSES or holds.sum() * ROWS_AN_ORDER <= n_rows:
        return np.asarray(holds)
    bar = STANDING_OUT * np.sort(clashes[is_missed])[-MANY_MISSES // 4]
    is_rival = is_missed & (clashes >= TIGHT * n_rows / 2)
    rivals = np.r_[low[is_rival], high[is_rival]]
    is_alone = (clashes >= TIGHT * n_rows) & ~np.isin(low, rivals) & ~np.isin(high, rivals)
    return np.asarray(holds & ((clashes > bar) | is_alone))


def _is_rule(survey: Survey, low: str, high: str, n_candidates: int) -> bool:
    lows, highs = survey.cells[low], survey.cells[high]
    if (lows > highs).any():
        return False
    rows = survey.independent(lows, highs) & (lows <= highs)
    lows, highs = np.sort(lows[rows])[::-1], np.sort(highs[rows])
    # From the greatest down, each lower cell takes one of the higher cells that it does not pass.
    n_above, n_taken = len(highs) - np.searchsorted(highs, lows), np.arange(len(lows))
    surprise = -np.log((n_above - n_taken) / (len(lows) - n_taken)).sum()
    overlaps = n_above.sum() <= (1 - LEAST_OVERLAP) * len(lows) ** 2
    return bool(overlaps) and is_convincing(surprise, n_candidates)
