"""Dates and running numbers, which are bound to move on after a fit, and so are not drift."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.drift.histograms import Histograms
from lowfold.drift.numbers import NumberCells
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

MOST_EXAMINED = 64
"""Evenly spread columns whose order is looked at."""
EVEN = 0.985
"""The correlation of a counter's bins with their ranks. A normal column's is about 0.97."""
IN_ORDER = 0.99
PAST_THE_END = 0.9
"""The share of a batch that must be at a counter's end or past it. It does not creep up."""
LATER_DATES = 0.02
"""The share of dates by which the latest bin must have grown."""

_COUNTS_TIME = re.compile(
    r"(?<![a-z])(year|month|week|day|date|time|timestamp|ts|t|epoch|period|step|id|index|idx"
    r"|row|seq|sequence|serial|run|batch|no|number)$"
)


@stored("timelines")
class Timelines:
    """Positions among the number columns."""

    ordering: tuple[int, ...]
    """The `time` column, and dates that the rows were in order of. A batch is any part of them."""
    counters: tuple[int, ...]
    """Evenly spread numbers that the rows were in order of, or whose names say that they count."""

    def moved_on(self, encoder: Encoder, before: Histograms, now: NumberCells) -> Flags:
        """Mark the columns whose values are not to be judged."""
        last = (before.shares > 0).sum(1, keepdim=True).clamp_min(1).numpy() - 1
        was, share = (
            np.take_along_axis(s, last, 1)[:, 0] for s in (before.shares.numpy(), now.shares)
        )
        gap, columns = now.unclamped_means[:, 0] - before.mean, np.arange(len(last))
        is_date = np.isin(columns, [encoder.numbers.index(name) for name in encoder.dates])
        is_later = is_date & (share >= np.minimum(was + LATER_DATES, 1))
        is_later |= np.isin(columns, self.counters) & (share >= PAST_THE_END) & (gap > 1)
        return np.asarray((is_later & (gap > 0)) | np.isin(columns, self.ordering))


@dataclass(frozen=True)
class MovedOn:
    """Puts the columns that moved on back among the training rows' values."""

    encoder: Encoder
    histograms: Histograms
    columns: Integers

    @property
    def names(self) -> list[str]:
        return [self.encoder.numbers[i] for i in self.columns]

    def held(self, rows: Tensor) -> Tensor:
        """Return later rows as if at the table's end. Shapes: (rows, encoded inputs)."""
        for i in self.columns:
            rows[:, i].clamp_(max=float(self._quantiles(i, np.ones(1))[0]))
        return rows

    def redrawn(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Return the rows as if they were spread over the whole of the training rows' time."""
        levels = np.random.default_rng(0).random(len(frame))
        frame, scaler = frame.copy(deep=False), self.encoder.scaler
        for i, name in zip(self.columns, self.names, strict=True):
            values = self._quantiles(i, levels) * float(scaler.scale[i]) + float(scaler.centre[i])
            frame[name] = self._spelt(name, values, self.encoder.cells(frame, [name])[:, 0])
        return frame

    def _quantiles(self, i: int, levels: Floats) -> Floats:
        shares, means = self.histograms.shares[i].numpy(), self.histograms.means[i].numpy()
        ranks = shares.cumsum() - shares / 2
        return np.asarray(np.interp(levels, ranks[shares > 0], means[shares > 0]))

    def _spelt(self, name: str, values: Floats, given: Floats) -> pd.Index:
        if name not in self.encoder.dates:
            return pd.Index(np.where(np.isfinite(given), values, np.nan))
        # By whole weeks, so that each row keeps its weekday and its hour.
        days = given + 7 * np.round((values - given) / 7)
        dates = pd.to_datetime(np.round(days * 86400), unit="s")
        if digits := dict(self.encoder.digits).get(name):
            return pd.Index(dates.strftime("%Y%m%d").str[:digits].astype(float))
        return dates


def find_timelines(
    encoder: Encoder, frame: pd.DataFrame, histograms: Histograms, time: str | None
) -> Timelines:
    """`frame` has the training rows, or some of them, in their order."""

    def is_in_order(i: int) -> bool:
        cells = encoder.cells(frame, [encoder.numbers[i]])[:, 0]
        steps = np.diff(cells[np.isfinite(cells)])
        moves = np.sign(steps[steps != 0])
        return len(moves) > 1 and bool(abs(moves.mean()) >= 2 * IN_ORDER - 1)

    dates = [encoder.numbers.index(name) for name in encoder.dates]
    ordering = [i for i in dates if is_in_order(i)]
    ordering += [i for i, name in enumerate(encoder.numbers) if name == time]
    even = np.flatnonzero(_evenness(histograms) >= EVEN)[:MOST_EXAMINED].tolist()
    counters = [
        i
        for i in even
        if encoder.numbers[i] not in encoder.clocks
        if _counts_time(encoder.numbers[i]) or is_in_order(i)
    ]
    return Timelines(tuple(ordering), tuple(counters))


def named_timelines(encoder: Encoder) -> Timelines:
    """Return what the names alone say."""
    return Timelines((), tuple(i for i, name in enumerate(encoder.numbers) if _counts_time(name)))


def _counts_time(name: str) -> bool:
    return bool(_COUNTS_TIME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()))


def _evenness(histograms: Histograms) -> Floats:
    shares = histograms.shares.double().numpy()
    ranks, means = shares.cumsum(1) - shares / 2 - 0.5, histograms.means.numpy()
    means = means - histograms.mean[:, None]
    spreads = (shares * ranks**2).sum(1) * (shares * means**2).sum(1)
    return np.asarray((shares * ranks * means).sum(1) / np.sqrt(spreads).clip(min=1e-12))
