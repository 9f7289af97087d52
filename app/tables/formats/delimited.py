"""Text whose cells are divided by commas, tabs, spaces or another mark."""

import csv
import mmap
import re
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
from app.tables.formats.dialect import Dialect
from app.tables.formats.ends import Head, end_of_values, read_head, read_tail, with_short_lines
from app.tables.formats.footer import count_footer
from app.tables.formats.grid import columns_of, parse_transposed
from app.tables.formats.layout import Layout, find_layout, names_advice
from app.tables.formats.rows import COMMENT, SAMPLE_ROWS, extent, has_values, is_word, text_of
from app.tables.formats.source import SourceFile
from app.tables.formats.text import TextFile
from lowfold.errors import InvalidInput, Notice, quoted

CHUNK_BYTES = 128 << 20
"""How much text is held before its numbers are converted. More is faster on wide tables."""
LEAST_BLOCK_BYTES = 1 << 20
MOST_BLOCK_BYTES = 16 << 20
"""Arrow reads dozens of blocks ahead, and pays for each column in each block."""
_MISJUDGED = "If the table was misjudged, set `delimiter`, `skip_rows` or `skip_footer`. "


@dataclass(frozen=True)
class _Body:
    """The data rows of a file, which lie between two of its bytes."""

    path: Path
    lines_above: int
    start: int
    end: int
    dialect: Dialect
    width: int
    block_bytes: int

    def lines(self) -> Iterator[str]:
        with self.path.open(encoding="utf-8", newline="") as file:
            n_bytes = self.start
            for line in islice(file, self.lines_above, None):
                if n_bytes >= self.end:
                    return
                n_bytes += len(line) if line.isascii() else len(line.encode())
                yield line


def parse_delimited(source: SourceFile) -> ParsedColumns:
    text = TextFile(source)
    head = read_head(text, source)
    _check_size(0, max(map(extent, head.rows), default=0), source)
    source.reading.doubt_points = head.dialect.delimiter == ";"
    layout = find_layout(head.rows, head.lines_above, source, head.prose)
    layout, width = _settle_width(head, layout, source)
    first = min(layout.first_data_row, len(head.rows))
    start, dialect = head.bytes_above[first], head.dialect
    _count_rows(with_short_lines(text.saved_pieces()), start, dialect, width, source)

    end = end_of_values(text.path, start, text.path.stat().st_size, dialect)
    tail = read_tail(text.path, start, end, head, source)
    if n_lines := count_footer([row for row, _ in tail], layout, source):
        end = end_of_values(
            text.path, start, end - sum(size for _, size in tail[-n_lines:]), dialect
        )
    block_bytes = min(max(LEAST_BLOCK_BYTES, 256 * max(map(len, head.lines))), MOST_BLOCK_BYTES)
    body = _Body(text.path, head.lines_above[first], start, end, dialect, width, block_bytes)
    least = min(extent(layout.header), width) if layout.header else width
    if source.reading.options.transpose:
        _check_quotes(body)
        names = ((layout.header or []) + [""] * width)[:width]
        return parse_transposed(names, _even_rows(body, least, source), source)
    if end <= start:
        raise no_rows()

    # Arrow's parser is fast and takes only rows of one width. Any other file goes through
    # Python's first, which either evens it out or can say which line is wrong.
    padded = re.compile(rf'(?:^|{re.escape(dialect.delimiter)})(?<! ) +"')
    if not (
        dialect.runs or dialect.spans or any(padded.search(x) for x in head.lines if ' "' in x)
    ):
        try:
            return _columns(body, body, layout, source)
        except pa.ArrowInvalid:
            pass
    return _columns(_evened(body, least, source), body, layout, source)


def _columns(even: _Body, written: _Body, layout: Layout, source: SourceFile) -> ParsedColumns:
    parsed = columns_of(lambda: _chunks(even, source), layout, even.width, source)
    with written.path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as text:
        if text.find(b'"', written.start, written.end) < 0:
            return parsed
    texts = (cells for cells in parsed.arrays.values() if cells.type == pa.string())
    if any(pc.any(pc.match_substring(cells, "\n")).as_py() for cells in texts):
        _check_quotes(written)
    return parsed


def _check_size(n_rows: int, width: int, source: SourceFile) -> None:
    """Check the limits on so many lines of this width, whichever way up the table is."""
    if source.reading.options.transpose:
        n_rows, width = width - 1, n_rows
    source.limits.check_table(n_rows, width)


def _count_rows(
    pieces: Iterable[bytes], start: int, dialect: Dialect, width: int, source: SourceFile
) -> None:
    """Refuse too large a table from a count of its lines, at a small part of parsing's cost."""
    options, limits = source.reading.options, source.limits
    # Each cell takes a byte at least. A table within a footer of a limit is left to the parser.
    is_small = not source.is_packed and source.path.stat().st_size < limits.max_cells
    n_rows = -(options.skip_footer or SAMPLE_ROWS)
    blank, in_quotes = b" \t" + dialect.delimiter.encode(), False
    for whole in pieces:
        if is_small and limits.max_rows is None and not options.transpose:
            continue
        piece, start = whole[start:], max(start - len(whole), 0)
        codes = np.frombuffer(piece.translate(None, blank), np.uint8)
        breaks = (codes == ord("\n")) | (codes == ord("\r"))
        ends = breaks[1:] & ~breaks[:-1]
        if len(codes) and (in_quotes or b'"' in piece):
            quoted_text = np.logical_xor.accumulate(codes == ord('"')) ^ in_quotes
            in_quotes, ends = bool(quoted_text[-1]), ends & ~quoted_text[1:]
        n_rows += int(np.count_nonzero(ends))
        _check_size(n_rows, width, source)


def _settle_width(head: Head, layout: Layout, source: SourceFile) -> tuple[Layout, int]:
    """Return how many cells a row should have."""
    rows, header = layout.sample, layout.header
    if header is None:
        return layout, len(rows[0] if rows else max(head.rows, key=len))
    usual = len(rows[-1]) if rows else 0
    if usual == len(header) - 1 and header[0] == "#":  # As NumPy writes a header.
        return replace(layout, header=header[1:]), usual
    if usual == len(header) + 1 and _have_row_names(head, layout):
        message = "The header has no cell for the first column, which was read as row names."
        source.reading.notices.append(Notice("row_numbers", message))
        return replace(layout, header=["", *header]), usual
    if usual > len(header) and all(extent(row) <= len(header) for row in rows):
        return layout, usual
    return layout, max(extent(header), min(usual, len(header)))


def _have_row_names(head: Head, layout: Layout) -> bool:
    """Whether each row starts with a name of its own, as R and a printed frame have it."""
    rows = [row for row in layout.sample if list(row) != layout.header]
    names = [row[0] for row in rows]
    if len(rows) < 2 or len(set(names)) < len(names) or not any(row[-1] for row in rows):
        return False
    counted = any(names == [str(n) for n in range(i, i + len(names))] for i in (0, 1))
    starts = Counter(line.partition('"')[2].partition('"')[0] for line in head.lines)
    return counted or all(is_word(name) or name in starts for name in names)


def _chunks(body: _Body, source: SourceFile) -> Iterator[pa.Table]:
    """Yield the rows as tables of text."""
    labels = [str(index) for index in range(body.width)]
    reader = pyarrow.csv.open_csv(
        pa.OSFile(str(body.path)).get_stream(body.start, body.end - body.start),
        pyarrow.csv.ReadOptions(
            column_names=labels, block_size=body.block_bytes, use_threads=False
        ),
        pyarrow.csv.ParseOptions(
            delimiter=body.dialect.delimiter,
            newlines_in_values=True,
            ignore_empty_lines=body.width > 1,
        ),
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
        source.limits.check_rows(n_rows - 1)  # The last may be a row of totals.
        source.limits.check_shape(n_rows, body.width)
        batches.append(batch)
        if len(batches) * body.block_bytes >= CHUNK_BYTES:
            yield pa.Table.from_batches(batches)
            batches = []
    if batches:
        yield pa.Table.from_batches(batches)


def _even_rows(body: _Body, least: int, source: SourceFile) -> Iterator[list[str]]:
    """Yield rows of one width, without blank lines and comments. Refuse a row that is ragged."""
    line, n_rows, mark = body.lines_above + 1, 0, body.dialect.delimiter
    comments: list[str] = []
    for row, n_lines in body.dialect.rows(body.lines()):
        size = extent(row)
        is_ragged = size and (len(row) < least or size > body.width)
        if size and (is_ragged or body.dialect.runs) and _is_comment(row, bool(is_ragged)):
            comments += [text_of(row)][: 10 - len(comments)]
        elif is_ragged:
            _check_quotes(body)
            advice = source.reading.advice_on(text_of(row)) or (
                _MISJUDGED
                if has_values(row) or size <= body.width
                else names_advice(line - 1) + " "
            )
            raise InvalidInput(
                "ragged_row",
                f"The row on line {line} has {max(size, len(row))} cells where {least} are "
                f"expected: {quoted(mark.join(row))}. {advice}Otherwise fix the row, and put any "
                f"cell that contains {quoted(mark)} in quotes.",
            )
        elif size or len(row) > 1 or body.width == 1:
            _check_size((n_rows := n_rows + 1) - 1, body.width, source)
            yield (row + [""] * (body.width - len(row)))[: body.width]
        line = body.lines_above + n_lines + 1
    source.reading.skipped(comments, "among the rows", None)


def _is_comment(row: list[str], is_ragged: bool) -> bool:
    return row[0] == "#" or (is_ragged and bool(COMMENT.match(row[0] + " ")) and row[0] != "")


def _evened(body: _Body, least: int, source: SourceFile) -> _Body:
    """Copy the rows to a file that Arrow's parser takes."""
    copy = source.scratch / "evened"
    with copy.open("w", encoding="utf-8", newline="") as output:
        rows = _even_rows(body, least, source)
        longest = max(map(csv.writer(output).writerow, rows), default=0)
    if not longest:
        raise no_rows()
    # A block must hold a whole row, at up to four bytes a character.
    block_bytes = min(max(body.block_bytes, 4 * longest), 1 << 30)
    return _Body(copy, 0, 0, copy.stat().st_size, Dialect(","), body.width, block_bytes)


def _check_quotes(body: _Body) -> None:
    """Refuse a quote that was left open, since it swallows the rows that follow it."""
    mark = body.dialect.delimiter
    reader = csv.reader(body.lines(), delimiter=mark, skipinitialspace=True, strict=True)
    while True:
        start = reader.line_num + 1
        try:
            if next(reader, None) is None:
                return
        except csv.Error as error:
            if reader.line_num > start or "end of data" in str(error):
                raise InvalidInput(
                    "unclosed_quote",
                    f"A quote on line {body.lines_above + start} is not closed. Close it, and "
                    'write a quote within a quoted cell as "".',
                ) from None
