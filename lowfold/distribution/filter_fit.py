"""Chooses, among filters that all block the real rows, the one that bends the columns least."""

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.distribution.row_filter import DRAWS_A_ROW, RowFilter, buckets, row_hashes

N_SALTS, FEWEST_SALTS, SALTED_KEYS = 256, 4, 2**23
"""Fewer filters are tried for a long table, on which all do about as well."""
FEWEST_BUCKETS = 10 * DRAWS_A_ROW
N_BINS, BALANCED_COLUMNS = 12, 100


def fit_filter(own: pd.DataFrame, common: pd.DataFrame, drawn: pd.DataFrame) -> RowFilter:
    """Return a filter on `own`'s columns that blocks its rows, and lets the `common` ones pass."""
    real, spikes = (np.unique(row_hashes(rows, rounded=True)) for rows in (own, common))
    keys = row_hashes(drawn[own.columns], rounded=True)
    spikes = np.setdiff1d(spikes, real)
    ordinary = ~np.isin(keys, spikes)
    keys, bins = keys[ordinary], _bins(drawn)[ordinary]
    wanted = _shares(bins)

    def misfit(salt: int) -> float:
        passing = _open_buckets(real, salt)
        passed = bins[passing[buckets(keys, salt, len(passing))]]
        if not len(passed):
            return np.inf
        # Hellinger's distance heeds a rare level too. A filter that passes few draws is slow.
        distance = np.square(_shares(passed, len(wanted)) ** 0.5 - wanted**0.5).sum()
        return float(distance / len(passed) ** 0.5)

    salt = min(range(min(SALTED_KEYS // len(real) + FEWEST_SALTS, N_SALTS)), key=misfit)
    passing = _open_buckets(real, salt)
    share = passing[buckets(keys, salt, len(passing))].mean() if len(keys) else 1 / DRAWS_A_ROW
    names = tuple(map(str, own.columns))
    return RowFilter(
        names,
        salt,
        torch.from_numpy(passing),
        torch.from_numpy(spikes),
        float(share or 1 / DRAWS_A_ROW),
    )


def _open_buckets(real: Integers, salt: int) -> Flags:
    """Two rows to a bucket leave one in seven empty. Some of those are shut as well."""
    count = max(len(real) // 2, FEWEST_BUCKETS)
    empty = np.flatnonzero(np.bincount(buckets(real, salt, count), minlength=count) == 0)
    # Shutting them by a seed that the file holds would show which were empty.
    random = np.random.default_rng([salt, int(real.view(np.uint64).sum())])
    passing = np.zeros(count, np.bool_)
    passing[random.permutation(empty)[: count // DRAWS_A_ROW]] = True
    return passing


def _bins(rows: pd.DataFrame) -> Integers:
    """Give each cell the number of its level, or of its part of its column's range."""
    columns, first = [], 0
    for i in spread_rows(rows.shape[1], BALANCED_COLUMNS).tolist():
        cells = rows.iloc[:, i]
        if cells.dtype.kind in "fiuM" and cells.nunique() > N_BINS:
            cells = (cells.rank(pct=True) * N_BINS) // 1
        codes, levels = pd.factorize(cells, use_na_sentinel=False)
        columns.append(codes + first)
        first += len(levels)
    return np.stack(columns, axis=1)


def _shares(bins: Integers, count: int = 0) -> Floats:
    return np.bincount(bins.ravel(), minlength=count) / max(len(bins), 1)
