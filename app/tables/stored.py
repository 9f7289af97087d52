"""Reading back the Parquet files that this package wrote."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.parquet as pq

from app.tables.assembly import as_expected, require
from app.tables.cells import Reading
from app.tables.columns import Column, ColumnType
from app.tables.native import in_one_piece
from app.tables.table import ARROW_TYPES, Table


def read_stored(
    source: Path | str | IO[bytes],
    columns: Sequence[Column],
    *,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    offset: int = 0,
    limit: int | None = None,
) -> Table:
    """Read a stored table whose summary is `columns`, touching only the rows and columns needed."""
    by_name = {column.name: column for column in columns}
    blocks = {column.name: column.block for column in columns if column.block}
    names = list(by_name if expect is None else expect)
    for name in keep:
        names += [position for position, block in blocks.items() if block == name] or [name]
    names = list(dict.fromkeys(names))
    require(names, by_name, list(by_name))

    with ExitStack() as stack:
        if isinstance(source, Path | str):
            source = stack.enter_context(pa.OSFile(str(source)))
        arrow = _read_rows(pq.ParquetFile(source, pre_buffer=False), names, offset, limit)

    reading = Reading(first_row=offset + 1)
    arrays = {name: arrow[name] for name in names}
    for name, kind in (expect or {}).items():
        if kind == "category" or arrays[name].type != ARROW_TYPES[kind]:
            arrays[name] = as_expected(name, in_one_piece(arrays[name]), kind, reading)
    row_numbers = {column.name for column in columns if column.row_numbers}
    return Table(arrays, arrow.num_rows, reading.warnings(), blocks=blocks, row_numbers=row_numbers)


def _read_rows(file: pq.ParquetFile, names: list[str], offset: int, limit: int | None) -> pa.Table:
    stop = file.metadata.num_rows if limit is None else offset + limit
    groups, start, passed = [], 0, 0
    for group in range(file.num_row_groups):
        end = start + file.metadata.row_group(group).num_rows
        if end <= offset:
            passed = end
        elif start < stop:
            groups.append(group)
        start = end
    # One thread, because a caller's file may sit on a connection that belongs to this one.
    arrow = file.read_row_groups(groups, columns=names, use_threads=False)
    first = min(offset - passed, arrow.num_rows)
    return arrow.slice(first, max(0, min(stop - offset, arrow.num_rows - first)))
