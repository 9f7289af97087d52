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
from lowfold.preprocessing.numbers import Scaler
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
ROUNDING = 1e-6


@stored("running_dates")
class RunningDates:
    columns: tuple[int, ...]
    """The dates among the number columns."""
    leaders: tuple[int, ...]
    """For each, the date that it advances with. That is often itself."""
    last: Tensor
    """(dates,): the last day of each one's leader."""

    @cached_property
    def leader_of(self) -> dict[int, int]:
        return dict(zip(self.columns, self.leaders, strict=True))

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
        return cells.index_add(1, torch.tensor(self.columns), -lapses)

    def carried_back(self, gradients: Tensor, scaled: Tensor, scaler: Scaler) -> Tensor:
        """Turn gradients by the held cells into those by the given ones.

        Shapes: (rows, number columns) twice, the second as the scaler left the held cells.
        """
        leaders = torch.tensor(self.leaders)
        ends = (self.last - scaler.centre[leaders]) / scaler.scale[leaders]
        is_later = scaled[:, leaders] > ends - ROUNDING
        return gradients.index_add(1, leaders, -gradients[:, list(self.columns)] * is_later)


def fit_running_dates(cells: Floats, columns: Sequence[int], greatest: Tensor) -> RunningDates:
    """Shapes: (rows, number columns), the dates among them, (number columns,)."""
    days = pd.DataFrame(cells[:, columns])
    # The date on which a row was made ends sharply, and what is counted from it reaches further.
    spans = (days.quantile(1 - ENDS) - days.quantile(ENDS)).to_numpy()
    order, tamed = np.lexsort((spans, days.isna().mean() > GAPPY)), without_slips(days).to_numpy()
    positions = np.array(columns)
    leaders, is_free = positions.copy(), np.ones(len(columns), dtype=np.bool_)
    for i in order[spans[order] > 0][:MOST_LEADERS]:
        if is_free[i] and (family := is_free & _follow(tamed, tamed[:, [i]])).sum() > 1:
            leaders[family], is_free[family] = positions[i], False
    return RunningDates(tuple(columns), tuple(leaders.tolist()), greatest[leaders])


def without_slips(days: pd.DataFrame) -> pd.DataFrame:
    """Draw in each column's few farthest cells."""
    low = days.quantile(SLIPS, interpolation="higher")
    return days.clip(low, days.quantile(1 - SLIPS, interpolation="lower"), axis=1)


@np.errstate(all="ignore")
def _follow(days: Floats, leader: Floats) -> Flags:
    """Shapes: (rows, dates), (rows, 1), with NaN for an empty cell -> (dates,)."""
    known = np.isfinite(days + leader)
    counts = known.sum(0)
    x, y = (
        np.where(known, cells - np.where(known, cells, 0).sum(0) / counts, 0)
        for cells in (leader, days)
    )
    xx, xy, yy = ((first * second).sum(0) for first, second in ((x, x), (x, y), (y, y)))
    return np.asarray((xy > FOLLOWING * xx) & (counts * xy**2 > STANDARD_ERRORS**2 * xx * yy))
