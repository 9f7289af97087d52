"""A column that a date's place in the calendar settles: its year, its weekday's name, a season."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import get_args

import numpy as np

from lowfold.arrays import Floats
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import CodeList, as_column, as_table
from lowfold.distribution.rules.date_parts import Part, date_part
from lowfold.distribution.rules.dependencies import UNSHARED_KEYS, Screen, surprise, value_table
from lowfold.distribution.rules.eager import EagerGraph
from lowfold.distribution.rules.lookups import FINE_LEVELS, MOST_LOST, differs
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, is_convincing
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

MOST_DATES = 16
"""Each part of each is compared with every column."""


@stored("calendar_rule")
class Calendar(Rule):
    column: str
    date: str
    part: Part
    keys: CodeList | None = None
    """The parts that occur. Without them the column is the part itself."""
    values: tuple[str, ...] | tuple[float, ...] = ()
    is_derived: bool = True
    """If not, it only has to agree: another rule gives it, or the date is too often empty."""
    is_learnt: bool = False
    """Whether it stays among the free columns, for the sake of its effects on the others."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.date,) if self.is_derived else ()

    @property
    def checks(self) -> tuple[str, ...]:
        return (self.date, self.column)

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,) if self.is_derived else ()

    def free(self, cells: Cells) -> None:
        if self.is_derived and not self.is_learnt:
            del cells[self.column]

    def restore(self, cells: Values) -> None:
        if self.is_derived:
            cells[self.column] = cells[self] = self._places(cells)
            if self.keys:
                cells[self.column] = cells[self].look_up(as_table(as_column(self.values)))

    def broken(self, cells: Values) -> Value | None:
        if self.is_derived:
            return cells[self] < 0 if self.keys else None
        at = self._places(cells)
        if not self.keys:
            return (cells[self.column] - at).op("Abs") > 0.0
        return (at >= 0) & differs(self.values, at, cells[self.column])

    def _places(self, cells: Values) -> Value:
        parts = date_part(cells[self.date], self.part)
        return self.keys.positions(parts) if self.keys else parts

    def levels(self) -> dict[str, tuple[str, ...]]:
        texts = tuple(dict.fromkeys(value for value in self.values if isinstance(value, str)))
        return {self.column: texts} if texts and self.is_derived else {}

    def describe(self) -> list[RuleDescription]:
        column, part = quoted(self.column), f"{self.part} of {quoted(self.date)}"
        text = f"The {part} determines {column}." if self.keys else f"{column} is the {part}."
        return [RuleDescription("lookup", [self.date, self.column], text)]


def find_calendars(survey: Survey, names: Sequence[str]) -> list[Calendar]:
    """Give each column to the first date that settles it, and dates with times come first."""
    dates = [name for name in names if survey.types[name] == "datetime"]
    dates = sorted(dates, key=lambda name: survey.steps(name) == 1)[:MOST_DATES]
    if not dates:
        return []
    sampled = {name: survey.cells[name][survey.sample] for name in names}
    keys = {(d, part): _parts(sampled[d], part) for d, part in product(dates, get_args(Part))}
    screen, found = Screen(survey, [*sampled.values(), *keys.values()]), dict[str, Calendar]()
    for i, ((date, part), parts) in enumerate(keys.items(), len(names)):
        if part == "day":
            settled = [name for name in dates if not (np.abs(sampled[name] - parts) > 0).any()]
        else:
            settled = [names[j] for j in screen.determined(i) if j < len(names)]
        taken = {date, *found, *(rule.date for rule in found.values())}
        if date not in found and (settled := [name for name in settled if name not in taken]):
            rules = _confirmed(survey, date, part, settled, len(keys) * len(names))
            found |= {rule.column: rule for rule in rules}
    return list(found.values())


def _parts(dates: Floats, part: Part) -> Floats:
    graph = EagerGraph()
    return graph.array(date_part(graph.value(dates), part))


def _confirmed(
    survey: Survey, date: str, part: Part, names: Collection[str], n_candidates: int
) -> Iterator[Calendar]:
    key = survey.new_name(f"{date} ({part})")
    survey.cells[key] = parts = _parts(survey.cells[date], part)
    tally = survey.tally(key)
    for name in names:
        cells, column = survey.cells[name], survey.tally(name)
        known, is_dated = ~is_empty(cells), ~np.isnan(parts)
        is_derived = bool((known & ~is_dated).mean() <= MOST_LOST)
        rule = Calendar(name, date, part, None, (), is_derived, len(column.values) <= FINE_LEVELS)
        both = known & is_dated
        if (cells[both] == parts[both]).all():
            # A date that equals another is a copy, which is a sum.
            is_copy = (cells[both] == survey.cells[date][both]).all()
            shares = np.bincount(column.of_row[both & survey.independent(cells)])
            shares = shares[shares > 0]
            if not is_copy and is_convincing(-shares @ np.log(shares / shares.sum()), n_candidates):
                yield rule
        elif part != "day" and is_convincing(surprise(survey, key, column), n_candidates):
            table = value_table(tally, column)
            listed = tally.shared & (table >= 0)
            if tally.n_groups[~listed].sum() <= UNSHARED_KEYS * tally.n_groups.sum():
                keys = CodeList(tuple(tally.values[listed].tolist()), 1.0)
                yield replace(rule, keys=keys, values=tuple(column.values[table[listed]].tolist()))
