"""Text that tells the time of day, read as hours since midnight."""

import re

import numpy as np
import pandas as pd

from lowfold.arrays import Floats

DAY_HOURS = 24.0
FEWEST_TIMES = 8
"""With fewer different times, such as the starts of shifts, a column stays a category."""
FEWEST_BARE_TIMES, FEWEST_BARE_HOURS = 20, 6
"""Without a colon it takes more, as a few codes may all be times by chance."""
GLANCED_CELLS = 64

# A spreadsheet keeps a bare time as one on the day before its first. An offset from UTC is passed
# over, but 09:00-17:00 is no time with an offset.
_CLOCK = re.compile(
    r"(?:1899-12-3[01] )?(\d{1,2}):([0-5]\d)(?::([0-5]\d(?:[.,]\d+)?|60))?\s?(?:([ap])\.?m\.?)?"
    r" ?(?:z|utc|gmt|(?(3)[+-]|\+)[01]\d(?::?[0-5]\d)?)?",
    re.IGNORECASE,
)
_DOTTED = re.compile(r"\d{1,2}\.\d\d\.\d\d")
_DIGIT = re.compile(r"\d")


def clock_hours(cells: pd.Series, digits: int = 0) -> Floats:
    """Return each cell's hours since midnight, or NaN if it tells no time.

    `digits` is 4 or 6 where times are written as 0930 or 093000. They may have lost their zeros.
    """
    positions, distinct = pd.factorize(cells)
    return np.array([*(_hours(str(text), digits) for text in distinct.tolist()), np.nan])[positions]


def clock_digits(cells: pd.Series) -> int | None:
    """Return `digits` if most cells are times of day and the rest are words such as "closed".

    One cell such as 25:30 makes it a column of durations, in which 1:05 may mean minutes.
    """
    present = cells.dropna()
    glanced = present.iloc[:: len(present) // GLANCED_CELLS + 1]
    first = next(filter(_DIGIT.search, map(str, glanced)), "").strip()
    digits = len(first) if first.isdecimal() and len(first) in (4, 6) else 0
    if np.isnan(_hours(first, digits)):
        return None
    counts = present.value_counts(sort=False)
    counts = counts[counts > 0]
    hours = clock_hours(counts.index.to_series(), digits)
    is_time = hours <= DAY_HOURS
    texts, times = counts.index[is_time].astype(str), np.unique(hours[is_time])
    is_clock = (
        len(times) >= FEWEST_TIMES
        and 2 * counts[is_time].sum() > len(present)
        and not any(_DIGIT.search(str(text)) for text in counts.index[~is_time])
        and (not digits or bool((texts.str.strip().str.len() == digits).all()))
        and (":" in first or _fill_the_hour(times))
    )
    return digits if is_clock else None


def _fill_the_hour(times: Floats) -> bool:
    """Whether the minutes go round. Days, months and rooms count from 1 and stop short."""
    hours, minutes = np.divmod(np.round(times * 3600) // 60, 60)
    return bool(
        len(times) >= FEWEST_BARE_TIMES
        and len(np.unique(hours)) >= FEWEST_BARE_HOURS
        and (minutes >= 30).mean() >= 0.3
        and ((minutes == 0) | (minutes >= 55)).any()
    )


def _hours(text: str, digits: int) -> float:
    text = text.strip()
    if text.isdecimal() and len(text) <= digits:
        text = ":".join(re.findall("..", text.zfill(digits)))
    elif _DOTTED.fullmatch(text):
        text = text.replace(".", ":")
    if not (match := _CLOCK.fullmatch(text)):
        return np.nan
    hour, minutes, seconds, half = match.groups("")
    whole = int(hour) % 12 + 12 * (half in "pP") if half else int(hour)
    return whole + int(minutes) / 60 + float(seconds.replace(",", ".") or 0) / 3600
