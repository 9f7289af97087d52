"""What the cells of a derived column may be, since no generator matches it to the real one."""

import math

import numpy as np

from lowfold.arrays import Floats, pooled
from lowfold.distribution.rules.cells import ROWS_A_VALUE, on_grid
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.graph.value import Value
from lowfold.storage import stored

ROWS_A_RANGE, FEW_DERIVED = 6, 3
"""About four rows' worth of draws fall outside a column's range. Unless a table has so many rows
for each derived column, or so few of those, ranges are widened lest they drop too many."""
CYCLES = ((1.0, 7), (24.0, 24))
"""Weekdays and hours: their number in a day, and in a cycle."""


@stored("rule_domain")
class Domain:
    steps: float
    """Cells are whole numbers of these in one unit, or anything if it is zero."""
    least: float
    most: float
    closed: tuple[tuple[int, ...], ...] = ()
    """For a date, the places in each of `CYCLES` that it never has."""

    def rounded(self, values: Value) -> Value:
        return (values * self.steps).op("Round") / self.steps if self.steps else values

    def excludes(self, values: Value) -> Value:
        flags = (values < self.least) | (values > self.most)
        for places, (a_day, length) in zip(self.closed, CYCLES, strict=False):
            counts = (values * a_day + 1e-9).op("Floor")
            place = counts - (counts / float(length)).op("Floor") * float(length)
            for closed in places:
                flags = flags | place.op("Equal", float(closed))
        return flags


def domain_of(survey: Survey, name: str, n_derived: int = 1) -> Domain:
    """Its ends are means of three cells, as a free column's are, and so no row's own."""
    cells, steps = survey.cells[name], survey.steps(name)
    ordered = np.sort(cells[~np.isnan(cells)])
    distinct = ordered[np.diff(ordered, prepend=-np.inf) > 0]
    ends = np.array([pooled(ordered[:3])[0], pooled(ordered[-3:])[0]])
    if len(distinct) * ROWS_A_VALUE <= len(ordered):
        ends = ordered[[0, -1]]
    elif n_derived > max(len(ordered) / ROWS_A_RANGE, FEW_DERIVED):
        wider = ends + np.ptp(ends) * np.array([-0.5, 0.5])
        ends = np.where(ordered[[0, -1]] * wider <= 0, 0.0, wider)
    cycles = [cycle for cycle in CYCLES if survey.types[name] == "datetime" and cycle[0] <= steps]
    least, most = on_grid(ends, steps).tolist()
    return Domain(steps, least, most, tuple(_closed(distinct, *cycle) for cycle in cycles))


def _closed(days: Floats, a_day: float, length: int) -> tuple[int, ...]:
    closed = np.setdiff1d(np.arange(length), np.floor(days * a_day + 1e-9) % length)
    surprise = -len(days) * math.log(1 - len(closed) / length)
    return tuple(closed.tolist()) if is_convincing(surprise, math.comb(length, len(closed))) else ()
