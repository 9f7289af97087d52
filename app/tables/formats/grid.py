"""The cells below a header, less the margins and totals that a spreadsheet's user adds."""

import math
import re

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.assembly import ParsedColumns, index_columns, name_columns
from app.tables.formats.layout import Layout
from app.tables.formats.source import SourceFile
from app.tables.native import in_one_piece
from app.tables.numbers import plain_numbers
from lowfold.errors import Notice, quoted


def without_blank_rows(text: pa.Table) -> pa.Table:
    """Drop the rows of a table of text in which no cell holds anything."""
    blank = None
    for cells in text.columns:
        empty = pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return text
    return text.filter(pc.invert(blank))


def header_names(layout: Layout, width: int, source: SourceFile) -> tuple[list[str], list[str]]:
    """Return the header as written and the columns' names, both `width` long."""
    header = ((layout.header or []) + [""] * width)[:width]
    return header, name_columns(header, source.reading)


def positions_to_read(names: list[str], source: SourceFile) -> dict[str, int]:
    """Return the wanted columns, and the first, which holds the label of any row of totals."""
    return {name: i for i, name in enumerate(names) if i == 0 or source.wanted.includes(name)}


def columns_of_grid(
    layout: Layout,
    header: list[str],
    names: list[str],
    arrays: dict[str, pa.ChunkedArray],
    n_rows: int,
    source: SourceFile,
) -> ParsedColumns:
    """Return the columns, less the margins: those with neither a name nor a cell."""
    for written, name in reversed(list(zip(header, names, strict=True))):
        if not written and name not in source.wanted.names and _is_empty(arrays.get(name)):
            arrays.pop(name, None)
        elif layout.header is None:
            break
    if _ends_with_totals(arrays, n_rows, source):
        arrays, n_rows = {name: cells[:-1] for name, cells in arrays.items()}, n_rows - 1
    unnamed = set() if layout.header is None else index_columns(header, names)
    return ParsedColumns(names, arrays, n_rows, "nothing", unnamed)


def _ends_with_totals(arrays: dict[str, pa.ChunkedArray], n_rows: int, source: SourceFile) -> bool:
    """Whether the last row is labelled as a total, and is the sum of the others."""
    label = next((cells[-1].as_py() for cells in arrays.values()), None) if n_rows > 2 else None
    if not isinstance(label, str) or not re.fullmatch(r"(?i)\s*(grand )?(totals?|sum):?\s*", label):
        return False
    for cells in arrays.values():
        values = in_one_piece(cells)
        values = plain_numbers(values, source.reading) if cells.type == pa.string() else values
        if values is None:
            continue
        total = values[-1].as_py()
        if total and math.isclose(total, pc.sum(values[:-1]).as_py() or 0, rel_tol=1e-6):
            message = f"The last row, {quoted(label)}, is the sum of the others and was left out."
            source.reading.notices.append(Notice("total_row", message))
            return True
    message = f"The last row is labelled {quoted(label)}. Remove it if it is not data."
    source.reading.notices.append(Notice("total_row", message))
    return False


def _is_empty(cells: pa.ChunkedArray | None) -> bool:
    if cells is None or cells.null_count == len(cells):
        return True
    return cells.type == pa.string() and not without_blank_rows(pa.table([cells], ["_"])).num_rows
