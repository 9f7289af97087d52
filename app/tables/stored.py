"""Reading back the Parquet files that this package wrote."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from app.tables.assembly import Wanted, as_expected, require
from app.tables.cells import Reading
from app.tables.columns import Column, ColumnType
from app.tables.dates import utc_offsets
from app.tables.limits import Limits
from app.tables.native import in_one_piece
from app.tables.table import ARROW_TYPES, FILE_ROW, Table
from lowfold.errors import InvalidInput, Notice, quoted
from lowfold.frames.lengths import WHOLE_LISTS, Padded, lacking_ends, longer_list, longer_traces
from lowfold.spelling import match_names, offsets_name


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
    by_name, blocks = _chosen(columns, expect, keep, optional)
    names = list(by_name)

    # Numbers go a row group at a time into the block that a frame will use, and so are held once.
    floats = [name for name in names if (expect or {}).get(name) == by_name[name].type == "number"]
    pieces: dict[str, list[pa.Array]] = {name: [] for name in names}
    for name in floats:
        del pieces[name]
    with ExitStack() as stack:
        if isinstance(source, Path | str):
            source = stack.enter_context(pa.OSFile(str(source)))
        file = pq.ParquetFile(source, pre_buffer=False)
        stored_names = {name: column.name for name, column in by_name.items()}
        dates = [name for name in names if (expect or {}).get(name) == "datetime"]
        in_file = set(file.schema.names) if dates else set()
        hidden = {offsets_name(name): offsets_name(stored_names[name]) for name in dates}
        hidden = {name: stored for name, stored in hidden.items() if stored in in_file}
        stored_names |= hidden
        pieces |= {name: [] for name in hidden}
        n_rows = max(file.metadata.num_rows - offset, 0)
        n_rows = n_rows if limit is None else min(n_rows, limit)
        numbers, at = np.empty((len(floats), n_rows)), 0
        # In the file's order: each jump back would fetch a chunk from the database again.
        wanted = set(stored_names.values())
        in_order = [column.name for column in columns if column.name in wanted]
        for group in _groups(file, [*in_order, *hidden.values()], offset, offset + n_rows):
            for cells, name in zip(numbers, floats, strict=True):
                cells[at : at + group.num_rows] = group[stored_names[name]]
            for name, parts in pieces.items():
                parts += group[stored_names[name]].chunks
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


def _chosen(
    columns: Sequence[Column],
    expect: Mapping[str, ColumnType] | None,
    keep: Sequence[str],
    optional: Collection[str],
) -> tuple[dict[str, Column], dict[str, str]]:
    """Return the columns to read and the blocks among them, by the names that were asked for."""
    stored = {column.name: column for column in columns}
    blocks = {column.name: column.block for column in columns if column.block}
    if expect is None:
        return stored, blocks
    matched = match_names(expect, stored)
    kept = match_names(keep, [*stored, *blocks.values()])
    needed = [name for name in expect if name not in optional]
    require([*needed, *keep], matched | kept, list(stored))
    chosen = {name: stored[matched[name]] for name in expect if name in matched}
    for name in keep:
        positions = {part: stored[part] for part, block in blocks.items() if block == kept[name]}
        chosen |= positions or {name: stored[kept[name]]}
        blocks |= dict.fromkeys(positions, name)
    return chosen, blocks


def read_for_model(
    file: IO[bytes], columns: Sequence[Column], limits: Limits, wanted: Wanted
) -> Table:
    """Read a stored table as its file would be read for a model, whatever its lists' lengths."""
    expect, names = wanted.expect or {}, [column.name for column in columns]
    require_whole_lists(columns, expect, wanted.padded)
    ends = lacking_ends(wanted.padded, match_names(expect, names))
    optional = {*wanted.optional, *ends}
    table = read_stored(file, columns, expect=expect, keep=wanted.keep, optional=optional)
    if ends:
        limits.check_shape(table.n_rows, len(table.arrays) + len(ends))
        table.arrays = {**table.arrays, **dict.fromkeys(ends, np.full(table.n_rows, np.nan))}
    widths = Counter(column.block for column in columns if column.block)
    for name, block in match_names(wanted.blocks, widths).items():
        table.warnings += longer_list(name, widths[block], wanted.blocks[name].values())
    table.warnings += longer_traces(wanted.padded, (c.name for c in columns if not c.block))
    table = with_empty_rows(table, file, limits)
    table.other_columns = [name for name in names if not wanted.includes(name)]
    return table


def require_whole_lists(columns: Sequence[Column], names: Iterable[str], padded: Padded) -> None:
    """Refuse the cells that padded a short list at upload, unless the model takes short ones."""
    if short := {column.name: column for column in columns if column.padded}:
        may_lack = set[str]().union(*padded)
        if found := match_names((name for name in names if name not in may_lack), short):
            first = short[next(iter(found.values()))]
            raise InvalidInput(
                "uneven_lists",
                f"Some rows of the data set ended before {quoted(first.name)}, which the model "
                f"needs. {WHOLE_LISTS}",
            )


def has_hidden_columns(file: IO[bytes], columns: Sequence[Column]) -> bool:
    """Whether a stored file holds more than its table's columns, and so is not for download."""
    return bool(pq.read_metadata(file).num_columns > len(columns))


def with_empty_rows(table: Table, file: IO[bytes], limits: Limits) -> Table:
    """Return all of a stored table's rows with the empty rows that its upload left out."""
    parquet = pq.ParquetFile(file, pre_buffer=False)
    if FILE_ROW not in parquet.schema.names:
        return table
    places = parquet.read([FILE_ROW], use_threads=False)[0].to_numpy()
    limits.check_table(n_rows := int(places[-1]) + 1, len(table.arrays))
    stored_rows = np.full(n_rows, -1)
    stored_rows[places] = np.arange(table.n_rows)
    order = pa.array(stored_rows, mask=stored_rows < 0)
    message = (
        f"The data set's file had {n_rows - table.n_rows:,} empty rows, which the data set leaves "
        "out. They have answers too, so that the answers line up with the file."
    )
    return Table(
        {name: table.arrow[name].take(order) for name in table.arrays},
        n_rows,
        [*table.warnings, Notice("empty_rows", message)],
        blocks=table.blocks,
        offsets={name: hours.take(order) for name, hours in table.offsets.items()},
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
