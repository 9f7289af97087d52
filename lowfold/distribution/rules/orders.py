"""A number or a date that is never below some others."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from lowfold.arrays import Floats
from lowfold.distribution.rules.cells import ROWS_A_VALUE
from lowfold.distribution.rules.codes import FEW_VALUES
from lowfold.distribution.rules.domains import Domain
from lowfold.distribution.rules.eager import EagerGraph
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.preprocessing.cycles import is_monthly
from lowfold.storage import stored

CLOSE, MOST_CLOSE = 0.1, 0.03
"""Where more than this share of rows are within so many deviations of breaking an order, a
generator would often break it, and dropping those rows would thin the close calls and the ties."""
FEWEST_KEPT = 1e-5
"""The share of rows that must be left, were the generator to learn nothing of the orders."""
MOST_DROPPED = 0.8
"""The share of a derived date's draws that may fall on days or hours that it never has."""


@stored("order_rule")
class Order(Rule):
    column: str
    lower: tuple[str, ...]
    is_strict: tuple[bool, ...]
    are_dates: bool
    excess: str | None = None
    """What is learnt instead of the column: its steps above the greatest of the others."""
    domain: Domain | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.excess, *self.lower) if self.excess else ()

    @property
    def checks(self) -> tuple[str, ...]:
        return (self.column, *self.lower)

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,) if self.excess else ()

    def free(self, cells: Cells) -> None:
        if self.excess and self.domain:
            excess = cells.pop(self.column) - reduce(np.fmax, (cells[n] for n in self.lower))
            steps = self.domain.steps
            cells[self.excess] = np.floor(excess * steps + 0.5) if steps else excess

    def restore(self, cells: Values) -> None:
        if self.excess and self.domain:
            floor = reduce(lambda a, b: a.op("Max", b), (cells[name] for name in self.lower))
            excess = cells[self.excess] / (self.domain.steps or 1.0)
            cells[self] = cells[self.column] = self.domain.rounded(floor + excess)

    def broken(self, cells: Values) -> Value:
        column = cells[self.column]
        flags = [
            cells[name] >= column if is_strict else cells[name] > column
            for name, is_strict in zip(self.lower, self.is_strict, strict=True)
        ]
        if self.domain:
            # Closed hours drop many rows. Were empty cells spared, they would become too common.
            has_hours = any(self.domain.closed[1:])
            flags.append(self.domain.excludes(cells[self] if has_hours else column))
        return reduce(or_, flags)

    def describe(self) -> list[RuleDescription]:
        words = ("is no later than", "is before") if self.are_dates else ("≤", "<")
        return [
            RuleDescription(
                "order",
                [name, self.column],
                f"{quoted(name)} {words[strict]} {quoted(self.column)}.",
            )
            for name, strict in zip(self.lower, self.is_strict, strict=True)
        ]


def order_of(survey: Survey, column: str, lower: Sequence[str], domain: Domain | None) -> Order:
    """Without a `domain` the column must stay free, and rows that break the order are dropped."""
    cells = survey.cells[column]
    is_strict = tuple(not (survey.cells[name] == cells).any() for name in lower)
    are_dates = survey.types[column] == "datetime"
    floor = reduce(np.fmax, (survey.cells[name] for name in lower))
    known = ~np.isnan(cells)
    if not domain or not _is_better_derived(cells[known], floor[known], domain, are_dates):
        return Order(column, tuple(lower), is_strict, are_dates)
    name = survey.new_name(f"{column} (excess)")
    return Order(column, tuple(lower), is_strict, are_dates, name, domain)


def _is_better_derived(cells: Floats, floor: Floats, domain: Domain, is_date: bool) -> bool:
    excess, values = cells - floor, np.unique(cells)
    if np.mean(excess <= CLOSE * cells.std()) <= MOST_CLOSE or np.isnan(excess).mean() > MOST_CLOSE:
        return False
    # A sum would fall between months, or between the values of a column that has few.
    has_holes = not domain.steps or np.ptp(values) * domain.steps > len(values)
    is_few = len(values) <= min(FEW_VALUES, len(cells) / ROWS_A_VALUE)
    if (is_few and has_holes) or (is_date and is_monthly(values)):
        return False
    graph = EagerGraph()
    sums = domain.rounded(graph.value(floor + np.random.default_rng(0).permutation(excess)))
    return bool(graph.array(domain.excludes(sums)).mean() <= MOST_DROPPED)


def affordable(survey: Survey, orders: Sequence[Order]) -> list[Order]:
    """Leave out the costliest of the orders that drop rows, if together they might drop all."""
    rows, others = survey.sample, np.roll(survey.sample, 1)

    def cost(order: Order) -> float:
        floor = reduce(np.fmax, (survey.cells[name][others] for name in order.lower))
        return 0.0 if order.excess else float(np.mean(floor > survey.cells[order.column][rows]))

    costs = np.array([cost(order) for order in orders])
    cheapest = np.argsort(costs, kind="stable")
    return [orders[i] for i in np.sort(cheapest[np.cumprod(1 - costs[cheapest]) >= FEWEST_KEPT])]
