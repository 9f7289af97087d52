"""A table's rules together: what is left for the generator, and the way back to whole rows."""

from collections.abc import Collection, Mapping
from functools import reduce
from operator import or_

import pandas as pd

from lowfold.distribution.rules import (
    bands,
    calendar,
    codes,
    constants,
    formulas,
    gaps,
    lookups,
    one_hot,
    orders,
)
from lowfold.distribution.rules.cells import CellType, filled, read_cells, typed
from lowfold.distribution.rules.eager import EagerGraph
from lowfold.distribution.rules.protocol import Cells, Rule, RuleDescription, Values
from lowfold.graph.value import Value
from lowfold.storage import stored

KINDS: tuple[type[Rule], ...] = (
    bands.Bands,
    calendar.Calendar,
    codes.Codes,
    constants.Constants,
    formulas.Identity,
    formulas.Product,
    gaps.EmptyTogether,
    gaps.ImpliedGap,
    lookups.Lookup,
    one_hot.OneHot,
    orders.Order,
)


@stored("rules")
class Rules:
    rules: tuple[Rule, ...] = ()
    """In the order in which they complete a row."""
    types: tuple[tuple[str, CellType], ...] = ()
    """The table's columns that any rule touches."""
    reads: tuple[str, ...] = ()
    """The free columns that `complete` needs."""
    never_empty: tuple[str, ...] = ()
    """Those of them that are filled for the generator, because a rule empties them afterwards."""

    def with_sources(self, names: Collection[str]) -> set[str]:
        """Add to these columns any that stands for them alone, as a code's position does."""
        found = set(names)
        for rule in reversed(self.rules):
            found.update(rule.needs if rule.gives and found.issuperset(rule.gives) else ())
        return found - ({name for name, _ in self.types} - set(names))

    def free(self, cells: pd.DataFrame) -> pd.DataFrame:
        """Return the same rows as the generator learns them."""
        if not self.types:
            return cells
        types = dict(self.types)
        real = read_cells(cells, list(types))
        free = self.free_cells(real)
        changed = {
            name: typed(column, types.get(name) or _MADE_TYPES[column.dtype.kind])
            for name, column in free.items()
            if column is not real.get(name)
        }
        names = [name for name in cells.columns if name in free or name not in real]
        return _replaced(cells, changed)[names + [name for name in free if name not in real]]

    def free_cells(self, real: Cells) -> Cells:
        free = dict(real)
        for rule in reversed(self.rules):
            rule.free(free)
        dates = {name for name, kind in self.types if kind == "datetime"}
        return free | {name: filled(free[name], name in dates) for name in self.never_empty}

    def complete(self, free: pd.DataFrame) -> pd.DataFrame:
        """Return whole rows, less any that cannot meet the rules. They keep their index."""
        if not self.reads:
            return free
        graph, types = EagerGraph(), dict(self.types)
        given = {n: graph.value(c[:, None]) for n, c in read_cells(free, self.reads).items()}
        whole, holds = self.onnx(given)
        kept = slice(None) if holds is None else graph.array(holds)[:, 0]
        changed = {
            name: typed(graph.array(value)[kept, 0], types[name])
            for name, value in whole.items()
            if value is not given.get(name)
        }
        return _replaced(free[kept].drop(columns=[n for n in given if n not in whole]), changed)

    def onnx(self, free: Mapping[str, Value]) -> tuple[dict[str, Value], Value | None]:
        """Return the columns that replace those in `reads`, and the rows that keep the rules."""
        cells: Values = {name: free[name] for name in self.reads}
        for rule in self.rules:
            rule.restore(cells)
        broken = [flags for rule in self.rules if (flags := rule.broken(cells)) is not None]
        return {name: cells[name] for name, _ in self.types}, (
            ~reduce(or_, broken) if broken else None
        )

    def levels(self, free_levels: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
        """Return each category's possible levels in whole rows."""
        levels, types = dict(free_levels), dict(self.types)
        made = {name for rule in self.rules for name in (*rule.needs, *rule.gives)} - set(types)
        for rule in self.rules:
            levels |= rule.levels()
        return {name: some for name, some in levels.items() if name not in made}

    def describe(self) -> list[RuleDescription]:
        members = {r.name: r.columns for r in self.rules if isinstance(r, one_hot.OneHot)}
        return [
            RuleDescription(d.kind, [m for n in d.columns for m in members.get(n, [n])], d.text)
            for rule in self.rules
            for d in rule.describe()
        ]


_MADE_TYPES: dict[str, CellType] = {"f": "number", "b": "boolean", "O": "category"}


def _replaced(frame: pd.DataFrame, columns: Mapping[str, object]) -> pd.DataFrame:
    others = frame.drop(columns=list(columns), errors="ignore")
    return pd.concat([others, pd.DataFrame(dict(columns), index=frame.index)], axis=1)
