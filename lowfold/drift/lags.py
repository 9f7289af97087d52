"""The time between dates that advance together. It can drift while both run on as they should."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers
from lowfold.drift import words
from lowfold.drift.dependence import group_correlations, group_size
from lowfold.drift.evidence import TwoSamples
from lowfold.drift.report import Shift
from lowfold.errors import quoted
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.running_times import without_slips
from lowfold.storage import stored

SECOND = 1 / 86_400
"""In days. Lags that are all the same differ by less than this, from rounding."""


@stored("lag_summary")
class LagSummary:
    """The days from a leading date to one that follows it."""

    leader: str
    name: str
    filled: float
    """The share of rows that have both."""
    mean: float
    variance: float
    correlation: float
    """Within groups of rows."""

    def compare(
        self, encoder: Encoder, frame: pd.DataFrame, test: Callable[[Floats], TwoSamples]
    ) -> Shift:
        lags = _lags(encoder, frame, self.leader, self.name)
        mean, filled = float(lags.mean()), lags.count() / len(lags)
        figures = mean - self.mean, self.variance + SECOND**2, lags.var(ddof=0) + SECOND**2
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
        lags, correlation = _lags(encoder, frame, *names), 1.0
        if group_size(groups) > 1:
            correlation = group_correlations(np.asarray(lags, np.float64)[:, None], groups).item()
        if lags.count() > 1:
            moments = float(lags.mean()), float(lags.var(ddof=0))
            yield LagSummary(*names, lags.count() / len(lags), *moments, correlation)


def _lags(encoder: Encoder, frame: pd.DataFrame, leader: str, name: str) -> "pd.Series[float]":
    return without_slips(pd.DataFrame(np.diff(encoder.cells(frame, [leader, name]))))[0]
