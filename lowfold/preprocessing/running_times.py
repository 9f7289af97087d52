"""Reads a row from after the table's end as if it were made on the last day.

Every row to come is later, and out there a kernel or a network bends even where the date does not
matter. Dates that advance together, such as an order's and its delivery's, go back by the same
time, which keeps the time between them.
"""

from functools import cached_property

import torch
from torch import Tensor

from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.numbers import Scaler
from lowfold.preprocessing.repeated_times import RepeatedTime
from lowfold.storage import stored

ROUNDING = 1e-6


@stored("running_times")
class RunningTimes:
    columns: tuple[int, ...]
    """The dates that say when a row was made, those that advance with them, and idle counters."""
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
            change = repeat(held[:, repeat.date]) - repeat(cells[:, repeat.date])
            held[:, repeat.column] += change.nan_to_num()
        return held

    def carried_back(self, gradients: Tensor, scaled: Tensor, scaler: Scaler) -> Tensor:
        """Turn gradients by the held cells into those by the given ones.

        Shapes: (rows, number columns) twice, the second as the scaler left the held cells.
        """
        leaders = torch.tensor(self.leaders)
        ends = (self.last - scaler.centre[leaders]) / scaler.scale[leaders]
        is_later = (scaled[:, leaders] > ends - ROUNDING) & ~self.by_years
        return gradients.index_add(1, leaders, -gradients[:, list(self.columns)] * is_later)
