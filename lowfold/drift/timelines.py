"""Dates and running numbers, which are bound to move on after a fit, and so are not drift."""

import re

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats
from lowfold.drift.histograms import Histograms
from lowfold.drift.moved_on import EVEN_REACH, MovedOn
from lowfold.drift.numbers import NumberCells, NumberSummaries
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
OPEN_END = 2.1
"""The latest bin of dates that ran up to the fit is within so many deviations of their mean. Dates
of birth thin out, and theirs is further."""
WIDEST = 3.0
"""Dates that spread over this many times their training deviation hold slips, or are all late."""
OUT_OF_STEP = 0.5
"""A number that repeats a date has moved on with it if it moved as far, to within this share."""
YEARS, LAST_OF_YEAR = (1900, 2100), 366

_COUNTS = re.compile(
    r"(?<![a-z])(year|month|week|day|date|time|timestamp|ts|t|epoch|period|step|id|index|idx"
    r"|row|seq|sequence|serial|run|batch|no|number)$"
)
_YEAR = re.compile(r"(?<![a-z])(year|yr)$")
_SEASON = re.compile(r"(?<![a-z])(?<!per.)(month|mnth|quarter|week|season|doy)$|of.?year$")


@stored("timelines")
class Timelines:
    """Positions among the number columns."""

    ordering: tuple[int, ...]
    """The `time` column, and dates that the rows were in order of. A batch may be any stretch."""
    seasons: tuple[int, ...]
    """Parts of the year, such as the month."""
    counters: tuple[int, ...]
    """Years, and evenly spread numbers that the rows were in order of or that are named so."""

    def moved_on(
        self, encoder: Encoder, before: NumberSummaries, now: NumberCells, differs: Flags
    ) -> MovedOn:
        """Find the columns that differ only as time makes them. `differs` marks those that do."""
        bins, means = before.histograms, now.unclamped_means[:, 0]
        last = (bins.shares > 0).sum(1).clamp_min(1).numpy() - 1
        columns, gap = np.arange(len(last)), means - bins.mean
        was, share = bins.shares.numpy()[columns, last], now.shares[columns, last]
        is_date = np.isin(columns, [encoder.numbers.index(name) for name in encoder.dates])
        is_past = (share >= PAST_THE_END) & (gap > (last == 0))
        is_later = is_date & (gap > 0) & (share >= np.minimum(was + LATER_DATES, 1))
        is_later &= bins.means.numpy()[columns, last] - bins.mean <= OPEN_END
        is_within = np.isin(columns, self.ordering) & (means > bins.means[:, 0].numpy() - 1)
        is_season, scaler = np.isin(columns, self.seasons), encoder.scaler
        in_units = means * scaler.scale.numpy() + scaler.centre.numpy()
        is_within |= is_season & (in_units >= 0) & (in_units <= LAST_OF_YEAR)
        is_tidy = now.unclamped_variances[:, 0] <= WIDEST**2 * before.variances.numpy()
        runs = is_date | np.isin(columns, [*self.ordering, *self.seasons, *self.counters])
        moved = (runs & is_past) | (differs & is_tidy & (is_later | is_within))
        for column, leader in encoder.followed.items():
            moved[column] |= moved[leader]  # The time between them is compared instead.
        for repeat in encoder.running.repeats if encoder.running else ():
            keeps_up = abs(gap[repeat.column] / (gap[repeat.date] or np.inf) - 1) < OUT_OF_STEP
            moved[repeat.column] |= moved[repeat.date] and keeps_up
        running = moved & ~(is_season & (abs(gap) <= EVEN_REACH))
        return MovedOn(encoder, before, np.flatnonzero(moved), np.flatnonzero(running))


def find_timelines(
    encoder: Encoder, frame: pd.DataFrame, histograms: Histograms, time: str | None
) -> Timelines:
    """`frame` has the training rows, or some of them, in their order."""

    def is_in_order(i: int) -> bool:
        cells = encoder.cells(frame, [encoder.numbers[i]])[:, 0]
        steps = np.diff(cells[np.isfinite(cells)])
        moves = np.sign(steps[steps != 0])
        return len(moves) > 1 and bool(abs(moves.mean()) >= 2 * IN_ORDER - 1)

    is_even = _evenness(histograms) >= EVEN
    n_bins = (histograms.shares > 0).sum(1).numpy()
    is_flag = (n_bins <= 2) & np.isin(encoder.scaler.centre.numpy(), (0, 1))
    named = named_timelines(encoder, (is_even | (n_bins == 1)) & ~is_flag)
    dates = [encoder.numbers.index(name) for name in encoder.dates]
    given = [i for i, name in enumerate(encoder.numbers) if name == time]
    even = np.flatnonzero(is_even & (n_bins > 2))[:MOST_EXAMINED].tolist()
    return Timelines(
        (*given, *filter(is_in_order, dates)),
        named.seasons,
        (*named.counters, *filter(is_in_order, even)),
    )


def named_timelines(encoder: Encoder, is_even: Flags) -> Timelines:
    """Return what the names say, where the cells agree."""
    seasons, counters = [], []
    for i, centre in enumerate(encoder.scaler.centre.tolist()):
        if (name := encoder.numbers[i])[-1:].isdigit() or name in encoder.clocks:
            continue
        words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
        if is_even[i] and centre in range(LAST_OF_YEAR) and _SEASON.search(words):
            seasons.append(i)
        is_year = YEARS[0] < centre < YEARS[1] and _YEAR.search(words)
        if is_year or (is_even[i] and _COUNTS.search(words)):
            counters.append(i)
    return Timelines((), tuple(seasons), tuple(counters))


def _evenness(histograms: Histograms) -> Floats:
    shares = histograms.shares.double().numpy()
    ranks, means = shares.cumsum(1) - shares / 2 - 0.5, histograms.means.numpy()
    means = means - histograms.mean[:, None]
    spreads = (shares * ranks**2).sum(1) * (shares * means**2).sum(1)
    return np.asarray((shares * ranks * means).sum(1) / np.sqrt(spreads).clip(min=1e-12))
