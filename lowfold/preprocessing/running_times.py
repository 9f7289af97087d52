"""Reads a row from after the table's end as if it were made on the last day.

Every row to come is later, and out there a kernel or a network bends even where the date does not
matter. Dates that advance together, such as an order's and its delivery's, go back by the same
time, which keeps the time between them.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats
from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.numbers import Scaler
from lowfold.preprocessing.repeated_times import RepeatedTime, centred_products, find_repeats
from lowfold.storage import stored

FOLLOWING, STANDARD_ERRORS = 0.5, 3.0
"""A date follows another if it surely advances with it, and by more than this share of the time.
One that does not, such as a product's launch, may stand for a kind of row and must stay put."""
SLIPS = 0.01
"""The share of cells at each end of a column that may be mistyped without swaying a mean."""
ENDS = 0.005
"""The share of dates left out at each end of a span. More blurs the ends, and less keeps slips."""
GAPPY = 0.1
"""A date with more than this share of empty cells is the last to lead: they move no follower."""
MOST_LEADERS = 8
"""So many dates are searched for followers. Each costs a pass over every date."""
FEWEST_ROWS = 8
ROUNDING = 1e-6


@stored("running_times")
class RunningTimes:
    columns: tuple[int, ...]
    """The number columns that are dates, or that count the time."""
    leaders: tuple[int, ...]
    """For each, the date that it advances with, or else itself."""
    last: Tensor
    """(columns,): the last value of each one's leader."""
    repeats: tuple[RepeatedTime, ...] = ()
    seasonal: tuple[int, ...] = ()
    """The leaders that go back by whole years, to a day on which their season was seen."""

    @cached_property
    def leader_of(self) -> dict[int, int]:
        return dict(zip(self.columns, self.leaders, strict=True))

    @cached_property
    def by_years(self) -> Tensor:
        """(columns,) of flags."""
        return torch.tensor([leader in self.seasonal for leader in self.leaders])

    def pace(self, column: int, scaler: Scaler) -> Tensor:
        """Return how far the other dates advance with one unit of a column, all as scaled.

        Shapes: (number columns,).
        """
        pace = torch.zeros_like(scaler.scale)
        for other, leader in self.leader_of.items():
            if leader == self.leader_of.get(column) and other != column:
                pace[other] = scaler.scale[column] / scaler.scale[other]
        return pace

    def held(self, cells: Tensor) -> Tensor:
        """Shapes: (rows, number columns) in their own units -> the same."""
        lapses = (cells[:, list(self.leaders)] - self.last).clamp_min(0).nan_to_num(posinf=0)
        lapses = torch.where(self.by_years, (lapses / YEAR).ceil() * YEAR, lapses)
        held = cells.index_add(1, torch.tensor(self.columns), -lapses)
        for repeat in self.repeats:
            days, given = held[:, repeat.date], cells[:, repeat.column]
            is_moved = (days < cells[:, repeat.date]) & given.isfinite()
            held[:, repeat.column] = torch.where(is_moved, repeat(days), given)
        return held

    def carried_back(self, gradients: Tensor, scaled: Tensor, scaler: Scaler) -> Tensor:
        """Turn gradients by the held cells into those by the given ones.

        Shapes: (rows, number columns) twice, the second as the scaler left the held cells.
        """
        leaders = torch.tensor(self.leaders)
        ends = (self.last - scaler.centre[leaders]) / scaler.scale[leaders]
        is_later = (scaled[:, leaders] > ends - ROUNDING) & ~self.by_years
        return gradients.index_add(1, leaders, -gradients[:, list(self.columns)] * is_later)


def fit_running_times(cells: Floats, columns: Sequence[int], greatest: Tensor) -> RunningTimes:
    """Shapes: (rows, number columns), the dates among them, (number columns,)."""
    days = pd.DataFrame(cells[:, columns])
    # The date on which a row was made ends sharply, and what is counted from it reaches further.
    spans = (days.quantile(1 - ENDS) - days.quantile(ENDS)).to_numpy()
    order, tamed = np.lexsort((spans, days.isna().mean() > GAPPY)), without_slips(days).to_numpy()
    positions = np.array(columns)
    leaders, is_free = positions.copy(), np.ones(len(columns), dtype=np.bool_)
    for i in order[spans[order] > 0][:MOST_LEADERS]:
        if is_free[i] and (family := is_free & _follow(tamed, tamed[:, i])).sum() > 1:
            leaders[family], is_free[family] = positions[i], False
    repeats = {
        repeat.column: repeat
        for i in order[(leaders == positions)[order]][:MOST_LEADERS]
        if (is_usual := tamed[:, i] == cells[:, columns[i]]).sum() >= FEWEST_ROWS
        for repeat in find_repeats(cells[is_usual], columns[i])
        if repeat.column not in columns
    }
    return RunningTimes(
        tuple(columns), tuple(leaders.tolist()), greatest[leaders], tuple(repeats.values())
    )


def without_slips(days: pd.DataFrame) -> pd.DataFrame:
    """Draw in each column's few farthest cells."""
    low = days.quantile(SLIPS, interpolation="higher")
    return days.clip(low, days.quantile(1 - SLIPS, interpolation="lower"), axis=1)


def _follow(days: Floats, leader: Floats) -> Flags:
    counts, xx, xy, yy = centred_products(days, leader)
    return np.asarray((xy > FOLLOWING * xx) & (counts * xy**2 > STANDARD_ERRORS**2 * xx * yy))
