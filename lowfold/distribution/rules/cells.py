"""Between a frame's columns and the arrays that rules work on."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats
from lowfold.distribution.rules.protocol import Cells, Column
from lowfold.graph.value import Value
from lowfold.preprocessing.cells import number_cells
from lowfold.storage import stored

CellType = Literal["number", "integer", "boolean", "datetime", "category"]

MILLISECONDS = 86_400_000.0
"""In a day. Generated dates are no finer."""
_TYPES: dict[str, CellType] = {
    "f": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "M": "datetime",
}


def cell_type(dtype: Any) -> CellType:
    return _TYPES.get(dtype.kind, "category")


def read_cells(frame: pd.DataFrame, names: Sequence[str]) -> Cells:
    dtypes = dict(zip(frame.columns, frame.dtypes, strict=True))
    numbers = [name for name in names if cell_type(dtypes[name]) != "category"]
    dates = {name for name in numbers if dtypes[name].kind == "M"}
    values = np.asfortranarray(number_cells(frame, numbers, dates))
    values[np.isinf(values)] = np.nan
    cells: Cells = dict(zip(numbers, values.T, strict=True))
    return {name: cells[name] if name in cells else _texts(frame[name]) for name in names}


def _texts(cells: pd.Series) -> Column:
    codes, levels = pd.factorize(cells)
    return np.array([*map(str, levels), ""], dtype=object)[codes]


def typed(cells: Column, kind: CellType) -> Any:
    """Return an array of the dtype that generated columns of this type have."""
    if kind == "category":
        return pd.array(np.where(cells == "", None, cells), dtype="string")  # type: ignore[call-overload]
    if kind == "datetime":
        return pd.to_datetime(np.round(cells * MILLISECONDS), unit="ms").as_unit("us").array
    if kind == "number":
        return cells + 0.0
    return pd.array(np.round(cells), dtype="Int64" if kind == "integer" else "boolean")


def is_empty(cells: Column) -> Flags:
    return np.asarray(cells == "" if cells.dtype == object else np.isnan(cells))


def filled(cells: Column) -> Column:
    """Fill each empty cell from a random row. Columns that are empty together share that row."""
    empty, cells = is_empty(cells), cells.copy()
    if not empty.all():
        cells[empty] = np.random.default_rng(0).choice(cells[~empty], empty.sum())
    return cells


def on_grid(values: Floats, steps: float) -> Floats:
    return np.round(values * steps) / steps if steps else values


@stored("rule_domain")
class Domain:
    """What a derived column's cells may be."""

    steps: float
    """Cells are whole numbers of these in one unit, or anything if it is zero."""
    least: float
    most: float

    def rounded(self, values: Value) -> Value:
        return (values * self.steps).op("Round") / self.steps if self.steps else values

    def excludes(self, values: Value) -> Value:
        return (values < self.least) | (values > self.most)
