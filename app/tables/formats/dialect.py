"""The first lines of a delimited file, and the character between its cells."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

from app.tables.formats.layout import SAMPLE_ROWS
from app.tables.formats.source import SourceFile
from app.tables.formats.text import TextFile
from app.tables.numbers import looks_like_number
from lowfold.errors import TooLarge

SAMPLE_CHARACTERS = 1 << 20
LEAST_SAMPLE_ROWS = 12
LONGEST_LINE = 16 << 20
"""Room for 100,000 columns of 160 bytes. A line is held whole, several times over."""
MOST_SAMPLE_LINES = 1 << 20
_DELIMITERS = "\t;|,"

csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Head:
    """A file's first rows."""

    delimiter: str
    rows: list[list[str]]
    """Their cells, trimmed."""
    starts: list[tuple[int, int]]
    """The lines and the bytes before each row, and before whatever follows the last."""
    longest_line: int
    spaced: bool
    """Whether spaces come before cells in a way that Arrow's parser cannot skip."""


def with_short_lines(pieces: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the pieces of a text, and refuse it at a line that is too long."""
    length = 0
    for piece in pieces:
        end = max(piece.rfind(b"\n"), piece.rfind(b"\r"))
        length = length + len(piece) if end < 0 else len(piece) - end - 1
        if length > LONGEST_LINE:
            raise TooLarge(
                "line_too_long",
                f"A line of the file has more than {LONGEST_LINE:,} bytes, which is the limit. "
                "Check that the rows end in line breaks, or send Parquet.",
            )
        yield piece


def read_head(text: TextFile, source: SourceFile) -> Head:
    options = source.reading.options
    unread = with_short_lines(text.lines(LONGEST_LINE + 1))
    n_lines = options.skip_rows or 0
    n_bytes = sum(map(len, islice(unread, n_lines)))
    lines: list[str] = []
    size = n_filled = 0
    for line in map(bytes.decode, islice(unread, MOST_SAMPLE_LINES)):
        lines.append(line)
        size, n_filled = size + len(line), n_filled + bool(line.strip())
        if n_filled >= (SAMPLE_ROWS if size < SAMPLE_CHARACTERS else LEAST_SAMPLE_ROWS):
            break
    whole = not any(unread)

    delimiter = options.delimiter or ("\t" if options.format == "tsv" else None)
    if lines and (
        declared := re.fullmatch(r'(?a)"?sep=([^\w"\r\n\x80-\U0010ffff])"?\s*', lines[0])
    ):
        delimiter = delimiter or declared[1]
        n_lines, n_bytes = n_lines + 1, n_bytes + len(lines.pop(0).encode())
    delimiter = delimiter or _delimiter_of(lines[:50])

    offsets = [n_bytes]
    for line in lines:
        offsets.append(offsets[-1] + len(line.encode()))
    rows, starts = [], [(n_lines, n_bytes)]
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        rows.append([cell.strip() for cell in row])
        starts.append((n_lines + reader.line_num, offsets[reader.line_num]))
    if not whole and len(rows) > 2:  # The sample may end within a quoted cell.
        del rows[-1], starts[-1]
    spaced = re.compile(rf'(?:^|{re.escape(delimiter)}) +"')
    return Head(
        delimiter,
        rows,
        starts,
        max(map(len, lines), default=0),
        delimiter == " " or any(' "' in line and spaced.search(line) for line in lines),
    )


def _delimiter_of(lines: Sequence[str]) -> str:
    """Choose the mark that splits most lines into one number of cells."""
    lines = [line for line in lines if line.strip().strip("-+ ")]  # Dashes may underline names.

    def merit(mark: str) -> tuple[float, bool]:
        rows = list(csv.reader(lines, delimiter=mark, skipinitialspace=True))
        counts = Counter(map(len, rows))
        width = max(counts, key=lambda size: (counts[size] * (size > 1), size))
        if width == 1 or 2 * counts[width] < len(rows):
            return 0, False
        # Where a mark splits the data but leaves the header whole, it is part of the cells.
        first = next(row for row in rows if len(row) > 1)
        if len(rows[0]) == 1 and any(looks_like_number(cell) for cell in first[:1]):
            return 0, False
        return counts[width] / len(rows), True

    merits = {mark: merit(mark) for mark in _DELIMITERS if any(mark in line for line in lines)}
    best = max(merits, key=lambda mark: merits[mark], default=None)
    if best and merits[best][1]:
        return best
    if lines and (in_header := [mark for mark in _DELIMITERS if mark in lines[0]]):
        return max(in_header, key=lines[0].count)
    if lines and all(_spaced_numbers(line) for line in lines[1:] or lines):
        return " "
    return next((mark for mark in _DELIMITERS if mark not in merits), "\x1f")


def _spaced_numbers(line: str) -> bool:
    cells = line.split()
    return len(cells) > 1 and all(map(looks_like_number, cells)) and not _is_grouped(line)


def _is_grouped(line: str) -> bool:
    """Whether a line is one number with spaces between its thousands."""
    return bool(re.fullmatch(r"-?[0-9]{1,3}(?:\s[0-9]{3})+(?:[.,][0-9]+)?", line.strip()))
