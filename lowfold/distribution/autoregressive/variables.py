"""A table's columns as the variables that are generated in turn."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import ndimage

from lowfold.arrays import Flags, Floats, Integers
from lowfold.distribution.autoregressive.rounding import CLOCK_STEPS, DECIMAL_STEPS, Step
from lowfold.distribution.columns import DAY
from lowfold.distribution.margins import has_few_values, is_scheduled, own_values
from lowfold.preprocessing.categories import Category
from lowfold.preprocessing.cycles import WEEK, YEAR

FEWEST_ORDERED = 5
"""A number column with fewer values is generated as a category is."""
ATOM_SHARE, ATOM_PERSONS, ATOM_PEAK, PEAK_REACH, MOST_ATOMS = 0.01, 10, 4.0, 4, 8
"""A value is a point mass if it has that share of the cells, so many persons, and so many times
the cells of any of the next few values on each side."""
FEWEST_WEEKS = 8
"""Few days are each learnt for themselves, unless they fill so many weeks."""


@dataclass(frozen=True)
class Variable:
    name: str
    """The column that it is, or is a part of."""
    cells: Floats
    """A category's are positions among its levels. NaN is empty."""
    usable: Flags
    """False for a level that is never generated, and for the lesser parts of an empty date."""
    atoms: Floats
    """The point masses, commonest first. One may be NaN."""
    unit: float = 1.0
    """A column is the sum of its variables, each times this."""
    steps: tuple[Step, ...] = DECIMAL_STEPS
    year: float = 0.0
    """A year in its own unit, if it counts time over more than one."""
    snaps: bool = False
    """Whether a cell must be a value that occurs, however many there are."""

    def which_atom(self) -> Integers:
        """Return each cell's position among the atoms, or -1."""
        return np.asarray(pd.Index(self.atoms).get_indexer(pd.Index(self.cells)), np.int64)

    @cached_property
    def is_discrete(self) -> bool:
        return bool((self.which_atom()[self.usable] >= 0).all())


def category_variable(category: Category, cells: pd.Series) -> Variable:
    inputs = category.inputs(category.known.find(cells))
    atoms = np.argsort(-np.bincount(inputs[inputs >= 0], minlength=category.width), kind="stable")
    return Variable(category.name, inputs.astype(float), inputs >= 0, atoms.astype(float))


def number_variable(
    name: str, cells: Floats, persons: Integers, usable: Flags | None = None
) -> Variable:
    usable = np.ones(len(cells), np.bool_) if usable is None else usable
    cells = np.where(np.isfinite(cells), cells + 0.0, np.nan)
    return Variable(name, cells, usable, _atoms(cells[usable], persons[usable]))


def date_variables(name: str, days: Floats, persons: Integers) -> Iterator[Variable]:
    """Yield a date's week, weekday and time of day, which one smooth density could not give."""
    known = np.isfinite(days)
    if not known.any():
        yield number_variable(name, days, persons)
        return
    whole, milliseconds = np.divmod(np.round(days * DAY * 1e3), DAY * 1e3)
    if milliseconds[known].any() and has_few_values(days[known], persons[known]):
        yield replace(number_variable(name, days, persons), snaps=True)
        return
    is_listed = is_scheduled(whole[known]) or (
        has_few_values(whole[known], persons[known]) and not _fill_weeks(whole[known])
    )
    span = np.ptp(whole[known])
    unit = 1.0 if is_listed or span < WEEK else WEEK
    counts = whole // unit
    yield replace(
        number_variable(name, counts, persons),
        unit=unit,
        steps=((1, 1),),
        year=YEAR / unit * (span > YEAR),
        # Where weeks are well filled, an empty one is a closed season.
        snaps=is_listed or has_few_values(counts[known], persons[known], np.inf),
    )
    if unit == WEEK:
        weekdays = number_variable(name, whole % WEEK, persons, known)
        yield replace(weekdays, atoms=np.unique(weekdays.cells[known]))
    if milliseconds[known].any():
        seconds = number_variable(name, milliseconds / 1e3, persons, known)
        yield replace(seconds, unit=1 / DAY, steps=CLOCK_STEPS)


def _fill_weeks(days: Floats) -> bool:
    """Whether every day of the span is there, on the weekdays that ever are."""
    span = np.arange(days.min(), days.max() + 1)
    due = span[np.isin(span % WEEK, days % WEEK)]
    return len(span) >= WEEK * FEWEST_WEEKS and len(due) == len(np.unique(days))


def _atoms(cells: Floats, persons: Integers) -> Floats:
    known = ~np.isnan(cells)
    values, counts = np.unique(cells[known], return_counts=True)
    owners = np.unique(own_values(cells[known], persons[known]), return_counts=True)[1]
    is_atom = owners > 1
    if len(values) >= FEWEST_ORDERED:
        around = np.arange(-PEAK_REACH, PEAK_REACH + 1) != 0
        beside = ndimage.maximum_filter(counts, footprint=around, mode="constant")
        is_atom = (counts >= ATOM_SHARE * len(cells)) & (counts >= ATOM_PEAK * beside)
        is_atom &= owners >= ATOM_PERSONS
    values, counts = values[is_atom], counts[is_atom]
    order = np.argsort(-counts, kind="stable")[:MOST_ATOMS]
    return np.concatenate([np.full(int(not known.all()), np.nan), values[order]])
