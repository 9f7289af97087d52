"""Tells whole numbers that measure something from those that were handed out."""

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Floats
from lowfold.preprocessing.identifier_kinds import share_like

EVEN_SPREAD = 0.25
"""The deviation over the range is 0.29 for even draws, and under this for normal ones."""
EPOCH_SECONDS = 6e8, 2.2e9
YEARS = 1500, 2200

_TIMESTAMP = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?"


def as_numbers(cells: pd.Series) -> Floats:
    """Return a column's different finite numbers, in order."""
    numbers = np.unique(cells.to_numpy(np.float64, na_value=np.nan))
    return np.asarray(numbers[np.isfinite(numbers)])


def is_flat(numbers: Floats) -> bool:
    """Say whether different numbers could have been drawn evenly, or handed out in turn."""
    places = (numbers - numbers.min()) / max(np.ptp(numbers), 1)
    misfit = stats.kstest(places, "uniform").statistic
    return bool(misfit < max(1.7 / len(numbers) ** 0.5, 0.03) and places.std() > EVEN_SPREAD)


def are_times(numbers: Floats) -> bool:
    """Years, seconds or finer units since 1970, and dates such as 20200131."""
    if not len(numbers):
        return True
    low, high = np.quantile(numbers, [0.02, 0.98])
    spans = [YEARS, *(np.multiply(EPOCH_SECONDS, 1000**power) for power in range(4))]
    # Accounts may count up from a thousand million, which was also a moment in 2001.
    if low > YEARS[1] and numbers.max() % 10 ** (int(np.log10(low)) - 1) < 10 * len(numbers):
        return False
    if any(first <= low and high <= last for first, last in spans):
        return True
    return (
        share_like(_TIMESTAMP, [f"{number:.0f}" for number in numbers[:: len(numbers) // 50 + 1]])
        > 0.9
    )


def is_bell(numbers: Floats) -> bool:
    """Say whether they heap up in one place and thin out, as they are or in logarithms."""
    most = max(1.0 / len(numbers) ** 0.5, 0.04)
    return not is_flat(numbers) and any(
        stats.kstest(stats.zscore(values), "norm").statistic < most
        for values in (numbers, np.log(np.abs(numbers)))
    )
