"""A table of typed columns."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.columns import Column, ColumnType
from lowfold.errors import Notice

ARROW_TYPES: dict[ColumnType, pa.DataType] = {
    "number": pa.float64(),
    "integer": pa.int64(),
    "boolean": pa.bool_(),
    "category": pa.string(),
    "datetime": pa.timestamp("us"),
}
COLUMN_TYPES = {arrow: kind for kind, arrow in ARROW_TYPES.items()}
FILE_ROW = "\x1ffile_row"
"""A hidden column of a stored table whose file had empty rows between its rows: each row's place
among them all, from 0. Predictions for the table put the empty rows back."""


@dataclass(frozen=True)
class Summary:
    """What is known of a table without its cells."""

    columns: list[Column]
    n_rows: int
    warnings: list[Notice]


class Table:
    """Named columns, each of one of the five types. A missing cell is null, never NaN.

    A column may be handed over as a NumPy array of float64 (NaN for missing) or int64. The Arrow
    table and the summary are built on first use, so that a one-row prediction pays for neither.
    If the float64 arrays are the rows of one block, `numbers` is that block, and a frame shares it.
    Dates are in UTC. `offsets` holds their offsets from it, each under its `offsets_name`: these
    are stored and reach a frame, but are not among the table's columns. `other_columns` names
    those of its source that were not asked for, and so not read.
    """

    def __init__(
        self,
        arrays: Mapping[str, Any],
        n_rows: int,
        warnings: Sequence[Notice] = (),
        *,
        blocks: Mapping[str, str] | None = None,
        padded: Collection[str] = (),
        row_numbers: Collection[str] = (),
        numbers: np.ndarray | None = None,
        offsets: Mapping[str, Any] | None = None,
        file_rows: np.ndarray | None = None,
        other_columns: Sequence[str] = (),
    ) -> None:
        self.other_columns = list(other_columns)
        self.file_rows = file_rows
        self.offsets = offsets or {}
        self.numbers = numbers
        self.arrays = arrays
        self.n_rows = n_rows
        self.warnings = list(warnings)
        self.blocks = blocks or {}
        self.padded = padded
        self.row_numbers = row_numbers

    @cached_property
    def arrow(self) -> pa.Table:
        return pa.table(
            {
                name: pa.array(cells, from_pandas=True) if isinstance(cells, np.ndarray) else cells
                for name, cells in self.arrays.items()
            }
        )

    @cached_property
    def columns(self) -> list[Column]:
        return [
            Column(
                name=name,
                type=COLUMN_TYPES[cells.type],
                n_missing=cells.null_count,
                n_distinct=_count_distinct(cells),
                block=self.blocks.get(name),
                padded=name in self.padded,
                row_numbers=name in self.row_numbers,
            )
            for name, cells in zip(self.arrays, self.arrow.columns, strict=True)
        ]

    def with_offsets_shown(self) -> "Table":
        """Return a table to store or to send, in which the offsets and `FILE_ROW` are columns."""
        hidden = {**self.offsets, **({} if self.file_rows is None else {FILE_ROW: self.file_rows})}
        return Table({**self.arrays, **hidden}, self.n_rows) if hidden else self

    def rows(self) -> list[dict[str, Any]]:
        """Return JSON objects. Times are ISO 8601 text, and an infinite number is null."""
        if not self.arrays:
            return [{} for _ in range(self.n_rows)]
        values = [_json_values(cells) for cells in self.arrow.columns]
        return [dict(zip(self.arrays, row, strict=True)) for row in zip(*values, strict=True)]


def _count_distinct(cells: pa.ChunkedArray) -> int:
    if not pa.types.is_floating(cells.type):
        return int(pc.count_distinct(cells).as_py())
    # Sorting is several times faster than hashing when nearly all values differ.
    ordered = np.sort(cells.to_numpy())[: len(cells) - cells.null_count]
    return int(np.count_nonzero(ordered[1:] != ordered[:-1])) + bool(len(ordered))


def _json_values(cells: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = cells.to_pylist()
    if pa.types.is_floating(cells.type):
        return [None if value in (np.inf, -np.inf) else value for value in values]
    if pa.types.is_timestamp(cells.type):
        return [value and value.isoformat() for value in values]
    return values
