"""The `where` of a sample, from the user's values to conditions on a generator's cells."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from typing import Any

import numpy as np
import pandas as pd

from lowfold.distribution.clocks import Clock
from lowfold.distribution.model import CellCondition, DistributionModel
from lowfold.errors import InvalidInput, listed, quoted, tuple_condition, unknown_column
from lowfold.frames.cells import read_cells
from lowfold.preprocessing.categories import UNSEEN, Levels
from lowfold.spelling import month_start

_TELLS_TIME = re.compile(r":|\d{4}-\d\d-\d\d[t ]\d|\d{8}t", re.IGNORECASE)


def read_conditions(
    model: DistributionModel, where: Mapping[str, object]
) -> dict[str, CellCondition]:
    """For each column: a value, a list of values, None for an empty cell, or `{min, max}`."""
    for name in where:
        if name in model.identifiers.names:
            raise _bad(name, "is an identifier, whose values are made up. Take it out of `where`.")
        if name not in model.types:
            raise unknown_column("where", str(name), model.types)
    return {name: _condition(model, name, wanted) for name, wanted in where.items()}


def named_period(value: object, start: Any) -> pd.Period | None:
    """Return the day, month or quarter from `start` that a value names, if it tells no time."""
    if isinstance(value, pd.Period):
        return value
    unit = None if pd.isna(start) else _unit(value)
    return pd.Timestamp(start).to_period(unit) if unit else None


def _unit(value: object) -> str | None:
    if isinstance(value, date):
        return None if isinstance(value, datetime) else "D"
    if isinstance(value, np.datetime64):
        unit = np.datetime_data(value.dtype)[0]
        return unit if unit in ("D", "M", "Y") else None
    if month_start(text := str(value).strip()):
        return "Q" if "q" in text.lower() else "M"
    return None if _TELLS_TIME.search(text) else "D"


def _condition(model: DistributionModel, name: str, wanted: Any) -> CellCondition:
    if isinstance(wanted, tuple):
        raise tuple_condition(name)
    if not isinstance(wanted, Mapping):
        values = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        cells = _cells(model, name, values)
        periods = list(map(named_period, values, cells)) if cells.dtype.kind == "M" else []
        return CellCondition(cells, tuple((p.start_time, p.end_time) for p in periods if p))
    if model.types[name] in ("category", "boolean"):
        raise _bad(name, "has no order. Give a value or a list of them.")
    if unknown := [key for key in wanted if key not in ("min", "max")]:
        raise _bad(name, f'has the limit {listed(unknown)}. Give "min", "max" or both.')
    ends = _cells(model, name, [wanted.get("min"), wanted.get("max")])
    least, most = (None if pd.isna(end) else end for end in ends)
    if ends.dtype.kind == "M" and (period := named_period(wanted.get("max"), most)):
        most = period.end_time
    return CellCondition(limits=((least, most),))


def _cells(model: DistributionModel, name: str, values: list[Any]) -> pd.Series:
    """Read a condition's values as the column's cells would be read."""
    given, kind = pd.Series(values, dtype=object), model.types[name]
    if clock := next((clock for clock in model.clocks if clock.name == name), None):
        return _times(clock, read_cells(name, given, "category"))
    if kind != "category":
        return read_cells(name, given, kind)
    levels = model.levels[name]
    positions = Levels(levels).find(read_cells(name, given, "category"))
    if unknown := [value for value, i in zip(values, positions, strict=True) if i == UNSEEN]:
        raise _bad(name, f"is never generated with {listed(unknown)}. It has {listed(levels)}.")
    return pd.Series([levels[i] if i >= 0 else None for i in positions], dtype="string")


def _times(clock: Clock, texts: pd.Series) -> pd.Series:
    steps = pd.Series(clock.steps(texts))
    if unread := texts[steps.isna()].dropna().tolist():
        raise _bad(clock.name, f"has times of day such as 13:05, and not {listed(unread)}.")
    return steps


def _bad(name: str, why: str) -> InvalidInput:
    return InvalidInput("bad_condition", f"Column {quoted(name)} {why}")
