"""Parquet and NumPy files, which carry their own types."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from app.tables.assembly import ParsedColumns, index_columns, name_columns
from app.tables.formats.source import SourceFile, damaged
from lowfold.errors import InvalidInput


def parse_parquet(source: SourceFile) -> ParsedColumns:
    try:
        with pa.OSFile(str(source.path)) as handle:
            file = pq.ParquetFile(handle, pre_buffer=False)
            _check_parquet_size(file.metadata, source)
            header = file.schema_arrow.names
            names = name_columns(header, source.reading)
            chosen = [i for i, name in enumerate(names) if source.wanted.includes(name)]
            _check_repeated_text(handle, file.metadata, source)
            arrays = {names[i]: file.reader.read_column(i) for i in chosen}
    except MemoryError:
        raise
    except (pa.ArrowException, OSError, UnicodeError):
        raise damaged("Parquet") from None
    if any(len(cells) != file.metadata.num_rows for cells in arrays.values()):
        raise damaged("Parquet")
    return ParsedColumns(
        names, arrays, file.metadata.num_rows, "columns", index_columns(header, names)
    )


def _check_parquet_size(metadata: pq.FileMetaData, source: SourceFile) -> None:
    source.limits.check_rows(metadata.num_rows)
    source.limits.check_shape(metadata.num_rows, metadata.num_columns)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    source.limits.check_bytes(sum(group.total_byte_size for group in groups))
    lists = [i for i in range(metadata.num_columns) if metadata.schema[i].max_repetition_level]
    in_lists = sum(group.column(index).num_values for group in groups for index in lists)
    source.limits.check_shape(metadata.num_rows * (metadata.num_columns - len(lists)) + in_lists, 1)


def _check_repeated_text(
    handle: pa.NativeFile, metadata: pq.FileMetaData, source: SourceFile
) -> None:
    """Count text as it will be held: a file stores a value once, however many rows repeat it."""
    leaves = [metadata.schema[index] for index in range(metadata.num_columns)]
    n_bytes = metadata.num_rows * sum(max(leaf.length or 0, 0) for leaf in leaves)
    source.limits.check_bytes(n_bytes)
    texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
    if not texts:
        return
    file = pq.ParquetFile(handle, metadata=metadata, read_dictionary=texts, pre_buffer=False)
    for index, column in enumerate(file.schema_arrow):
        if pa.types.is_dictionary(column.type):
            for chunk in file.reader.read_column(index).chunks:
                if not pa.types.is_primitive(chunk.dictionary.type):
                    lengths = pc.binary_length(chunk.dictionary).take(chunk.indices)
                    n_bytes += pc.sum(lengths).as_py() or 0
            source.limits.check_bytes(n_bytes)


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
    source.limits.check_rows(len(array))
    source.limits.check_shape(len(array), width)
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
