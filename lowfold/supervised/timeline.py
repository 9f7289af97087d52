"""Rows in time: stretches of them, and the encoded inputs that tell the time."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.numbers import column_statistics
from lowfold.supervised.dataset import EncodedTable

SAME_DATE, SAME_CLOCK = 0.95, 0.9995
"""How closely another date, or a number, must follow the column to be telling the same time."""


@dataclass(frozen=True)
class TimeInputs:
    """Marks among the encoded inputs."""

    trend: Tensor
    season: Tensor


def usable_times(data: EncodedTable, column: str) -> Floats:
    """Return the column without slips, such as a year 9999, which would stretch the span."""
    times = data.timelines[column]
    _, _, low, high = column_statistics(times[:, None])[:, 0]
    # The limits lie half a span beyond the cells that are not wild.
    return np.where((times >= low) & (times <= high), times, np.nan)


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


def periods(data: EncodedTable, column: str) -> list[float]:
    """Return the cycles, in days, that the column goes round."""
    return [days for at, days in data.encoder.cycles if data.encoder.numbers[at] == column]


def harmonics(period: float, count: int) -> tuple[Floats, Floats]:
    """Return the frequencies and phases of a sine and a cosine for each harmonic."""
    frequencies = np.repeat(np.arange(1, count + 1), 2) * 2 * np.pi / period
    return frequencies, np.tile([0.0, np.pi / 2], count)


def time_inputs(data: EncodedTable, column: str, times: Floats) -> TimeInputs:
    """Find the column's inputs, and those of columns that repeat it, such as a day's number."""
    encoder, dated = data.encoder, np.flatnonzero(np.isfinite(times))
    some = dated[spread_rows(len(dated), 500)]
    numbers = data.rows[some, : len(encoder.numbers)].double().numpy()
    is_date = np.array([name in encoder.dates for name in encoder.numbers])
    clocks = _follow(numbers, times[some], np.where(is_date, SAME_DATE, SAME_CLOCK))
    if column in encoder.dates:
        years = np.floor(times[some]).astype("datetime64[D]").astype("datetime64[Y]")
        clocks |= _follow(numbers, years.astype(np.float64), np.array(SAME_CLOCK))
    clocks[encoder.numbers.index(column)] = True
    trend, season = torch.zeros(2, data.rows.shape[1], dtype=torch.bool)
    trend[: len(clocks)] = torch.from_numpy(clocks)
    for i, (at, days) in enumerate(encoder.cycles):
        first = len(clocks) + 2 * i
        season[first : first + 2] = bool(clocks[at]) and days == YEAR
    return TimeInputs(trend, season)


def _follow(numbers: Floats, times: Floats, least: Floats) -> Flags:
    numbers, times = numbers - numbers.mean(0), times - times.mean()
    norms = np.linalg.norm(numbers, axis=0) * np.linalg.norm(times)
    follows: Flags = np.abs(times @ numbers) > least * norms
    return follows
