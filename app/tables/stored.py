"""Reading back the Parquet files that this package wrote."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.tables.assembly import as_expected, require
from app.tables.cells import Reading
from app.tables.columns import Column, ColumnType
from app.tables.dates import utc_offsets
from app.tables.native import in_one_piece
from app.tables.table import ARROW_TYPES, Table
from lowfold.spelling import offsets_name


def read_stored(
    source: Path | str | IO[bytes],
    columns: Sequence[Column],
    *,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    optional: Collection[str] = (),
    offset: int = 0,
    limit: int | None = None,
) -> Table:
    """Read a stored table whose summary is `columns`, touching only the rows and columns needed."""
    by_name = {column.name: column for column in columns}
    blocks = {column.name: column.block for column in columns if column.block}
    names = (
        list(by_name)
        if expect is None
        else [n for n in expect if n in by_name or n not in optional]
    )
    for name in keep:
        names += [position for position, block in blocks.items() if block == name] or [name]
    names = list(dict.fromkeys(names))
    require(names, by_name, list(by_name))

    # Numbers go a row group at a time into the block that a frame will use, and so are held once.
    floats = [name for name in names if (expect or {}).get(name) == by_name[name].type == "number"]
    pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
    for name in floats:
        del pieces[name]
    with ExitStack() as stack:
        if isinstance(source, Path | str):
            source = stack.enter_context(pa.OSFile(str(source)))
        file = pq.ParquetFile(source, pre_buffer=False)
        dates = {offsets_name(name) for name in names if (expect or {}).get(name) == "datetime"}
        hidden = sorted(dates.intersection(file.schema.names)) if dates else []
        pieces |= {name: [] for name in hidden}
        n_rows = max(file.metadata.num_rows - offset, 0)
        n_rows = n_rows if limit is None else min(n_rows, limit)
        numbers, at = np.empty((len(floats), n_rows)), 0
        for group in _groups(file, [*names, *hidden], offset, offset + n_rows):
            for cells, name in zip(numbers, floats, strict=True):
                cells[at : at + group.num_rows] = group[name]
            for name, parts in pieces.items():
                parts += group[name].chunks
            at += group.num_rows

    reading = Reading(first_row=offset + 1)
    arrays: dict[str, Any] = dict.fromkeys(names) | dict(zip(floats, numbers, strict=True))
    offsets = {name: pa.chunked_array(pieces.pop(name), pa.float64()) for name in hidden}
    for name in list(pieces):
        arrays[name] = pa.chunked_array(pieces.pop(name), ARROW_TYPES[by_name[name].type])
        kind = (expect or {}).get(name)
        if kind and (kind == "category" or kind != by_name[name].type):
            if kind == "datetime" and (ahead := utc_offsets(arrays[name])) is not None:
                offsets[offsets_name(name)] = ahead
            arrays[name] = as_expected(name, in_one_piece(arrays[name]), kind, reading)
    return Table(
        arrays,
        n_rows,
        reading.warnings(),
        blocks=blocks,
        row_numbers={column.name for column in columns if column.row_numbers},
        numbers=numbers,
        offsets=offsets,
    )


def _groups(file: pq.ParquetFile, names: list[str], first: int, stop: int) -> Iterator[pa.Table]:
    start = 0
    for index in range(file.num_row_groups):
        end = start + file.metadata.row_group(index).num_rows
        if (low := max(first, start)) < (high := min(stop, end)):
            # One thread, because a caller's file may sit on a connection that belongs to this one.
            group = file.read_row_group(index, columns=names, use_threads=False)
            yield group.slice(low - start, high - low)
        start = end
