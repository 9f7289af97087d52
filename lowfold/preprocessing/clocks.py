"""Text that tells the time of day, read as hours since midnight."""

import re

import numpy as np
import pandas as pd

from lowfold.arrays import Floats

DAY_HOURS = 24.0
FEWEST_TIMES = 8
"""With fewer different times, such as the starts of shifts, a column stays a category."""
GLANCED_CELLS = 64

# A spreadsheet keeps a bare time as one on the day before its first.
_CLOCK = re.compile(
    r"(?:1899-12-3[01] )?(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?|60))?\s?(?:([ap])\.?m\.?)?",
    re.IGNORECASE,
)
_DIGIT = re.compile(r"\d")


def clock_hours(cells: pd.Series) -> Floats:
    """Return each cell's hours since midnight, or NaN if it tells no time."""
    positions, distinct = pd.factorize(cells)
    return np.array([*(_hours(str(text)) for text in distinct.tolist()), np.nan])[positions]


def is_clock(cells: pd.Series) -> bool:
    """Say whether most cells are times of day, and the rest are words such as "closed".

    One cell such as 25:30 makes it a column of durations, in which 1:05 may mean minutes.
    """
    present = cells.dropna()
    glanced = present.iloc[:: len(present) // GLANCED_CELLS + 1]
    if not np.isfinite(clock_hours(glanced)).any():
        return False
    counts = present.value_counts(sort=False)
    counts = counts[counts > 0]
    hours = clock_hours(counts.index.to_series())
    is_time = hours <= DAY_HOURS
    return bool(
        len(np.unique(hours[is_time])) >= FEWEST_TIMES
        and 2 * counts[is_time].sum() > len(present)
        and not any(_DIGIT.search(str(text)) for text in counts.index[~is_time])
    )


def _hours(text: str) -> float:
    if not (match := _CLOCK.fullmatch(text.strip())):
        return np.nan
    hour, minutes, seconds, half = match.groups("")
    whole = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return whole + int(minutes) / 60 + float(seconds.replace(",", ".") or 0) / 3600
