"""Between a table and a pandas frame. No other module of the reader imports pandas."""

from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from app.tables.cells import Reading
from app.tables.native import normalise
from app.tables.records import array_of
from app.tables.table import Table
from lowfold.spelling import is_offsets_name

MOST_INSERTS = 12
"""Past this many columns of other types, building the frame by column beats inserting them."""

_FLOAT = pa.float64()
_DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
    pa.string(): pd.StringDtype(),
}


def frame_of(table: Table) -> pd.DataFrame:
    """Return a frame of float64, Int64, boolean, string and datetime64[us] columns.

    The float64 ones lie side by side in one block of memory. The dates' offsets come last.
    """
    frame = _columns_of(table)
    for name, hours in table.offsets.items():
        frame[name] = np.array(hours, dtype=np.float64)
    return frame


def _columns_of(table: Table) -> pd.DataFrame:
    arrays, n_rows, block = table.arrays, table.n_rows, table.numbers
    numbers: dict[str, Any] = {}
    others: dict[str, Any] = {}
    for name, cells in arrays.items():
        if isinstance(cells, np.ndarray):
            if cells.dtype.kind == "f":
                numbers[name] = cells
            else:
                others[name] = pd.arrays.IntegerArray(cells.copy(), np.zeros(n_rows, bool))
        elif cells.type == _FLOAT:
            numbers[name] = cells
        else:
            others[name] = _pandas_array(cells)

    if block is None or len(block) != len(numbers):
        block = np.empty((len(numbers), n_rows))
        for position, cells in enumerate(numbers.values()):
            block[position] = cells
    if len(others) > MOST_INSERTS:
        by_name = {**others, **dict(zip(numbers, block, strict=True))}
        return pd.DataFrame({name: by_name[name] for name in arrays}, copy=False)
    frame = pd.DataFrame(block.T, columns=_labels(tuple(numbers)), copy=False)
    if not others:
        return frame
    for position, name in enumerate(arrays):
        if name in others:
            frame.insert(position, name, others[name])
    return frame


@lru_cache(32)
def _labels(names: tuple[str, ...]) -> "pd.Index[str]":
    """A model is sent the same columns each time, and their index is most of a small frame."""
    labels = pd.Index(names, dtype="str")
    labels.get_indexer(labels[:1])  # Its hash table is built here, before threads share it.
    return labels


def _pandas_array(cells: pa.Array) -> Any:
    if pa.types.is_timestamp(cells.type):
        return np.array(cells, dtype="datetime64[us]")
    dtype: Any = _DTYPES[cells.type]
    return dtype.__from_arrow__(cells)


def table_of(frame: pd.DataFrame) -> Table:
    """Return the frame's columns, typed by their dtypes. The index and offsets are left out."""
    if frame.columns.has_duplicates:
        raise ValueError("A table's column names must differ.")
    arrays = {}
    for label, series in frame.items():
        if is_offsets_name(name := str(label)):
            continue
        if series.dtype == object and pd.api.types.infer_dtype(series).startswith("mixed"):
            cells = array_of(name, series.where(series.notna(), None).tolist())
        else:
            cells = pa.array(series, from_pandas=True)
        arrays[name] = normalise(name, cells, Reading())
    return Table(arrays, len(frame))
