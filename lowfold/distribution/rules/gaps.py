"""Cells that are empty together, in turn, or as a category says.

Each pattern of empty cells is decided once. The generator learns its columns filled, and they are
emptied last, so that every other rule can work on whole rows.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import reduce
from operator import or_

import numpy as np
from scipy import stats

from lowfold.arrays import Flags
from lowfold.distribution.rules.cells import is_empty
from lowfold.distribution.rules.codes import CodeList, as_table, code_list
from lowfold.distribution.rules.dependencies import surprise
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.distribution.rules.survey import Survey, Tally, is_convincing
from lowfold.errors import listed, quoted
from lowfold.graph.value import Value
from lowfold.storage import stored

MOST_PATTERNS, MOST_KEYS = 64, 64
"""Patterns that are compared with one another, and categories that are tried as their cause."""


@stored("gap_pattern")
class GapPattern:
    """Where some cells are empty: by a flag that is generated, by a key, or by other patterns."""

    column: str | None = None
    levels: CodeList | None = None
    """The levels of `column` that empty the cells. Without them it is a flag."""
    any_of: tuple["GapPattern", ...] = ()
    is_inverted: bool = False

    @property
    def needs(self) -> tuple[str, ...]:
        return (self.column,) if self.column else tuple(n for p in self.any_of for n in p.needs)

    def empty(self, cells: Values) -> Value:
        if self.column is None:
            empty = reduce(or_, (pattern.empty(cells) for pattern in self.any_of))
        elif self.levels:
            empty = self.levels.positions(cells[self.column]) >= 0
        else:
            empty = cells[self.column] > 0.5
        return ~empty if self.is_inverted else empty


@stored("empty_together_rule")
class EmptyTogether(Rule):
    columns: tuple[str, ...]
    texts: tuple[str, ...]
    """Those of them that are categories."""
    pattern: GapPattern
    is_shown: bool
    """Whether so many rows have them empty together that it is no accident."""
    opposite: str | None = None
    """A column that is empty just where these are not."""

    @property
    def needs(self) -> tuple[str, ...]:
        return self.pattern.needs

    @property
    def gives(self) -> tuple[str, ...]:
        return self.columns

    def free(self, cells: Cells) -> None:
        if self.pattern.column and not self.pattern.levels:
            cells[self.pattern.column] = is_empty(cells[self.columns[0]])

    def restore(self, cells: Values) -> None:
        empty = self.pattern.empty(cells)
        for name in self.columns:
            blank = as_table(np.array([[""]], object)) if name in self.texts else np.nan
            cells[name] = empty.choose(blank, cells[name])

    def describe(self) -> list[RuleDescription]:
        names, key, levels = listed(self.columns), self.pattern.column, self.pattern.levels
        are = "are" if len(self.columns) > 1 else "is"
        if key and levels:
            text, others = f"{quoted(key)} decides whether {names} {are} empty.", [key]
        elif other := self.opposite:
            text, others = f"{names} {are} empty just where {quoted(other)} is not.", [other]
        elif self.is_shown:
            text, others = f"{names} are empty together.", []
        else:
            return []
        return [RuleDescription("empty", [*others, *self.columns], text)]


@stored("implied_gap_rule")
class ImpliedGap(Rule):
    """One column's being empty, or filled, settles another's, but not the other way round."""

    columns: tuple[str, str]
    never: tuple[GapPattern, GapPattern]
    """No row has both."""
    empty: tuple[bool, bool]
    """Where the first column is so, the second is so."""

    @property
    def needs(self) -> tuple[str, ...]:
        return (*self.never[0].needs, *self.never[1].needs)

    def broken(self, cells: Values) -> Value:
        return self.never[0].empty(cells) & self.never[1].empty(cells)

    def describe(self) -> list[RuleDescription]:
        first, second = (
            f"{quoted(name)} is {'empty' if empty else 'filled'}"
            for name, empty in zip(self.columns, self.empty, strict=True)
        )
        return [RuleDescription("empty", list(self.columns), f"Where {first}, {second}.")]


def find_gaps(
    survey: Survey, names: Sequence[str], bound: Collection[str], parts: Mapping[str, Sequence[str]]
) -> list[Rule]:
    """`bound` columns are in other rules, and `parts` has the columns that each is derived from."""
    alike: dict[bytes, list[str]] = {}
    for name in names:
        if name in survey.gappy and not (empty := is_empty(survey.cells[name])).all():
            alike.setdefault(np.packbits(empty).tobytes(), []).append(name)
    sets = sorted(alike.values(), key=lambda columns: (-len(columns), columns[0] in parts))
    empties = {columns[0]: is_empty(survey.cells[columns[0]]) for columns in sets}
    n_pairs = 2 * len(survey.gappy) ** 2
    keys = [n for n in survey.texts + survey.numbers if n in names and n not in survey.gappy]
    keys = [n for n in keys if n in survey.texts or survey.types[n] in ("integer", "boolean")]
    rules: dict[str, EmptyTogether] = {}
    patterns: dict[str, GapPattern] = {}
    wanted = set(bound)
    for i, columns in enumerate(sets):
        first, empty = columns[0], empties[columns[0]]
        opposite = alike.get(np.packbits(~empty).tobytes(), [""])[0]
        is_shown = (len(columns) > 1 or bool(opposite)) and is_convincing(
            _surprise(survey, empty, ~empty), n_pairs
        )
        texts = tuple(name for name in columns if survey.types[name] == "category")
        pattern = _decided(survey, empty, keys[:MOST_KEYS]) if i < MOST_PATTERNS else None
        follows = opposite if is_shown and opposite in patterns and not pattern else None
        if pattern or follows or (is_shown and len(columns) > 1):
            wanted |= {first, follows or first}
        pattern = pattern or (_inverted(patterns[follows]) if follows else None)
        pattern = pattern or _inherited(survey, empty, parts.get(first, ()), patterns)
        pattern = pattern or GapPattern(survey.new_name(f"{first} is empty"))
        patterns |= dict.fromkeys(columns, pattern)
        rules[first] = EmptyTogether(
            tuple(columns), texts, pattern, is_shown and len(columns) > 1, follows
        )
    implied = list(_implied(survey, dict(list(empties.items())[:MOST_PATTERNS]), patterns))
    wanted |= {name for rule in implied for name in rule.columns}
    return [*(rule for rule in rules.values() if wanted.intersection(rule.columns)), *implied]


def _inverted(pattern: GapPattern) -> GapPattern:
    return GapPattern(any_of=(pattern,), is_inverted=True)


def _surprise(survey: Survey, first: Flags, second: Flags) -> float:
    """Return how unlikely two flags are never to be set in one row, by Fisher's exact test."""
    rows = survey.independent(first, second)
    return -float(stats.hypergeom.logpmf(0, rows.sum(), first[rows].sum(), second[rows].sum()))


def _decided(survey: Survey, empty: Flags, keys: Sequence[str]) -> GapPattern | None:
    flags = Tally(np.arange(2), empty.astype(np.int64), np.bincount(empty))
    for key in sorted(keys, key=lambda name: len(survey.tally(name).values)):
        tally = survey.tally(key)
        if is_convincing(surprise(survey, key, flags), len(keys) * len(survey.gappy)):
            emptying = np.isin(np.arange(len(tally.values)), tally.of_row[empty]) & tally.shared
            if emptying.any():
                return GapPattern(key, code_list(survey, key, tally.values[emptying]))
    return None


def _inherited(
    survey: Survey, empty: Flags, parts: Sequence[str], patterns: Mapping[str, GapPattern]
) -> GapPattern | None:
    """A derived cell is usually empty just where any of its parts is."""
    gappy = [name for name in parts if name in patterns]
    if gappy and (np.any([is_empty(survey.cells[n]) for n in gappy], axis=0) == empty).all():
        return GapPattern(any_of=tuple(patterns[name] for name in gappy))
    return None


def _implied(
    survey: Survey, empties: Mapping[str, Flags], patterns: Mapping[str, GapPattern]
) -> Iterator[ImpliedGap]:
    states = [(name, is_set) for name in empties for is_set in (True, False)]
    flags = np.array([empties[name] == is_set for name, is_set in states])
    if not len(flags):
        return
    sample = flags[:, survey.sample].astype(np.float32)
    for i, j in np.argwhere(np.triu(sample @ sample.T == 0, 1)).tolist():
        (first, first_is), (second, second_is) = states[i], states[j]
        if (flags[i] == ~flags[j]).all() or (flags[i] & flags[j]).any():
            continue
        if is_convincing(_surprise(survey, flags[i], flags[j]), len(states) ** 2):
            left, right = (
                patterns[name] if is_set else _inverted(patterns[name])
                for name, is_set in (states[i], states[j])
            )
            yield ImpliedGap((first, second), (left, right), (first_is, not second_is))
