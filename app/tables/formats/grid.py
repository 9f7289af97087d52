"""From a grid of text to columns, less the margins and totals that a spreadsheet's user adds."""

import math
from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.assembly import ParsedColumns, index_columns, name_columns, no_rows
from app.tables.formats.footer import TOTAL, count_footer
from app.tables.formats.layout import Layout, find_layout
from app.tables.formats.rows import SAMPLE_ROWS, Cells
from app.tables.formats.source import SourceFile
from app.tables.native import in_one_piece
from app.tables.numbers import measurements, plain_numbers
from lowfold.errors import Notice, quoted

LEAST_CONVERTED_BYTES = 32 << 20
"""Less text than this is the whole table, and takes too little memory to convert early."""


def parse_grid(text: pa.Table, source: SourceFile) -> ParsedColumns:
    """Find the table in a sheet of text."""
    options = source.reading.options
    skipped = min(options.skip_rows or 0, text.num_rows)
    skipped += int(_filled_rows(text.slice(skipped))[:1].sum())  # The empty rows above the first.
    head = _rows(text.slice(skipped, SAMPLE_ROWS + (options.skip_under_header or 0)))
    layout = find_layout(head, range(skipped, skipped + len(head)), source)
    body = _to_last_value(text.slice(min(skipped + layout.first_data_row, text.num_rows)))
    tail = _rows(body.slice(max(body.num_rows - (options.skip_footer or SAMPLE_ROWS), 0)))
    body = _to_last_value(body.slice(0, body.num_rows - count_footer(tail, layout, source)))
    if options.transpose:
        return parse_transposed(layout.header or [], _rows(body), source)
    return columns_of(lambda: [body], layout, body.num_columns, source)


def parse_transposed(first: Cells, others: Iterable[Cells], source: SourceFile) -> ParsedColumns:
    """Read rows as columns. What was above and below them is already gone."""
    columns = [pa.array(row, pa.string()) for row in chain([first], others) if any(row)]
    upright = {"transpose": False, "skip_rows": 0, "skip_footer": 0}
    source.reading.options = source.reading.options.model_copy(update=upright)
    source.reading.advice.clear()
    return parse_grid(pa.table(columns, list(map(str, range(len(columns))))), source)


def _rows(text: pa.Table) -> list[list[str]]:
    columns = (cells.to_pylist() for cells in text.columns)
    return [[(cell or "").strip() for cell in row] for row in zip(*columns, strict=True)]


def _filled_rows(text: pa.Table) -> np.ndarray:
    """Return the positions of the rows in which some cell holds something."""
    filled = np.zeros(text.num_rows, bool)
    for cells in text.columns:
        filled |= pc.not_equal(pc.utf8_trim_whitespace(cells), "").fill_null(False).to_numpy()
        if filled.all():
            break
    return np.flatnonzero(filled)


def _to_last_value(text: pa.Table) -> pa.Table:
    return text.slice(0, _filled_rows(text).max(initial=-1) + 1)


def columns_of(
    chunks: Callable[[], Iterable[pa.Table]], layout: Layout, width: int, source: SourceFile
) -> ParsedColumns:
    """Return the wanted columns, less the margins: those with neither a name nor a cell.

    Empty rows keep their place among rows for a model, since each gets an answer.
    """
    reading, wanted, types = source.reading, source.wanted, source.reading.options.column_types
    header = ((layout.header or []) + [""] * width)[:width]
    names = name_columns(header, reading)
    # The first column holds the label of any row of totals.
    positions = {name: i for i, name in enumerate(names) if i == 0 or wanted.includes(name)}
    kinds = {**types, **dict.fromkeys(wanted.keep, "category"), **(wanted.expect or {})}
    texts = {name.casefold() for name, kind in kinds.items() if kind not in ("number", "integer")}
    measured = {name for name in names if name.casefold() not in texts}

    if not positions:
        raise no_rows()
    pieces: dict[str, list[pa.Array]] = {}
    while not pieces:
        pieces, places, n_lines = {name: [] for name in positions}, [], 0
        for chunk in chunks():
            kept = _filled_rows(chunk) if wanted.expect is None else np.arange(chunk.num_rows)
            places.append(kept + n_lines)
            n_lines += chunk.num_rows
            rows = chunk if len(kept) == chunk.num_rows else chunk.take(kept)
            if not _add_chunk(rows, positions, measured, pieces, source):
                pieces = {}
                break
    file_rows = np.concatenate(places) if places else np.arange(0)
    if not len(file_rows):
        raise no_rows()

    arrays = {name: pa.chunked_array(parts) for name, parts in pieces.items()}
    for written, name in reversed(list(zip(header, names, strict=True))):
        if not written and not wanted.names_it(name) and _is_empty(arrays.get(name)):
            arrays.pop(name, None)
        elif layout.header is None:
            break
    if reading.options.skip_footer is None and _ends_with_totals(arrays, len(file_rows), source):
        arrays, file_rows = {name: cells[:-1] for name, cells in arrays.items()}, file_rows[:-1]
    unnamed = set() if layout.header is None else index_columns(header, names)
    gaps = file_rows if file_rows[-1] >= len(file_rows) else None
    return ParsedColumns(names, arrays, len(file_rows), "nothing", unnamed, file_rows=gaps)


def _add_chunk(
    text: pa.Table,
    positions: dict[str, int],
    measured: set[str],
    pieces: dict[str, list[pa.Array]],
    source: SourceFile,
) -> bool:
    """Add the cells to `pieces`, as float64 while a column is plainly measurements.

    Return False if one has ceased to be. Its earlier text is gone, so the file is read again.
    """
    if text.nbytes < LEAST_CONVERTED_BYTES and not any(pieces.values()):
        measured.clear()
    intact = True
    for name, index in positions.items():
        if name not in measured:
            pieces[name] += text.column(index).chunks
            continue
        cells = in_one_piece(text.column(index))
        convert = plain_numbers if pieces[name] else measurements
        if (values := convert(cells, source.reading)) is None:
            measured.remove(name)
            intact &= not pieces[name]
        pieces[name].append(cells if values is None else values)
    return intact


def _ends_with_totals(arrays: dict[str, pa.ChunkedArray], n_rows: int, source: SourceFile) -> bool:
    """Whether the last row is labelled as a total, and is the sum of the others."""
    label = next((cells[-1].as_py() for cells in arrays.values()), None) if n_rows > 2 else None
    if not isinstance(label, str) or not TOTAL.fullmatch(label):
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
    message = f"The last row is labelled {quoted(label)}. {source.reading.advice_on(label)}"
    source.reading.notices.append(Notice("total_row", message.strip()))
    return False


def _is_empty(cells: pa.ChunkedArray | None) -> bool:
    if cells is None or cells.null_count == len(cells):
        return True
    return cells.type == pa.string() and not len(_filled_rows(pa.table([cells], ["_"])))
