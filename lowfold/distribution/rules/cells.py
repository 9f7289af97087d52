"""Between a frame's columns and the arrays that rules work on."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, pooled
from lowfold.distribution.rules.protocol import Cells, Column
from lowfold.preprocessing.cells import number_cells

CellType = Literal["number", "integer", "boolean", "datetime", "category"]

MILLISECONDS = 86_400_000.0
"""In a day. Generated dates are no finer."""
DECIMAL_STEPS = tuple(10.0**power for power in range(7))
"""The grids that generated numbers keep."""
DATE_STEPS = (1.0, 24.0, 1440.0, 86_400.0, MILLISECONDS)
SINGLE = 1e-6
"""The relative error of cells that were cut to six or seven digits."""
ROWS_A_VALUE = 5
"""Where values have so many rows on average, even the extremes are nobody's own."""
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
        return pd.Series(cells, dtype="string").mask(cells == "").array
    if kind == "datetime":
        return pd.to_datetime(np.round(cells * MILLISECONDS), unit="ms").as_unit("us").array
    if kind == "number":
        return cells + 0.0
    if kind == "boolean":
        return pd.Series(np.round(cells)).astype("boolean").array
    # As a double, the greatest integer is one too great.
    fits = np.abs(cells) < 2.0**63
    ends = np.where(cells > 0, np.iinfo(np.int64).max, np.iinfo(np.int64).min)
    whole = np.where(fits, np.where(fits, cells, 0).round().astype(np.int64), ends)
    return pd.arrays.IntegerArray(whole, np.isnan(cells))


def is_empty(cells: Column) -> Flags:
    return np.asarray(cells == "" if cells.dtype == object else np.isnan(cells))


def filled(cells: Column, is_date: bool) -> Column:
    """Fill the empty cells like the others, but repeat no value that is a row's own."""
    empty, cells = is_empty(cells), cells.copy()
    if empty.all():
        return cells
    codes, values = pd.factorize(cells[~empty], sort=True)
    counts = np.bincount(codes)
    if cells.dtype == object and counts.max() > 1:
        counts *= counts > 1
    ordered, n_empty = np.repeat(values, counts), int(empty.sum())
    places = np.random.default_rng(0).permutation(np.arange(n_empty) + 0.5) * len(ordered) / n_empty
    if cells.dtype == object or is_date or len(values) * ROWS_A_VALUE <= len(ordered):
        cells[empty] = ordered[places.astype(np.int64)]
    else:
        between = np.interp(places - 0.5, np.arange(len(ordered)), pooled(ordered))
        cells[empty] = on_grid(between, grid_steps(values, is_date=False))
    return cells


def grid_steps(cells: Floats, is_date: bool) -> float:
    """Return the steps in one unit of the coarsest grid that holds the cells, or else zero."""
    grids = DATE_STEPS if is_date else DECIMAL_STEPS
    fitting = (steps for steps in grids if _fits(cells, steps))
    return next(fitting, MILLISECONDS * is_date)


def rounding_width(cells: Floats) -> float:
    """Return what cells that are on no generated grid may have been rounded to."""
    widths = (10.0**-power for power in range(7, 13) if _fits(cells, 10.0**power))
    return max(next(widths, 0.0), SINGLE * float(np.nanmax(np.abs(cells))))


def _fits(cells: Floats, steps: float) -> bool:
    if len(cells) > 8 and not _fits(cells[:8], steps):
        return False
    scaled = cells * steps
    slack = np.minimum(1e-14 * np.fmax(np.abs(scaled), 1e3), 1e-2)
    return not ((np.abs(scaled - np.round(scaled)) > slack) | (np.abs(scaled) > 1e15)).any()


def on_grid(values: Floats, steps: float) -> Floats:
    return np.round(values * steps) / steps if steps else values
