"""A number or a date that is never below some others."""

from collections.abc import Sequence
from functools import reduce
from operator import or_

import numpy as np

from lowfold.distribution.rules.cells import Domain
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

CLOSE, MOST_CLOSE = 0.1, 0.03
"""Where more than this share of rows are within so many deviations of breaking an order, a
generator would often break it, and dropping those rows would thin the close calls and the ties."""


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
            cells[self.column] = self.domain.rounded(floor + excess)

    def broken(self, cells: Values) -> Value:
        column = cells[self.column]
        flags = [
            cells[name] >= column if is_strict else cells[name] > column
            for name, is_strict in zip(self.lower, self.is_strict, strict=True)
        ]
        return reduce(or_, flags + ([self.domain.excludes(column)] if self.domain else []))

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
    known = ~np.isnan(cells)
    excess = (cells - reduce(np.fmax, (survey.cells[name] for name in lower)))[known]
    is_close = np.mean(excess <= CLOSE * cells[known].std()) > MOST_CLOSE
    if not domain or not is_close or np.isnan(excess).mean() > MOST_CLOSE:
        return Order(column, tuple(lower), is_strict, are_dates)
    name = survey.new_name(f"{column} (excess)")
    return Order(column, tuple(lower), is_strict, are_dates, name, domain)
