"""A category or a code that determines other columns."""

from collections.abc import Collection, Iterator
from functools import reduce
from operator import or_

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import (
    FEW_VALUES,
    CodeList,
    as_column,
    as_table,
    code_list,
    looks_like_codes,
)
from lowfold.distribution.rules.dependencies import Dependency, value_table
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

FINE_LEVELS, COARSER = 32, 2
"""Beside a key with more levels, a generator also learns each category that has so many times
fewer: it would not find their effects level by level."""
MOST_LOST = 0.005
"""The share of rows that may have no key and a value that no key gives, in a derived column."""


@stored("looked_up_column")
class LookedUp:
    name: str
    values: tuple[str, ...] | tuple[float, ...]
    """One for each key."""
    is_learnt: bool
    """Whether it stays among the free columns."""
    is_derived: bool
    """If not, it only has to agree: another key gives it, or this one is too often empty."""


@stored("lookup_rule")
class Lookup(Rule):
    key: str
    keys: CodeList
    columns: tuple[LookedUp, ...]
    """The finest first."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.key,) if self.gives else ()

    @property
    def checks(self) -> tuple[str, ...]:
        return (self.key, *(column.name for column in self.columns if not column.is_derived))

    @property
    def gives(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns if column.is_derived)

    def free(self, cells: Cells) -> None:
        if not self.gives:
            return
        at = self.keys.find(cells[self.key])
        if (at < 0).any():
            at = self._with_stand_ins(at, cells)
            cells[self.key] = self.keys.array[at]
        for column in self.columns:
            if column.is_derived:
                del cells[column.name]
                if column.is_learnt:
                    cells[column.name] = as_column(column.values)[at]

    def _with_stand_ins(self, at: Integers, cells: Cells) -> Integers:
        """Give a row whose key is empty, or its own, that of a row with the nearest value."""
        random = np.random.default_rng(0)
        wanted = pd.factorize(cells[self.gives[0]], sort=True)[0]
        known, unknown = np.flatnonzero(at >= 0), np.flatnonzero(at < 0)
        if not len(known):
            return np.zeros_like(at)
        known = known[np.argsort(wanted[known], kind="stable")]
        ranks = wanted[known]
        nearest = ranks[np.searchsorted(ranks, wanted[unknown]).clip(max=len(known) - 1)]
        first, last = np.searchsorted(ranks, nearest), np.searchsorted(ranks, nearest, "right")
        is_blank = is_empty(cells[self.gives[0]])[unknown]
        first[is_blank], last[is_blank] = 0, len(known)
        at[unknown] = at[known[random.integers(first, last)]]
        return at

    def restore(self, cells: Values) -> None:
        if self.gives:
            cells[self] = self.keys.positions(cells[self.key])
        for column in self.columns:
            if column.is_derived:
                cells[column.name] = cells[self].look_up(as_table(as_column(column.values)))

    def broken(self, cells: Values) -> Value:
        flags = [cells[self] < 0] if self.gives else []
        if checked := [column for column in self.columns if not column.is_derived]:
            at = self.keys.positions(cells[self.key])
            flags += [(at >= 0) & differs(c.values, at, cells[c.name]) for c in checked]
        return reduce(or_, flags)

    def levels(self) -> dict[str, tuple[str, ...]]:
        texts = [c for c in self.columns if c.is_derived and isinstance(c.values[0], str)]
        return {column.name: tuple(dict.fromkeys(map(str, column.values))) for column in texts}

    def describe(self) -> list[RuleDescription]:
        return [
            RuleDescription(
                "lookup", [self.key, c.name], f"{quoted(self.key)} determines {quoted(c.name)}."
            )
            for c in self.columns
        ]


def differs(table: tuple[str, ...] | tuple[float, ...], at: Value, cells: Value) -> Value:
    values = as_column(table)
    if values.dtype != object:
        return (cells - at.look_up(values)).op("Abs") > 0.0
    codes = {level: i for i, level in enumerate(dict.fromkeys(values))}
    given = cells.recoded(codes | {"": -1}, len(codes))
    return (given >= 0) & ~given.op("Equal", at.look_up(np.array([codes[v] for v in values])))


def lookups_of(survey: Survey, dependencies: Collection[Dependency]) -> Iterator[Lookup]:
    """Give each column to its coarsest key, so that a chain is followed link by link."""
    place = {name: i for i, name in enumerate(survey.types)}

    def fineness(name: str) -> tuple[int, bool, int]:
        return len(survey.tally(name).values), survey.types[name] == "category", -place[name]

    keys: dict[str, set[str]] = {}
    for key, name in dependencies:
        if fineness(key) > fineness(name):
            keys.setdefault(name, set()).add(key)
    columns: dict[str, list[LookedUp]] = {}
    for name in sorted(keys, key=fineness, reverse=True):
        indirect = {far for near in keys[name] - survey.gappy for far in keys.get(near, ())}
        direct = sorted(keys[name] - indirect, key=fineness)
        for key in direct:
            tally, column = survey.tally(key), survey.tally(name)
            table = value_table(tally, column)[tally.shared]
            table[table < 0] = column.n_groups.argmax()
            is_coarse = FINE_LEVELS < len(table) >= COARSER * len(column.values)
            is_learnt = len(direct) > 1 or (is_coarse and len(column.values) <= FEW_VALUES)
            lost = (tally.of_row < 0) & (column.of_row >= 0) & ~np.isin(column.of_row, table)
            is_derived = key == direct[0] and lost.mean() <= MOST_LOST
            values = tuple(column.values[table].tolist())
            columns.setdefault(key, []).append(LookedUp(name, values, is_learnt, bool(is_derived)))
    for key, some in columns.items():
        tally = survey.tally(key)
        yield Lookup(key, code_list(survey, key, tally.values[tally.shared]), tuple(some))


def key_order(survey: Survey, key: str, dependencies: Collection[Dependency]) -> Integers:
    """Order codes by what they determine, coarsest first, so that like codes lie side by side."""
    tally = survey.tally(key)
    if survey.types[key] != "category" and not looks_like_codes(survey, key):
        return np.arange(len(tally.values))
    columns = [survey.tally(name) for given, name in dependencies if given == key]
    columns.sort(key=lambda column: -len(column.values))
    return np.lexsort([value_table(tally, column) for column in columns])
