"""The time between dates that advance together. It can drift while both run on as they should."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers
from lowfold.drift import words
from lowfold.drift.dependence import group_correlations
from lowfold.drift.evidence import TwoSamples
from lowfold.drift.report import Shift
from lowfold.errors import quoted
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.time_finding import without_slips
from lowfold.storage import stored

CALENDAR, SECOND = 0.01, 1 / 86_400
"""A lag varies by this share of itself, as a year does by a leap day, and by rounding."""
SWINGS = 3.0
"""A batch may be a short stretch of time, so its mean may be so many of the lag's swings away."""


@stored("lag_summary")
class LagSummary:
    """The days from a leading date to one that follows it."""

    leader: str
    name: str
    filled: float
    """The share of rows that have both."""
    mean: float
    variance: float
    swing: float
    """The deviation of the mean from time to time, as of the days left to the quarter's end."""
    correlation: float
    """Within groups of rows."""

    def compare(
        self, encoder: Encoder, frame: pd.DataFrame, test: Callable[[Floats], TwoSamples]
    ) -> Shift:
        lags = _lags(encoder, frame, self.leader, self.name)
        mean, filled = float(lags.mean()), lags.count() / len(lags)
        gap = np.maximum(abs(mean - self.mean) - SWINGS * self.swing, 0)
        figures = gap, self.variance + SECOND**2, lags.var(ddof=0) + SECOND**2
        among = test(np.array([self.correlation])).among(self.filled, filled)
        evidence = among.means(*(np.full((1, 1), figure) for figure in figures))
        if not evidence.drifted.item():
            return Shift(self.name, evidence.distance.item(), False, "")
        sign = -1 if self.mean < 0 else 1
        first, second = map(quoted, (self.leader, self.name)[::sign])
        subject = f"The mean number of days from {first} to {second}"
        change = words.moved(subject, sign * self.mean, sign * mean)
        return Shift(self.name, evidence.distance.item(), True, change)


def summarise_lags(encoder: Encoder, frame: pd.DataFrame, groups: Integers) -> Iterator[LagSummary]:
    for column, leader in encoder.followed.items():
        names = encoder.numbers[leader], encoder.numbers[column]
        if (lags := _lags(encoder, frame, *names)).count() > 1:
            correlation = group_correlations(np.asarray(lags, np.float64)[:, None], groups).item()
            order = encoder.cells(frame, names[:1])[:, 0].argsort(kind="stable")
            known = np.asarray(lags.iloc[order].dropna(), np.float64)
            figures = len(known) / len(lags), float(known.mean()), float(known.var()), _swing(known)
            yield LagSummary(*names, *figures, correlation)


def _swing(lags: Floats) -> float:
    """Rows that are next in time share what swings. Their covariance, less chance, measures it."""
    centred = lags - lags.mean()
    shared = np.mean(centred[1:] * centred[:-1]) - 2 * lags.var() / len(lags) ** 0.5
    return float(np.sqrt(max(shared, 0) + (CALENDAR * lags.mean()) ** 2))


def _lags(encoder: Encoder, frame: pd.DataFrame, leader: str, name: str) -> "pd.Series[float]":
    return without_slips(pd.DataFrame(np.diff(encoder.cells(frame, [leader, name]))))[0]
