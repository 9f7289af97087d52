"""Rows in time: stretches of them, and the encoded inputs that tell the time."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from scipy import sparse
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.preprocessing.cycles import YEAR, date_periods
from lowfold.preprocessing.repeated_times import CLOCK_ROWS, SAME_CLOCK, correlations
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.time_shift import TimeShift

SLIP = 0.1
"""A row or two that lie this share of the span beyond all the others are not where time ends."""
SAME_DATE = 0.95
"""How closely another date must follow the column to be telling the same time."""


@dataclass(frozen=True)
class TimeInputs:
    """Marks among the encoded inputs."""

    trend: Tensor
    season: Tensor
    clock: int
    pace: Tensor
    """As in `TimeShift`. The dates that have one are among the trend."""

    def shift(self, *, with_season: bool = False) -> TimeShift:
        replaced = self.trend & (self.pace == 0) | self.season & with_season
        return TimeShift(self.clock, replaced.float(), self.pace)


def usable_times(data: EncodedTable, column: str) -> Floats:
    """Return the column with NaN for slips, such as a wrong year, which would stretch the span."""
    times = data.timelines[column]
    ordered = np.sort(times[np.isfinite(times)])
    trim = max(len(ordered) // 200, 1 + (len(ordered) >= 100))
    central = ordered[trim:-trim]
    if len(central) < 2 or central[0] == central[-1]:
        return np.where(np.isfinite(times), times, np.nan)
    reach = max(SLIP * np.ptp(central), 3 * np.diff(central).max())
    return np.where((times >= central[0] - reach) & (times <= central[-1] + reach), times, np.nan)


def stretches(times: Floats, most: int) -> Integers:
    """Number runs of about equally many rows, in order. Equal times are in the same run."""
    _, moments, counts = np.unique(times, return_inverse=True, return_counts=True)
    if len(counts) <= most:
        return moments
    runs = (counts.cumsum() - counts) * most // len(times)
    return np.unique(runs, return_inverse=True)[1][moments]


def sums_by(parts: Integers, weights: Floats) -> sparse.csr_array:
    """Return the matrix that adds up weighted rows. Shapes: (rows,) twice -> (parts, rows)."""
    return sparse.csr_array((weights, (parts, np.arange(len(parts)))))


def periods(data: EncodedTable, column: str, times: Floats) -> list[float]:
    """Return the cycles, in days, that these times go round."""
    return date_periods(times) if column in data.dates else []


def harmonics(period: float, count: int) -> tuple[Floats, Floats]:
    """Return the frequencies and phases of a sine and a cosine for each harmonic."""
    frequencies = np.repeat(np.arange(1, count + 1), 2) * 2 * np.pi / period
    return frequencies, np.tile([0.0, np.pi / 2], count)


def time_inputs(data: EncodedTable, column: str, times: Floats) -> TimeInputs:
    """Find the column's inputs, and those of columns that repeat it, such as a year or a month."""
    encoder, dated = data.encoder, np.flatnonzero(np.isfinite(times))
    some = dated[spread_rows(len(dated), CLOCK_ROWS)]
    rows, n_numbers = data.rows[some].double().numpy(), len(encoder.numbers)
    least = np.full(rows.shape[1], SAME_CLOCK)
    least[[encoder.numbers.index(name) for name in encoder.dates]] = SAME_DATE
    trend, season = _follow(rows, times[some], least), np.zeros(len(least), dtype=np.bool_)
    trend[clock := encoder.numbers.index(column)] = True
    if column in encoder.dates:
        dates = pd.DatetimeIndex(np.floor(times[some]).astype("datetime64[D]"))
        trend |= _follow(rows, dates.year.to_numpy(), SAME_CLOCK)
        for part in (dates.day_of_year, dates.isocalendar().week):
            season |= _follow(rows, part.to_numpy(np.float64), SAME_CLOCK)
        _, firsts, months = np.unique(dates.month, return_index=True, return_inverse=True)
        if len(rows) >= 3 * len(firsts) > 6:
            season |= (rows == rows[firsts[months]]).all(0) & (np.ptp(rows, axis=0) > 0)
    trend[n_numbers:] = False
    for i, (at, days) in enumerate(encoder.cycles):
        season[n_numbers + 2 * i :][:2] = trend[at] and days == YEAR
    pace = torch.zeros(len(trend))
    if encoder.running:
        pace[:n_numbers] = encoder.running.pace(clock, encoder.scaler)
    return TimeInputs(torch.from_numpy(trend) | (pace > 0), torch.from_numpy(season), clock, pace)


def _follow(numbers: Floats, times: Floats, least: Floats | float) -> Flags:
    return np.asarray(abs(correlations(numbers, times)) > least)
