"""A number column's own distribution, as knots that give no single person's value away."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers, pooled
from lowfold.preprocessing.cycles import is_monthly

N_KNOTS = 513
FEW_VALUES, PERSONS_A_VALUE = 100, 5
"""A column of so few values, which average so many persons, is given only those values."""
NEIGHBOURS, BREAK = 5, 100.0
"""No cell is put in a stretch so many times as wide as the nearest values on each side span."""
MONTHS, DATES_A_PLACE, MOST_PLACES = 12, 4, 4
"""So many dates a month apart are a schedule. So are so many on each of so few days of a month."""
TAIL_CELLS, TAIL_REACH = 10, 3.0
"""No cell lies further beyond the third from an end than this many times the span from there to
the tenth. Less would cut a heavy tail short."""


@dataclass(frozen=True)
class Margin:
    levels: Floats
    """The share of the cells at or under each value."""
    values: Floats
    snaps: bool
    """Whether a cell must be one of the values. Otherwise they are joined by lines."""

    def knots(self, outputs: Floats) -> Floats:
        """Return the monotone map that gives `outputs` this distribution. Shapes: (2, knots)."""
        return np.stack([quantiles(np.sort(outputs), self.levels), self.values])


def has_few_values(cells: Floats, persons: Integers, most: float = FEW_VALUES) -> bool:
    return _are_few(np.unique(own_values(cells, persons), return_counts=True)[1], most)


def _are_few(owners: Integers, most: float = FEW_VALUES) -> bool:
    """Beside a spike, many values that are each one person's are amounts and no closed list."""
    is_open = (owners == 1).sum() >= max(NEIGHBOURS, len(owners) / 2)
    return bool(len(owners) <= few_values(int(owners.sum()), most) and not is_open)


def few_values(n_cells: int, most: float = FEW_VALUES) -> float:
    """Return the most different values with which a column of so many cells snaps to them."""
    return max(min(most, n_cells // PERSONS_A_VALUE), 2)


def is_scheduled(days: Floats) -> bool:
    """Whether dates keep to some days of the month, so that one between them would be wrong."""
    distinct = np.unique(days)
    # Counted from the day after, every month ends on the same day.
    after = (np.floor(distinct) + 1).astype("datetime64[D]")
    n_places = len(np.unique(after - after.astype("datetime64[M]")))
    if len(distinct) >= MONTHS and is_monthly(distinct):
        return True
    is_daily = len(np.unique(after)) == len(distinct)
    return is_daily and n_places <= min(len(distinct) / DATES_A_PLACE, MOST_PLACES)


def fit_margin(
    cells: Floats, persons: Integers, n_knots: int = N_KNOTS, *, snaps: bool | None = None
) -> Margin:
    """`cells` are all known. A value that one person repeats counts once, unless it snaps."""
    distinct, counts = np.unique(cells, return_counts=True)
    real = own_values(cells, persons)
    owners = np.unique(real, return_counts=True)[1]
    if _are_few(owners) if snaps is None else snaps:
        # As with a category's levels, a value that only one person has would point to them.
        shared = owners > 1
        shared |= len(distinct) <= 2 or not _are_few(owners, np.inf)
        return Margin(counts[shared].cumsum() / counts[shared].sum(), distinct[shared], snaps=True)
    breaks = _breaks(real := _top_coded(real))
    real = np.concatenate([pooled(part) for part in np.split(real, breaks)])
    # A break has a knot on each side, both at the same level.
    places = (last := max(len(real) - 1, 1)) * crowded_levels(n_knots)
    places = places[~np.isin(np.ceil(places), breaks)]
    values = np.r_[quantiles(real, places / last), real[breaks - 1], real[breaks]]
    places = np.r_[places, breaks - 0.5, breaks - 0.5]
    return Margin(np.sort(places) / last, np.sort(values), snaps=False)


def own_values(cells: Floats, persons: Integers) -> Floats:
    """Return the cells in order, with each person's equal cells as one."""
    order = np.lexsort((persons, cells))
    cells, persons = cells[order], persons[order]
    is_new = (np.diff(cells, prepend=np.nan) != 0) | (np.diff(persons, prepend=0) != 0)
    return np.asarray(cells[is_new])


def crowded_levels(count: int) -> Floats:
    """Return levels from 0 to 1 that crowd towards the tails."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, count))) / 2)


def quantiles(ordered: Floats, levels: Floats) -> Floats:
    return np.interp(levels * (len(ordered) - 1), np.arange(len(ordered)), ordered)


def _top_coded(ordered: Floats) -> Floats:
    """Draw in the two cells at each end, since a mean of three would spell out a lone outlier."""
    if len(ordered) < 2 * TAIL_CELLS:
        return ordered
    third, inner = ordered[[2, -3]], ordered[[TAIL_CELLS - 1, -TAIL_CELLS]]
    return np.asarray(ordered.clip(*(third + TAIL_REACH * (third - inner))))


def _breaks(ordered: Floats) -> Integers:
    """Return where each new stretch of cells starts, as after a code such as -999."""
    firsts = np.flatnonzero(np.diff(ordered) > 0) + 1
    distinct = ordered[np.r_[0, firsts]]
    at = np.arange(len(firsts))
    below = distinct[at] - distinct[(at - NEIGHBOURS).clip(min=0)]
    above = distinct[(at + 1 + NEIGHBOURS).clip(max=len(firsts))] - distinct[at + 1]
    is_break = np.diff(distinct) > BREAK * np.maximum(below, above)
    is_break &= np.minimum(firsts, len(ordered) - firsts) >= NEIGHBOURS
    return np.asarray(firsts[is_break])
