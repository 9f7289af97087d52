"""Codes that must exist, such as postcodes, and levels that are more than one group's own."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Floats, Integers
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.protocol import Cells, Column, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, Tally, is_convincing
from lowfold.errors import quoted
from lowfold.graph.value import Value
from lowfold.preprocessing.categories import MOST_FLAGS
from lowfold.preprocessing.column_names import Meaning, meaning_of
from lowfold.storage import stored

FEW_VALUES, GROUPS_A_VALUE = 100, 10
"""A generator gives only the real values of a number column that has so few, if they average so
many groups. Half as many would do, but it does not see them all."""
UNSHARED_CODES, UNSHARED_AMOUNTS = 0.5, 0.01
"""The share of groups with a value of their own, up to which a column that looks like codes, and
any other, is a closed list. Those groups are learnt with a neighbour's value."""
NEIGHBOURS = 0.25
"""Counts that are one step apart are as common as equal ones. Among codes, at most this share."""


@stored("code_list")
class CodeList:
    """Some values of a category, or of a number column."""

    values: tuple[str, ...] | tuple[float, ...]
    steps: float
    """Numbers are matched as whole multiples of so many steps a unit. It is zero for text."""

    @cached_property
    def array(self) -> Column:
        return as_column(self.values)

    @cached_property
    def _positions(self) -> dict[str, int] | dict[int, int]:
        keys = np.round(self.array * self.steps).astype(np.int64) if self.steps else self.array
        return {key: i for i, key in enumerate(keys.tolist())}

    def find(self, cells: Column) -> Integers:
        """Return each cell's position, or -1."""
        return np.asarray(pd.Index(self.array).get_indexer(pd.Index(cells)), np.int64)

    def positions(self, cells: Value) -> Value:
        if self.steps:
            cells = cells.op("IsNaN").choose(2.0**62, (cells * self.steps).op("Round"))
            cells = cells.cast(np.int64)
        return cells.recoded(self._positions, -1)


def as_column(values: Sequence[str] | Sequence[float]) -> Column:
    return np.array(values, dtype=object if isinstance(values[0], str) else np.float64)


def code_list(survey: Survey, name: str, values: Column) -> CodeList:
    return CodeList(tuple(values.tolist()), 0.0 if values.dtype == object else survey.steps(name))


@stored("codes_rule")
class Codes(Rule):
    column: str
    codes: CodeList
    position: str | None
    """The number that is learnt instead, unless the column is a category of few levels."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.position or self.column,)

    @property
    def gives(self) -> tuple[str, ...]:
        return (self.column,)

    def free(self, cells: Cells) -> None:
        real = cells[self.column]
        at, empty = self.codes.find(real), is_empty(real)
        unknown = (at < 0) & ~empty
        if self.codes.steps:
            order = np.argsort(self.codes.array)
            ranks = np.interp(real[unknown], self.codes.array[order], np.arange(len(order)))
            at[unknown] = order[np.round(ranks).astype(np.int64)]
        else:
            at[unknown] = np.random.default_rng(0).choice(np.r_[0, at[at >= 0]], unknown.sum())
        if self.position:
            del cells[self.column]
            cells[self.position] = np.where(empty, np.nan, at)
        else:
            cells[self.column] = np.where(empty, "", self.codes.array[at])

    def restore(self, cells: Values) -> None:
        if self.position:
            at, n_codes = cells[self.position], float(len(self.codes.values))
            at = at.op("IsNaN").choose(n_codes, at.op("Round").clamp(0.0, n_codes - 1))
            table = np.append(self.codes.array, np.nan if self.codes.steps else "")
            cells[self.column] = at.cast(np.int64).look_up(as_table(table))

    def levels(self) -> dict[str, tuple[str, ...]]:
        return {} if self.codes.steps else {self.column: tuple(self.codes.array)}

    def describe(self) -> list[RuleDescription]:
        text = f"{quoted(self.column)} is one of {len(self.codes.values):,} values that recur."
        return [RuleDescription("codes", [self.column], text)]


def as_table(values: Column) -> Column:
    """A graph tells its constants apart by their bytes, which objects do not have."""
    return values.astype(str) if values.dtype == object else values


def looks_like_codes(survey: Survey, name: str) -> bool:
    """Whether whole numbers are named as codes are, or all have the same four digits or more."""
    if survey.types[name] == "datetime" or survey.steps(name) != 1:
        return False
    least, most = np.nanmin(survey.cells[name]), np.nanmax(survey.cells[name])
    is_named = meaning_of(name) not in (Meaning.UNKNOWN, Meaning.TIME)
    return bool(least >= 0 and (is_named or 1000 <= least > most / 10))


def find_codes(survey: Survey, names: Sequence[str], keys: dict[str, Integers]) -> Iterator[Codes]:
    """`keys` determine other columns, and so are closed lists. Each has its values' order."""
    for name in names:
        is_text = survey.types[name] == "category"
        is_whole = not is_text and survey.types[name] != "datetime" and survey.steps(name) == 1
        if not (is_text or is_whole or name in keys):
            continue
        tally = survey.tally(name)
        n_shared = int(tally.shared.sum())
        if is_text:
            # The encoder itself never generates a level that one row has.
            own = np.bincount(tally.of_row + 1)[1:][~tally.shared] > 1
            is_closed = n_shared > MOST_FLAGS or (n_shared > 0 and own.any())
        else:
            few = min(FEW_VALUES, tally.n_groups.sum() / GROUPS_A_VALUE)
            is_long_key = name in keys and len(tally.values) > few
            is_closed = is_long_key or (is_whole and _is_closed(survey, name, tally, len(names)))
        if is_closed:
            order = keys.get(name, np.arange(len(tally.values)))
            codes = code_list(survey, name, tally.values[order[tally.shared[order]]])
            by_position = not is_text or n_shared > MOST_FLAGS
            yield Codes(name, codes, survey.new_name(f"{name} (code)") if by_position else None)


def _is_closed(survey: Survey, name: str, tally: Tally, n_candidates: int) -> bool:
    """Whether values recur while those beside them never occur, as no count's or amount's do."""
    if tally.shared.sum() < 3 or tally.unshared_mass > UNSHARED_CODES:
        return False
    is_coded = looks_like_codes(survey, name)
    if not is_coded and (len(tally.values) <= FEW_VALUES or tally.unshared_mass > UNSHARED_AMOUNTS):
        return False
    gaps = np.diff(tally.values)
    is_whole_list = is_coded and tally.unshared_mass == 0
    step = np.gcd.reduce(gaps.astype(np.int64)) if is_whole_list else stats.mode(gaps).mode
    counts: Floats = np.minimum(tally.n_groups, np.quantile(tally.n_groups, 0.9) + 1)
    # Were the frequencies smooth, a third of the groups around a hole would have fallen in it.
    deepest = np.max(np.minimum(counts[1:], counts[:-1])[gaps > step], initial=1) - 1
    if is_convincing(2 * deepest * math.log(1.5), n_candidates * len(gaps)):
        return True
    equal, beside = counts @ (counts - 1), (counts[1:] * counts[:-1])[gaps <= step].sum()
    n_repeats = (counts - 1).sum()
    return bool(beside < NEIGHBOURS * equal) and is_convincing(n_repeats / 4, n_candidates)
