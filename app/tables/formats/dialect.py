"""How a file's lines divide into cells."""

import csv
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise, zip_longest

from app.tables.formats.rows import COMMENT, has_values, is_rule, is_value, is_word
from app.tables.formats.source import SourceFile
from lowfold.errors import InvalidInput, quoted

_DELIMITERS = "\t;|,"
_RARE_DELIMITERS = "~^:\x01"
_NO_DELIMITER = "\x1f"
_WHOLE = re.compile(r"[^:]*\b[0-9]{1,2}:[0-5][0-9](?::[0-5][0-9])?(?![0-9:])|\w+://")
"""A time or an address, whose colons divide nothing."""
_QUOTED = re.compile(r'(?<!\S)"(?![\s,;|])(?:[^"\n]|"")*+"(?!\S)')
_TOKEN = re.compile(rf"{_QUOTED.pattern}|\S+")
_PHRASE = re.compile(r"\S+(?: \S+)*")
_SENTENCE = re.compile(r"\b[^\W\d]+ [^\W\d]+ [^\W\d]|[^\W\d][.!?。！？]\W*$|^[\w ]+ \w+[,:]$")
_TABULAR = re.compile(r'[,;][^\s0-9]|[\t|]|   |^"|[,;] ?[0-9.]+$')
_NOT_THOUSANDS = re.compile(r"[0-9]{3} [0-9]{3}|[0-9]+(?: [0-9]{3}){2,}")
"""Cells, if every line is like this and has as many parts as the first."""
_GLANCE = 1000
"""The characters of a line that show whether spaces divide it, or whether it is prose."""

csv.field_size_limit(1 << 30)


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    runs: bool = False
    """Whether any run of spaces and tabs is one delimiter."""
    spans: tuple[tuple[int, int], ...] = ()
    """Where the columns stand, in aligned text whose cells may be blank or hold spaces."""

    def rows(self, lines: Iterable[str]) -> Iterator[tuple[list[str], int]]:
        """Yield each row's cells, and how many lines have been read by its end."""
        if self.spans:
            yield from ((self._aligned(line), number) for number, line in enumerate(lines, 1))
            return
        if self.runs:
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        padded = self.runs or self.delimiter != " "
        reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=padded)
        yield from ((row, reader.line_num) for row in reader)

    def _aligned(self, line: str) -> list[str]:
        """Put each phrase in the column that it touches. A line that ignores them stays whole."""
        starts, ends = zip(*self.spans, strict=True)
        cells, parts = [""] * len(starts), list(_PHRASE.finditer(line))
        for part in parts:
            first, last = bisect(ends, part.start()), bisect(starts, part.end() - 1) - 1
            if first == last:
                cells[first] = f"{cells[first]} {part[0]}".lstrip()
            elif first < last and part.re is _PHRASE:
                parts += _TOKEN.finditer(line, *part.span())
            else:
                return [line.strip()]
        return cells if parts else []


_RUNS = Dialect(" ", runs=True)


def find_dialect(sample: Sequence[str], delimiter: str | None, source: SourceFile) -> Dialect:
    lines = [line.rstrip("\r\n") for line in sample if line.strip(f" \r\n{_DELIMITERS}")]
    lines = [line for line in lines if not is_rule([line.strip()], 2)]
    lines = [line for line in lines if not COMMENT.match(line)] or lines
    if delimiter is None and lines:
        options = source.reading.options
        delimiter = _delimiter_of(lines) or (" " if options.transpose else _NO_DELIMITER)
        if options.header is None and not source.wanted.names_it(lines[0].strip()):
            _refuse_prose(lines, delimiter)
    return _spaced(lines) if delimiter == " " and lines else Dialect(delimiter or _NO_DELIMITER)


def _usual_width(lines: Sequence[str], dialect: Dialect) -> tuple[int, int]:
    """Return how many lines have the commonest number of cells above one, and that number."""
    counts: Counter[int] = Counter()
    for (_, start), (row, end) in pairwise([([""], 0), *dialect.rows(lines)]):
        counts[len(row)] += end - start
    del counts[0], counts[1]
    return max(((count, width) for width, count in counts.items()), default=(0, 1))


def _delimiter_of(lines: Sequence[str]) -> str | None:
    """Choose the mark that splits most lines into one number of cells."""
    unquoted = _QUOTED.sub("", "\n".join(line[: 100 * _GLANCE] for line in lines))
    marks = [mark for mark in _DELIMITERS if mark in unquoted]
    in_first = [mark for mark in marks if mark in lines[0]]
    # Under a name, 1,5 is one cell, and so are 1 234 and Jan 31, 2024.
    rows = lines[is_word(lines[0]) :] or lines
    if not in_first and all(map(_is_one_value, rows)):
        even = len({len(line.split()) for line in lines}) == 1
        return " " if even and all(_NOT_THOUSANDS.fullmatch(row.strip()) for row in rows) else None
    if _are_spaced_values(lines):
        return " "
    counts = {mark: _usual_width(lines, Dialect(mark))[0] for mark in marks}
    best = max(marks, key=counts.__getitem__, default="")
    if best == "," and counts[best] < len(lines):
        # Notes with a comma in them do not outvote the semicolons between decimal commas.
        close = (mark for mark in marks if counts[mark] >= counts[best] - 2)
        best = next((mark for mark in close if _longest_run(lines, Dialect(mark)) > 1), best)
    # A short table may stand among many lines of notes.
    if best and (2 * counts[best] >= len(lines) or _longest_run(lines, Dialect(best)) > 1):
        return best
    if _are_spaced_cells(lines):
        return " "
    if in_first:
        return max(in_first, key=lines[0].count)
    rare = (mark for mark in _RARE_DELIMITERS if mark in lines[0] and not _WHOLE.match(lines[0]))
    steady = (mark for mark in rare if len({line.count(mark) for line in lines}) == 1)
    return next(steady, None)


def _longest_run(lines: Sequence[str], dialect: Dialect) -> int:
    """Return the most rows that follow each other with one width, and mostly with values."""
    rows = ([cell.strip() for cell in row] for row, _ in dialect.rows(lines))
    runs = (list(map(has_values, run)) for width, run in groupby(rows, len) if width > 1)
    return max((len(run) for run in runs if 3 * sum(run) >= len(run)), default=0)


def _is_one_value(line: str) -> bool:
    cell = line.strip()
    return not is_word(cell) and not re.search(r"\t|[0-9.,] +(?![0-9]{3}\b|[0-9]{4}$)[-.0-9]", cell)


def _tokens(line: str) -> list[str]:
    return _TOKEN.findall(line[:_GLANCE])[: -1 if len(line) > _GLANCE else None]


def _are_spaced_values(lines: Sequence[str]) -> bool:
    """Whether most lines are values between spaces, whatever commas and tabs they also hold."""

    def stands_alone(token: str) -> bool:
        return bool(_QUOTED.fullmatch(token)) or not (is_word(token) or token[-1] == ",")

    lines_of_values = [
        line
        for line in lines
        if len(tokens := _tokens(line)) > 1 and all(map(stands_alone, tokens))
    ]
    if 2 * len(lines_of_values) < len(lines):
        return False
    by_tabs = _usual_width(lines_of_values, Dialect("\t"))
    by_spaces = _usual_width(lines_of_values, _RUNS)
    if by_tabs[0] == len(lines_of_values):  # Spaces may be between thousands, or in names.
        return by_spaces[1] > by_tabs[1] and "  " in lines_of_values[-1].partition("\t")[0].strip()
    return by_tabs < by_spaces


def _are_spaced_cells(lines: Sequence[str]) -> bool:
    """Whether spaces divide words and values."""
    if len(aligned := _aligned_lines(lines)) > 1 and any(has_values(x.split()) for x in aligned):
        return True
    second = _tokens(lines[1]) if len(lines) > 1 and len(_tokens(lines[0])) == 1 else []
    if 0 < 2 * sum(map(is_value, second)) <= len(second):
        return False  # One name over 12 kg, or over 12 Main St.
    count, width = _usual_width(lines, _RUNS)
    if count == len(lines) > 2 and (width > 2 or '" "' in lines[0]):
        return True
    return _longest_run(lines, _RUNS) >= max(min(len(lines) / 2, len(lines) - 4), 2)


def _aligned_lines(lines: Sequence[str]) -> list[str]:
    """Return the lines that have wide gaps in them, if most do."""
    gapped = [line for line in lines if "  " in line.strip()]
    return gapped if 2 * len(gapped) >= len(lines) else []


def _spaced(lines: Sequence[str]) -> Dialect:
    """Return the way of dividing by spaces that gives the rows one width."""
    count, width = _usual_width(lines, _RUNS)
    single = _usual_width(lines, Dialect(" "))
    if single[0] > count and any(
        line.count(" ") + 1 == len(line.split()) == single[1] for line in lines
    ):
        return Dialect(" ")  # Two spaces are an empty cell.
    gapped = _aligned_lines(lines)
    widths = [len(row) for row, _ in _RUNS.rows(gapped)]
    is_ragged = len(set(widths[1:])) > 1 or widths[:1] > [width]
    if is_ragged and max(map(len, gapped)) < 10 * _GLANCE:
        aligned = Dialect(" ", spans=_spans(gapped))
        cells = (cell for row, _ in aligned.rows(gapped) for cell in row)
        if not any('"' in cell or sum(map(is_value, cell.split())) > 1 for cell in cells):
            return aligned
    return _RUNS


def _spans(lines: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """Return the stretches between the gaps that run down through every line."""
    columns = zip_longest(*lines, fillvalue=" ")
    ink = "".join(" " if set(column) == {" "} else "x" for column in columns)
    spans: list[tuple[int, int]] = []
    for start, end in (match.span() for match in re.finditer("x+", ink)):
        # One space divides columns only if both sides are filled on every line.
        sides = [*spans[-1:], (start, end)]
        gappy = not all(line[a:b].strip() for a, b in sides for line in lines)
        if spans and start == spans[-1][1] + 1 and gappy:
            start = spans.pop()[0]
        spans.append((start, end))
    return tuple(spans)


def _refuse_prose(lines: Sequence[str], delimiter: str) -> None:
    glances = [line[:_GLANCE].strip() for line in lines]
    sentences = [
        line
        for line in glances
        if _SENTENCE.search(line) and not _TABULAR.search(line)
        if 2 * sum(map(is_word, words := line.split())) > len(words)
    ]
    if _TABULAR.search(glances[0]) and delimiter in glances[0] and len(lines) > 2:
        return  # Cells may hold paragraphs.
    if (4 if delimiter == _NO_DELIMITER else 2) * len(sentences) < len(lines):
        return
    dialect = Dialect(delimiter, runs=delimiter == " ")
    is_even = _usual_width(lines, dialect)[0] == len(lines) and glances[0][-1:] not in ".,:!?"
    if not is_even and _longest_run(lines, dialect) < max(3, len(lines) / 10):
        raise InvalidInput(
            "not_a_table",
            f"This does not look like a table: its lines are sentences, such as "
            f"{quoted(sentences[0])}. Send a file with a row for each sample and a column for "
            "each measurement. If it is one, set the `header` option to true, or to false if its "
            "first line is data.",
        )
