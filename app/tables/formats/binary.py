"""Parquet, Feather and NumPy files, which carry their own types."""

import base64
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.tables.assembly import ParsedColumns, index_columns, name_columns
from app.tables.formats.declared import as_declared, pandas_notes
from app.tables.formats.source import SourceFile, damaged
from app.tables.native import is_list
from lowfold.errors import InvalidInput, LowfoldError


class _ArrowColumns:
    """The columns of a file with an Arrow schema, of which only the `chosen` need be read."""

    def __init__(self, schema: pa.Schema, source: SourceFile) -> None:
        source.limits.check_shape(0, len(schema))
        self._schema = schema
        self._categories, self._ranges = pandas_notes(schema)
        self._header = [*schema.names, *self._ranges]
        self._names = name_columns(self._header, source.reading)
        self.chosen = [i for i in range(len(schema)) if source.wanted.includes(self._names[i])]

    def parsed(self, columns: list[pa.ChunkedArray], n_rows: int) -> ParsedColumns:
        if any(len(cells) != n_rows for cells in columns):
            raise pa.ArrowInvalid
        names, arrays = self._names, {}
        for index, cells in zip(self.chosen, columns, strict=True):
            field = self._schema.field(index)
            is_category = pa.types.is_dictionary(field.type) or field.name in self._categories
            arrays[names[index]] = as_declared(field, cells, is_category)
        for name, labels in zip(names[len(self._schema) :], self._ranges.values(), strict=True):
            if len(labels) == n_rows:
                arrays[name] = pa.array(np.arange(labels.start, labels.stop, labels.step))
        return ParsedColumns(names, arrays, n_rows, "columns", index_columns(self._header, names))


@contextmanager
def _opened(source: SourceFile, kind: str) -> Iterator[pa.NativeFile]:
    try:
        with pa.OSFile(str(source.path)) as handle:
            yield handle
    except (MemoryError, LowfoldError):
        raise
    except pa.ArrowNotImplementedError as error:
        raise InvalidInput(
            "unsupported_column",
            f"The {kind} file uses a type or a feature that cannot be read ({str(error)[:200]}). "
            "Save its columns as numbers of up to 64 bits, text, booleans or dates.",
        ) from None
    except (pa.ArrowException, OSError, ValueError, OverflowError):
        raise damaged(kind) from None


def parse_parquet(source: SourceFile) -> ParsedColumns:
    with _opened(source, "Parquet") as handle:
        # Spark's INT96 times span more years than nanoseconds in 64 bits can.
        file = pq.ParquetFile(handle, pre_buffer=False, coerce_int96_timestamp_unit="us")
        leaves = list(file.schema)
        _check_parquet_size(file.metadata, leaves, source)
        columns = _ArrowColumns(_parquet_schema(file, leaves), source)
        _check_repeated_text(handle, file.metadata, leaves, source)
        cells = [file.reader.read_column(index) for index in columns.chosen]
        return columns.parsed(cells, file.metadata.num_rows)


def _parquet_schema(file: pq.ParquetFile, leaves: list[pq.ColumnSchema]) -> pa.Schema:
    """Return the schema as written. Arrow forgets intervals, and dictionaries of all but text."""
    schema = file.schema_arrow
    if saved := (file.metadata.metadata or {}).get(b"ARROW:schema"):
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(saved)))
        if written.names == schema.names:
            return written
    for leaf in leaves:
        if leaf.length == 12 and str(leaf.logical_type) == "Interval" and leaf.path in schema.names:
            field = pa.field(leaf.path, pa.month_day_nano_interval())
            schema = schema.set(schema.names.index(leaf.path), field)
    return schema


def _check_parquet_size(
    metadata: pq.FileMetaData, leaves: list[pq.ColumnSchema], source: SourceFile
) -> None:
    source.limits.check_table(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    source.limits.check_bytes(sum(group.total_byte_size for group in groups))
    lists = [index for index, leaf in enumerate(leaves) if leaf.max_repetition_level]
    in_lists = sum(group.column(index).num_values for group in groups for index in lists)
    source.limits.check_shape(metadata.num_rows * (metadata.num_columns - len(lists)) + in_lists, 1)


def _check_repeated_text(
    handle: pa.NativeFile,
    metadata: pq.FileMetaData,
    leaves: list[pq.ColumnSchema],
    source: SourceFile,
) -> None:
    """Count text as it will be held: a file stores a value once, however many rows repeat it."""
    n_bytes = metadata.num_rows * sum(max(leaf.length or 0, 0) for leaf in leaves)
    source.limits.check_bytes(n_bytes)
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    if not texts:
        return
    file = pq.ParquetFile(handle, metadata=metadata, read_dictionary=texts, pre_buffer=False)
    for index, kind in enumerate(file.schema_arrow.types):
        if pa.types.is_dictionary(kind):
            n_bytes += sum(map(_held_bytes, file.reader.read_column(index).chunks))
            source.limits.check_bytes(n_bytes)


def _held_bytes(cells: pa.Array) -> int:
    """Return the size of the cells once each has a copy of its own text."""
    is_dictionary = pa.types.is_dictionary(cells.type)
    values = cells.dictionary if is_dictionary else cells
    if values.type in (pa.string_view(), pa.binary_view()):
        # A view is four 32-bit words, of which the first is its length.
        lengths = pa.array(np.frombuffer(values.buffers()[1], np.uint32)[: 4 * len(values) : 4])
    elif values.type in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary()):
        lengths = pc.binary_length(values)
    else:
        return int(cells.nbytes)
    return pc.sum(lengths.take(cells.indices) if is_dictionary else lengths).as_py() or 0


def parse_feather(source: SourceFile) -> ParsedColumns:
    """Read an Arrow IPC file or stream, or Feather's first version."""
    limits = source.limits
    with _opened(source, "Feather") as handle:
        schema, batches = _feather_batches(handle, source)
        columns = _ArrowColumns(schema, source)
        chunks: dict[int, list[pa.Array]] = {index: [] for index in columns.chosen}
        n_rows = n_cells = n_bytes = 0
        for batch in batches:
            n_rows += batch.num_rows
            limits.check_table(n_rows, len(schema))
            # Arrow trusts a file's offsets, and would follow a false one out of the buffer.
            batch.validate(full=True)
            for index, cells in enumerate(batch.columns):
                n_cells += len(cells.values if is_list(cells.type) else cells)
                n_bytes += _held_bytes(cells)
                if index in chunks:
                    chunks[index].append(cells)
            limits.check_shape(n_cells, 1)
            limits.check_bytes(n_bytes)
        cells = [pa.chunked_array(parts, schema.field(i).type) for i, parts in chunks.items()]
        return columns.parsed(cells, n_rows)


def _feather_batches(
    handle: pa.NativeFile, source: SourceFile
) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    start = handle.read_at(4, 0)
    if start == b"FEA1":  # Never compressed.
        from pyarrow import feather  # Every upload would wait for this import.

        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            table = feather.read_table(handle)
        return table.schema, iter(table.to_batches())
    handle.seek(0)
    if start != b"ARRO":
        stream = pa.ipc.open_stream(handle)
        return stream.schema, iter(stream)
    file = pa.ipc.open_file(handle)
    source.limits.check_table(file.count_rows(), len(file.schema))
    return file.schema, map(file.get_batch, range(file.num_record_batches))


def parse_npy(source: SourceFile) -> ParsedColumns:
    try:
        array = np.load(source.path, mmap_mode="r", allow_pickle=False)
    except MemoryError:
        raise
    except Exception as error:  # NumPy hands the header to Python's parser, and its errors on.
        if "Python objects" in str(error):
            raise _not_a_table("holds pickled objects, which are never loaded") from None
        raise damaged(".npy") from None
    fields = array.dtype.names
    if array.ndim not in ((1,) if fields else (1, 2)):
        raise _not_a_table(f"has the shape {array.shape}")
    width = len(fields) if fields else array.shape[1] if array.ndim == 2 else 1
    source.limits.check_table(len(array), width)
    names = name_columns(fields or [""] * width, source.reading)
    columns = [array[field] for field in fields] if fields else array.reshape(len(array), width).T

    arrays = {}
    for name, column in zip(names, columns, strict=True):
        if source.wanted.includes(name):
            try:
                arrays[name] = pa.array(np.array(column, dtype=column.dtype.newbyteorder("=")))
            except (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError, UnicodeError):
                raise _not_a_table(f"holds values of the type {column.dtype.name}") from None
    return ParsedColumns(names, arrays, len(array), "columns")


def _not_a_table(what: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_format",
        f"The .npy array {what}. Save real numbers in the shape (rows, columns).",
    )
