"""The `where` of a sample, from the user's values to conditions on a generator's cells."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from lowfold.distribution.columns import CategoryColumn, GeneratedColumn
from lowfold.distribution.model import CellCondition
from lowfold.errors import InvalidInput, listed, quoted, tuple_condition, unknown_column
from lowfold.frames.cells import read_cells
from lowfold.preprocessing.categories import UNSEEN, Levels


def read_conditions(
    columns: Sequence[GeneratedColumn], where: Mapping[str, object]
) -> dict[str, CellCondition]:
    """For each column: a value, a list of values, None for an empty cell, or `{min, max}`."""
    by_name = {column.name: column for column in columns}
    for name in where:
        if name not in by_name:
            raise unknown_column("where", str(name), by_name)
    return {name: _condition(by_name[name], wanted) for name, wanted in where.items()}


def _condition(column: GeneratedColumn, wanted: Any) -> CellCondition:
    if isinstance(wanted, tuple):
        raise tuple_condition(column.name)
    if not isinstance(wanted, Mapping):
        values = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        return CellCondition(_cells(column, values))
    if isinstance(column, CategoryColumn) or column.kind == "boolean":
        raise _bad(column, "has no order. Give a value or a list of them.")
    if unknown := [key for key in wanted if key not in ("min", "max")]:
        raise _bad(column, f'has the limit {listed(unknown)}. Give "min", "max" or both.')
    ends = _cells(column, [wanted.get("min"), wanted.get("max")])
    least, most = (None if pd.isna(end) else end for end in ends)
    return CellCondition(least=least, most=most)


def _cells(column: GeneratedColumn, values: list[Any]) -> pd.Series:
    """Read a condition's values as the column's cells would be read."""
    given = pd.Series(values, dtype=object)
    if not isinstance(column, CategoryColumn):
        return read_cells(column.name, given, column.kind)
    levels = [level for level in column.levels if level is not None]
    positions = Levels(levels).find(read_cells(column.name, given, "category"))
    if unknown := [value for value, i in zip(values, positions, strict=True) if i == UNSEEN]:
        raise _bad(column, f"is never generated with {listed(unknown)}. It has {listed(levels)}.")
    return pd.Series([levels[i] if i >= 0 else None for i in positions], dtype="string")


def _bad(column: GeneratedColumn, why: str) -> InvalidInput:
    return InvalidInput("bad_condition", f"Column {quoted(column.name)} {why}")
