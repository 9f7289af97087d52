"""The rows at each end of a text file, and where they lie in it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, islice
from pathlib import Path

from app.tables.formats.dialect import Dialect, find_dialect
from app.tables.formats.rows import COMMENT, SAMPLE_ROWS
from app.tables.formats.source import PIECE_BYTES, SourceFile
from app.tables.formats.text import TextFile
from lowfold.errors import TooLarge

SAMPLE_CHARACTERS = 1 << 20
LEAST_SAMPLE_ROWS = 12
MOST_SAMPLE_LINES = 1 << 16
LONGEST_LINE = 16 << 20
"""Room for 100,000 columns of 160 bytes. A line is held whole, several times over."""
_SEPARATOR = re.compile(r"[,;|\t]")
_DECLARED = re.compile(r'(?a)"?sep=([^\w"\r\n\x80-\U0010ffff])"?\s*')


@dataclass(frozen=True)
class Head:
    """A file's first rows."""

    dialect: Dialect
    rows: list[list[str]]
    """Their cells, trimmed."""
    lines_above: list[int]
    bytes_above: list[int]
    """What comes before each row, and before whatever follows the last."""
    lines: list[str]

    @property
    def prose(self) -> set[int]:
        """The rows in which a space follows each delimiter."""
        mark, first = self.dialect.delimiter, self.lines_above[0]
        lines = (self.lines[above - first] for above in self.lines_above[:-1])
        return {i for i, line in enumerate(lines) if line.count(mark) == line.count(f"{mark} ")}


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
    size, n_filled = 0, -float(options.skip_under_header or 0)
    for line in map(bytes.decode, islice(unread, MOST_SAMPLE_LINES)):
        lines.append(line)
        size += len(line)
        if line.strip() and (size > SAMPLE_CHARACTERS or not COMMENT.match(line)):
            # A line with no separator counts for less, as it may be one of hundreds of settings.
            n_filled += 1 if size > SAMPLE_CHARACTERS or _SEPARATOR.search(line) else 0.25
        if n_filled >= (SAMPLE_ROWS if size < SAMPLE_CHARACTERS else LEAST_SAMPLE_ROWS):
            break

    delimiter = options.delimiter or ("\t" if options.format == "tsv" else None)
    if lines and (declared := _DECLARED.fullmatch(lines[0])):
        delimiter = delimiter or declared[1]
        n_lines, n_bytes = n_lines + 1, n_bytes + len(lines.pop(0).encode())
    dialect = find_dialect(lines, delimiter, source)
    rows, ends = [], [0]
    for row, end in dialect.rows(lines):
        rows.append([cell.strip() for cell in row])
        ends.append(end)
    if len(rows) > 2 and any(unread):  # The sample may end within a quoted cell.
        del rows[-1], ends[-1]
    offsets = list(accumulate((len(line.encode()) for line in lines), initial=n_bytes))
    return Head(dialect, rows, [n_lines + end for end in ends], [offsets[e] for e in ends], lines)


def end_of_values(path: Path, start: int, end: int, dialect: Dialect) -> int:
    """Return where the last line that holds a value ends, within these bytes of a file."""
    blank = b' \t\r\n"' + dialect.delimiter.encode()
    with path.open("rb") as file:
        stop, kept = end, b""
        while stop > start and not kept:
            file.seek(at := max(stop - PIECE_BYTES, start))
            kept = file.read(stop - at).rstrip(blank)
            stop = at + len(kept)
        file.seek(stop)
        # A quoted cell may end in a line break, so a quote after an odd one is the row's too.
        rest = re.match(rb'[^\r\n]*(?:\s+"(?!")[^\r\n]*)?', file.read(min(end - stop, PIECE_BYTES)))
    return stop + rest.end() if kept and rest else start


def read_tail(
    path: Path, start: int, end: int, head: Head, source: SourceFile
) -> list[tuple[list[str], int]]:
    """Return the last rows within these bytes of a file, each trimmed and with its size."""
    asked = source.reading.options.skip_footer
    size, lines = max(2 * max(map(len, head.lines)), 1 << 14), list[bytes]()
    with path.open("rb") as file:
        at = end
        while at > start and len(lines) <= 2 * (asked or 1):
            file.seek(at := max(end - size, start))
            lines = file.read(end - at).splitlines(keepends=True)[at > start :]
            size *= 4
    tail: list[tuple[list[str], int]] = []
    while lines and len(tail) < (SAMPLE_ROWS if asked is None else asked):
        row = _pop_row(lines, head.dialect)
        if asked is None and b"".join(row).count(b'"') % 2:
            break  # It may end a quoted cell that starts further up.
        cells, _ = next(head.dialect.rows(map(bytes.decode, row)))
        tail.append(([cell.strip() for cell in cells], sum(map(len, row))))
    return tail[::-1]


def _pop_row(lines: list[bytes], dialect: Dialect) -> list[bytes]:
    """Remove the last line, and those before it if it closes a quoted cell that they open."""
    n_lines = 1
    if lines[-1].count(b'"') % 2:
        odd = (n for n in range(2, len(lines) + 1) if lines[-n].count(b'"') % 2)
        back = next(odd, 1)
        if len(list(dialect.rows(map(bytes.decode, lines[-back:])))) == 1:
            n_lines = back
    row = lines[-n_lines:]
    del lines[-n_lines:]
    return row
