"""CSV and TSV."""

import csv
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from app.tables.assembly import ParsedColumns, no_rows
from app.tables.formats.dialect import Head, read_head, with_short_lines
from app.tables.formats.grid import (
    columns_of_grid,
    header_names,
    positions_to_read,
    without_blank_rows,
)
from app.tables.formats.layout import Layout, extent, find_layout
from app.tables.formats.source import SourceFile
from app.tables.formats.text import TextFile
from app.tables.native import in_one_piece
from app.tables.numbers import plain_numbers
from lowfold.errors import InvalidInput, Notice, quoted

CHUNK_BYTES = 128 << 20
"""How much text is held before its numbers are converted. More is faster on wide tables."""
LEAST_BLOCK_BYTES = 1 << 20
MOST_BLOCK_BYTES = 16 << 20
"""Arrow reads dozens of blocks ahead, and pays for each column in each block."""
SPARE_ENDS = 1 << 20
"""Blank lines end no cell, so a file this near the limit is left to the parser's exact count."""


@dataclass(frozen=True)
class _Body:
    """The data rows of a file."""

    path: Path
    lines_before: int
    bytes_before: int
    delimiter: str
    width: int
    block_bytes: int


def parse_delimited(text: TextFile, source: SourceFile) -> ParsedColumns:
    head = read_head(text, source)
    source.limits.check_shape(1, max(map(extent, head.rows), default=0))
    source.reading.doubt_points = head.delimiter == ";"
    layout = find_layout(head.rows, source)
    layout, width = _settle_width(head, layout, source)
    block_bytes = min(max(LEAST_BLOCK_BYTES, 256 * head.longest_line), MOST_BLOCK_BYTES)
    body = _Body(text.path, *head.starts[layout.first_data_row], head.delimiter, width, block_bytes)
    _count_cells(with_short_lines(text.saved_pieces()), body, head.spaced, source)
    if body.bytes_before >= body.path.stat().st_size:
        raise no_rows()
    header, names = header_names(layout, width, source)
    least = extent(header) if layout.header else width

    # Arrow's parser is fast and takes only rows of one width. Any other file goes through
    # Python's first, which either evens it out or can say which line is wrong.
    try:
        columns = None if head.spaced else _read_columns(body, names, source)
    except pa.ArrowInvalid:
        columns = None
    arrays, n_rows = columns or _read_columns(_evened(body, least, source), names, source)
    if any(_spans_lines(cells) for cells in arrays.values()):
        _check_quotes(body)
    return columns_of_grid(layout, header, names, arrays, n_rows, source)


def _count_cells(pieces: Iterable[bytes], body: _Body, spaced: bool, source: SourceFile) -> None:
    """Refuse far too many cells from a count of their ends, at a small part of parsing's cost."""
    ends, n_cells, in_quotes = b"\n" if spaced else b"\n" + body.delimiter.encode(), 0, False
    others, to_skip = bytes(set(range(256)) - set(b'"' + ends)), body.bytes_before
    for whole in pieces:
        piece, to_skip = whole[to_skip:], max(to_skip - len(whole), 0)
        if b'"' in piece:
            quotes = np.frombuffer(piece.translate(None, others), np.uint8) == ord('"')
            quoted_text = np.logical_xor.accumulate(quotes) ^ in_quotes
            in_quotes = bool(quoted_text[-1])
            n_cells += int(np.count_nonzero(~(quoted_text | quotes)))
        elif not in_quotes:
            codes = np.frombuffer(piece, np.uint8)
            n_cells += sum(int(np.count_nonzero(codes == end)) for end in ends)
        if n_cells > source.limits.max_cells + SPARE_ENDS:
            source.limits.check_shape(n_cells, 1)


def _settle_width(head: Head, layout: Layout, source: SourceFile) -> tuple[Layout, int]:
    """Return how many cells a row should have."""
    rows = [row for row in head.rows[layout.first_data_row :] if any(row)]
    usual = Counter(map(len, rows)).most_common(1)[0][0] if rows else 0
    if layout.header is None:
        return layout, usual
    if (
        usual == len(layout.header) + 1
        and len(rows) > 2
        and all(row[0] == str(number) for number, row in enumerate(rows, 1))
        and any(row[-1] for row in rows)
    ):
        # R's write.table gives its row numbers no cell in the header.
        message = "The header has no cell for the first column, which was read as row numbers."
        source.reading.notices.append(Notice("row_numbers", message))
        return replace(layout, header=["", *layout.header]), usual
    if usual > len(layout.header) and all(extent(row) <= len(layout.header) for row in rows):
        return layout, usual
    return layout, max(extent(layout.header), min(usual, len(layout.header)))


def _read_columns(
    body: _Body, names: list[str], source: SourceFile
) -> tuple[dict[str, pa.ChunkedArray], int]:
    """Return the wanted columns, as float64 where all cells are plain numbers and else as text."""
    wanted, types = source.wanted, source.reading.options.column_types
    positions = positions_to_read(names, source)
    kinds = {**types, **dict.fromkeys(wanted.keep, "category"), **(wanted.expect or {})}
    plain = {name for name in positions if kinds.get(name, "number") in ("number", "integer")}
    pieces: dict[str, list[pa.Array]] = {name: [] for name in positions}
    misjudged, n_rows = set(), 0
    for chunk in _chunks(body, source):
        for name, index in positions.items():
            if name in misjudged:
                continue
            cells = in_one_piece(chunk.column(index))
            values = plain_numbers(cells, source.reading) if name in plain else None
            if name in plain and values is None:
                plain.remove(name)
                if n_rows:
                    misjudged.add(name)
                    pieces[name].clear()
                    continue
            pieces[name].append(cells if values is None else values)
        n_rows += chunk.num_rows
        source.limits.check_rows(n_rows)
    if not n_rows:
        raise no_rows()
    if misjudged:  # Their earlier text is gone, so it is read again.
        for chunk in _chunks(body, source):
            for name in misjudged:
                pieces[name].append(in_one_piece(chunk.column(positions[name])))
    return {name: pa.chunked_array(parts) for name, parts in pieces.items()}, n_rows


def _chunks(body: _Body, source: SourceFile) -> Iterator[pa.Table]:
    """Yield the rows as tables of text, without the blank ones."""
    labels = [str(index) for index in range(body.width)]
    file = pa.OSFile(str(body.path))
    reader = pyarrow.csv.open_csv(
        file.get_stream(body.bytes_before, file.size() - body.bytes_before),
        pyarrow.csv.ReadOptions(
            column_names=labels, block_size=body.block_bytes, use_threads=False
        ),
        pyarrow.csv.ParseOptions(delimiter=body.delimiter, newlines_in_values=True),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(labels, pa.string()),
            null_values=[""],
            strings_can_be_null=True,
            check_utf8=False,
        ),
    )
    batches, n_rows = [], 0
    for batch in reader:
        n_rows += batch.num_rows
        source.limits.check_shape(n_rows, body.width)
        batches.append(batch)
        if len(batches) * body.block_bytes >= CHUNK_BYTES:
            yield without_blank_rows(pa.Table.from_batches(batches))
            batches = []
    if batches:
        yield without_blank_rows(pa.Table.from_batches(batches))


def _evened(body: _Body, least: int, source: SourceFile) -> _Body:
    """Copy the rows without blank lines or spare separators. Refuse a row that is ragged."""
    copy, n_rows, longest = source.scratch / "evened", 0, 0
    with (
        body.path.open(encoding="utf-8", newline="") as file,
        copy.open("w", encoding="utf-8", newline="") as output,
    ):
        lines = islice(file, body.lines_before, None)
        reader = csv.reader(lines, delimiter=body.delimiter, skipinitialspace=True)
        writer, line = csv.writer(output), body.lines_before + 1
        for row in reader:
            if size := extent(row):
                if len(row) < least or size > body.width:
                    _check_quotes(body)
                    raise InvalidInput(
                        "ragged_row",
                        f"The row on line {line} has {max(size, len(row))} cells where {least} are "
                        f"expected: {quoted(body.delimiter.join(row))}. Fix the row, and put any "
                        f"cell that contains {quoted(body.delimiter)} in quotes. If the table was "
                        "misjudged, set the `delimiter` or `skip_rows` option.",
                    )
                n_rows += 1
                source.limits.check_shape(n_rows, body.width)
                cells = (row + [""] * (body.width - len(row)))[: body.width]
                longest = max(longest, writer.writerow(cells))
            line = body.lines_before + reader.line_num + 1
    if not n_rows:
        raise no_rows()
    # A block must hold a whole row, at up to four bytes a character.
    return _Body(copy, 0, 0, ",", body.width, min(max(body.block_bytes, 4 * longest), 1 << 30))


def _spans_lines(cells: pa.ChunkedArray) -> bool:
    return cells.type == pa.string() and bool(pc.any(pc.match_substring(cells, "\n")).as_py())


def _check_quotes(body: _Body) -> None:
    """Refuse a quote that was left open, since it swallows the rows that follow it."""
    with body.path.open(encoding="utf-8", newline="") as file:
        lines = islice(file, body.lines_before, None)
        reader = csv.reader(lines, delimiter=body.delimiter, skipinitialspace=True, strict=True)
        while True:
            start = reader.line_num + 1
            try:
                if next(reader, None) is None:
                    return
            except csv.Error as error:
                if reader.line_num > start or "end of data" in str(error):
                    raise InvalidInput(
                        "unclosed_quote",
                        f"A quote on line {body.lines_before + start} is not closed. Close it, and "
                        'write a quote within a quoted cell as "".',
                    ) from None
