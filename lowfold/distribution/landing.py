"""How often a generator gives a real row, where that is too rare to count."""

import numpy as np
import pandas as pd

from lowfold.arrays import Integers

FEWEST_PAIRS = 20
"""Fewer matches than this are too few to trust as a rate."""


def landing_rate(real: pd.DataFrame, drawn: pd.DataFrame) -> float:
    """Estimate, on the high side, the probability that a drawn row is one of the real ones.

    Pairs of a real and a drawn row are matched on ever more columns, the coarsest first, until few
    are left. A pair that agrees so far is likelier than others to agree in one more column, so
    each column that is left counts for the square root of its own rate.
    """
    both, n_real = pd.concat([real, drawn], ignore_index=True), len(real)
    columns = [pd.factorize(cells, use_na_sentinel=False)[0] for _, cells in both.items()]
    rates = np.array([_matches(codes, n_real) for codes in columns]) / (n_real * len(drawn))
    joint, n_pairs, order = np.zeros(len(both), np.int64), n_real * len(drawn), np.argsort(-rates)
    for done, i in enumerate(order):
        joint = pd.factorize(joint * len(both) + columns[i])[0]
        if (n_left := _matches(joint, n_real)) < FEWEST_PAIRS:
            return float(n_pairs / len(drawn) * np.sqrt(rates[order[done:]]).prod())
        n_pairs = n_left
    return n_pairs / len(drawn)


def _matches(codes: Integers, n_real: int) -> int:
    """Count the pairs of a real row and a drawn one that have the same code."""
    return int(np.bincount(codes[:n_real], minlength=codes.max() + 1)[codes[n_real:]].sum())
