"""Number columns that repeat a date, as a timestamp does, or its year.

Beside a date that is held, one that ran on would make a row unlike any in training.
"""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.preprocessing.cycles import YEAR
from lowfold.storage import stored

SAME_CLOCK = 0.9995
"""How closely a number must follow a date, or its year, to be telling the same time."""
CLOCK_ROWS, FEWEST_ROWS = 400, 8


@stored("repeated_time")
class RepeatedTime:
    column: int
    date: int
    """Both are positions among the number columns."""
    by_year: bool
    slope: float

    def __call__(self, days: Tensor) -> Tensor:
        """Return the column's value on these days, but for a constant."""
        return self.slope * ((days / YEAR).floor() if self.by_year else days)


def find_repeats(cells: Floats, date: int) -> Iterator[RepeatedTime]:
    """Shapes: (rows, number columns), in rows whose date is known and no slip."""
    cells = cells[:: len(cells) // CLOCK_ROWS + 1]
    days = cells[:, date]
    years = days.astype("datetime64[D]").astype("datetime64[Y]").astype(np.float64)
    for times in (days, years):
        for column in np.flatnonzero(abs(correlations(cells, times)) > SAME_CLOCK).tolist():
            count, xx, xy, _ = centred_products(cells[:, [column]], times)[:, 0].tolist()
            if count >= max(len(cells) / 2, FEWEST_ROWS):
                yield RepeatedTime(column, date, times is years, xy / xx)


@np.errstate(all="ignore")
def correlations(cells: Floats, times: Floats) -> Floats:
    """Shapes: (rows, columns), (rows,) -> (columns,), with NaN for one that is constant."""
    _, xx, xy, yy = centred_products(cells, times)
    return np.asarray(xy / np.sqrt(xx * yy))


@np.errstate(all="ignore")
def centred_products(cells: Floats, times: Floats) -> Floats:
    """Return each column's count and sums of products with the times, in rows that have both.

    Shapes: (rows, columns), (rows,) -> (4, columns).
    """
    known = np.isfinite(cells + times[:, None])
    counts = known.sum(0)
    x, y = (
        np.where(known, given - np.where(known, given, 0).sum(0) / counts, 0)
        for given in (times[:, None], cells)
    )
    return np.stack([counts, (x * x).sum(0), (x * y).sum(0), (y * y).sum(0)])
