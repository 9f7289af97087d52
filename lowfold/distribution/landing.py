"""How often a generator gives a real row, where that is too rare to count."""

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers

FEWEST_PAIRS = 20
"""Fewer matches than this are too few to trust as a rate."""
REGRESSED_COLUMNS = 100
CAUTION = 0.85
"""A rate is raised to this power for the dependence that a regression misses."""


def landing_rate(real: pd.DataFrame, drawn: pd.DataFrame) -> float:
    """Estimate, on the high side, the probability that a drawn row is one of the real ones.

    Pairs of a real and a drawn row are matched on ever more columns, the coarsest first, until few
    are left. The columns after that count by their own rates, raised for their dependence.
    """
    both, n_real = pd.concat([real, drawn], ignore_index=True), len(real)
    columns = [pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in both.items()]
    rates = np.array([_matches(codes, n_real) for codes in columns]) / (n_real * len(drawn))
    joint, n_pairs, order = np.zeros(len(both), np.int64), n_real * len(drawn), np.argsort(-rates)
    for done, i in enumerate(order):
        joint = pd.factorize(joint * len(both) + columns[i])[0]
        if (n_left := _matches(joint, n_real)) < FEWEST_PAIRS:
            given = _rates_given_earlier(drawn.iloc[:, order], rates[order])
            return float(n_pairs / len(drawn) * given[done:].prod())
        n_pairs = n_left
    return n_pairs / len(drawn)


def _rates_given_earlier(drawn: pd.DataFrame, rates: Floats) -> Floats:
    """Return how often each column may match in a pair whose earlier columns do.

    A number's rate grows as its spread about their regression shrinks, in ranks.
    """
    given = np.sqrt(rates)
    numbers = np.flatnonzero([dtype.kind in "fiubM" for dtype in drawn.dtypes])
    numbers = numbers[: min(REGRESSED_COLUMNS, len(drawn))]
    ranks = drawn.iloc[:, numbers].rank(na_option="top").to_numpy(np.float64, copy=True)
    ranks -= ranks.mean(0)
    spreads = np.abs(np.linalg.qr(ranks / (np.linalg.norm(ranks, axis=0) + 1)).R.diagonal())
    given[numbers] = np.minimum(rates[numbers] ** CAUTION / (spreads + 1e-12), 1)
    return given


def _matches(codes: Integers, n_real: int) -> int:
    """Count the pairs of a real row and a drawn one that have the same code."""
    return int(np.bincount(codes[:n_real], minlength=codes.max() + 1)[codes[n_real:]].sum())
