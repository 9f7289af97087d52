"""Text such as 13:05, which a generator learns as a number and gives back as it was spelt."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.errors import Notice, listed
from lowfold.preprocessing.clocks import clock_digits, clock_hours
from lowfold.storage import stored

HOUR = 3600
ROWS_A_LEVEL = 10
"""Times among words such as "closed" stay a category, which keeps the words, where each value has
so many rows on average."""

_HALF = re.compile(r"\s?[ap]\.?m\.?", re.IGNORECASE)


@stored("clock")
class Clock:
    name: str
    step: int
    """The seconds of which every time is a multiple. The generator counts these since midnight."""
    separator: str
    padded: bool
    """Whether nine o'clock starts with a zero."""
    has_seconds: bool
    morning: str
    """What follows a time before noon, such as " AM". Nothing on a 24-hour clock."""

    def steps(self, cells: pd.Series) -> Floats:
        digits = 0 if self.separator else 4 + 2 * self.has_seconds
        return np.asarray(_seconds(cells, digits) / self.step)

    def texts(self, steps: pd.Series) -> pd.Series:
        at = steps.to_numpy(np.float64, na_value=-1).round().clip(max=len(self._texts) - 2)
        return pd.Series(self._texts[at.astype(np.int64)], steps.index, dtype="string")

    @cached_property
    def _texts(self) -> np.ndarray:
        return np.array([*map(self._text, range(0, 24 * HOUR + 1, self.step)), None])

    def _text(self, seconds: int) -> str:
        hour, half = seconds // HOUR, self.morning
        if half:
            half = half.translate(str.maketrans("aA", "pP")) if 12 <= hour < 24 else half
            hour = (hour - 1) % 12 + 1
        parts = [f"{hour:0{1 + self.padded}}", f"{seconds // 60 % 60:02}", f"{seconds % 60:02}"]
        return self.separator.join(parts[: 2 + self.has_seconds]) + half


def find_clocks(
    frame: pd.DataFrame, names: Iterable[str]
) -> tuple[tuple[Clock, ...], list[Notice]]:
    """Return the times of day among these columns."""
    clocks, wordy = [], []
    kinds = {name: dtype.kind for name, dtype in frame.dtypes.items()}
    for name in (name for name in names if kinds[name] not in "fiubM"):
        if (digits := clock_digits(cells := frame[name].dropna())) is None:
            continue
        seconds = _seconds(cells, digits)
        if not (is_time := np.isfinite(seconds)).all():
            if cells.nunique() * ROWS_A_LEVEL <= len(cells):
                continue
            wordy.append(name)
        clocks.append(_clock(name, cells[is_time].str.strip(), seconds[is_time], digits))
    message = f"In {listed(wordy)}, text that is no time of day is generated as empty cells."
    return tuple(clocks), [Notice("unread_times", message)] if wordy else []


def _seconds(cells: pd.Series, digits: int) -> Floats:
    return np.asarray(np.floor((clock_hours(cells, digits) * HOUR).round(6)))


def _clock(name: str, texts: pd.Series, seconds: Floats, digits: int) -> Clock:
    first, step = str(texts.iloc[0]), int(np.gcd.reduce(seconds.astype(np.int64), initial=HOUR))
    separator = "" if digits else ":" if ":" in first else "."
    half = _HALF.search(first)
    return Clock(
        name,
        step,
        separator,
        padded=not texts.str.match(r"\d\D").any(),
        has_seconds=step % 60 > 0 or (first.count(separator) > 1 if separator else digits > 4),
        morning=half[0].translate(str.maketrans("pP", "aA")) if half else "",
    )
