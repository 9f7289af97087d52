"""Writing a table as Parquet or CSV."""

import io
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from itertools import chain
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from app.tables.conversion import as_text
from app.tables.table import Table

Sink = Path | str | IO[bytes]

GROUP_CELLS = 4_000_000
"""The size of a row group, which is the least that a page of rows has to read."""
LEAST_GROUP_ROWS = 2048
"""Each group describes every column, so a wide table needs a floor on its groups' size."""

_FORMULA = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
_SIGNED_NUMBER = r"^[+-][0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]+)?$"


def group_rows(n_columns: int) -> int:
    return max(LEAST_GROUP_ROWS, GROUP_CELLS // max(n_columns, 1))


def write_parquet(table: Table, sink: Sink) -> None:
    """Write the table exactly. A file given as `sink` is left open."""
    arrow = table.arrow
    with _opened(sink) as file:
        pq.write_table(
            arrow, file, row_group_size=group_rows(arrow.num_columns), **_options(arrow.schema)
        )


def write_csv(table: Table, sink: Sink, raw: bool = False, header: bool = True) -> None:
    """Write UTF-8 CSV. Unless `raw`, text that a spreadsheet would run gets an apostrophe first."""
    names = pa.array(table.arrow.column_names, pa.string())
    arrays = []
    for cells in table.arrow.columns:
        if pa.types.is_timestamp(cells.type):
            arrays.append(as_text(cells))
        else:
            arrays.append(_defused(cells) if pa.types.is_string(cells.type) and not raw else cells)
    titles = (names if raw else _defused(names)).to_pylist()
    with _opened(sink) as file:
        options = pyarrow.csv.WriteOptions(include_header=header)
        pyarrow.csv.write_csv(pa.Table.from_arrays(arrays, names=titles), file, options)


def csv_pieces(tables: Iterator[Table], raw: bool) -> Iterator[bytes]:
    """Yield tables with the same columns as one CSV file, holding one at a time."""
    for i, table in enumerate(tables):
        write_csv(table, piece := io.BytesIO(), raw, header=i == 0)
        yield piece.getvalue()


def parquet_pieces(tables: Iterator[Table]) -> Iterator[bytes]:
    """The same for Parquet, with a row group for each table."""
    first, sink = next(tables), io.BytesIO()
    with pq.ParquetWriter(sink, first.arrow.schema, **_options(first.arrow.schema)) as writer:
        for table in chain([first], tables):
            writer.write_table(table.arrow)
            yield sink.getvalue()
            # Arrow counts the bytes that it has written itself, so the buffer can start again.
            sink.seek(0)
            sink.truncate()
    yield sink.getvalue()


def _options(schema: pa.Schema) -> dict[str, object]:
    repeating = [field.name for field in schema if field.type != pa.float64()]
    return {"use_dictionary": repeating, "write_statistics": False, "store_schema": False}


def _defused(text: pa.Array) -> pa.Array:
    formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER)
    )
    return pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)


def _opened(sink: Sink) -> AbstractContextManager[IO[bytes]]:
    return Path(sink).open("wb") if isinstance(sink, Path | str) else nullcontext(sink)
