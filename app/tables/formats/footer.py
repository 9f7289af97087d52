"""Where the table ends in a file's last rows: above any notes and closing lines."""

import re
from collections.abc import Sequence
from itertools import takewhile

from app.tables.formats.layout import TRANSPOSE_ADVICE, Layout
from app.tables.formats.rows import (
    COMMENT,
    Cells,
    cells_at,
    extent,
    has_values,
    is_data,
    is_word,
    n_filled,
    text_of,
)
from app.tables.formats.source import SourceFile
from lowfold.errors import InvalidInput, Notice, listed

LONGEST_LABEL = 200
"""So much of a first cell shows whether it is a note."""
_NOTE = re.compile(r"[^\w<>~+$€£-]|[-+=]{3}|END\b|(?i:sources?|notes?|end of|eof|copyright)\b")
_MAYBE_NOTE = re.compile(rf"{_NOTE.pattern}|[Ee]nd\b|.*:(?:\s|$)|(?:\S+ ){{4}}")
_MEAN = re.compile(r"(?i)(?:mean|average|avg\.?|median):?")
_SUMMARY = re.compile(rf"{_MEAN.pattern}|(?:count|n|min|max|m..imum|s\.?d\.?|st.*dev.*|std):?")
TOTAL = re.compile(r"(?i)\s*(?:grand )?(?:totals?|sum):?\s*")


def count_footer(tail: Sequence[Cells], layout: Layout, source: SourceFile) -> int:
    """Return how many of the last lines are not the table's. The very last holds something."""
    reading, rows = source.reading, tail[::-1]
    if reading.options.skip_footer is not None:
        return min(reading.options.skip_footer, len(rows))
    if not layout.sample or not (table := _TableRows(layout)).labels:
        return 0
    is_upload = source.wanted.expect is None
    run = list(takewhile(lambda row: not table.is_row(row), rows))
    notes = (
        index + 1
        for index, row in enumerate(run)
        if table.label(row) not in reading.options.missing
        and table.is_note(row, is_upload, set_apart=not all(map(any, run[index:])))
    )
    n_lines = max(notes, default=0)
    if n_lines and not all(map(any, run[n_lines:])):  # The notes start at the gap above them.
        n_lines += len(list(takewhile(any, run[n_lines:])))
    reading.skipped(map(text_of, tail[len(tail) - n_lines :]), "below the table", "skip_footer")

    doubtful = list(takewhile(table.is_doubtful, rows[n_lines:]))
    advice = f"set the `skip_footer` option to {n_lines + len(doubtful)}"
    last = {table.label(row): row for row in reversed(doubtful) if any(row)}
    has_mean = not reading.options.transpose and any(map(_MEAN.fullmatch, last))
    if has_mean or any(table.is_narrow(row) and table.is_odd(row) for row in last.values()):
        raise InvalidInput(
            "ambiguous_footer",
            f"The table ends with {listed(last)}, which may be a footer or a summary. If so, "
            f"{advice}, and otherwise to {n_lines}.",
        )
    if not any(map(TOTAL.fullmatch, last)):
        if any(map(_SUMMARY.fullmatch, last)) or all(map(table.is_narrow, doubtful)):
            if last and is_upload:
                message = f"The table ends with {listed(last)}. If that is a footer, {advice}."
                reading.notices.append(Notice("possible_footer", message))
        elif len(set(table.labels)) == len(table.labels):
            # A sideways table has its target below its wavelengths.
            full = (name for name, row in last.items() if n_filled(row) >= max(table.width, 3))
            reading.advise([[name] for name in full], TRANSPOSE_ADVICE)
    reading.advise(doubtful, f"If that row is a footer, {advice}.")
    return n_lines


class _TableRows:
    """What a table's first rows are like, against which its last ones are judged."""

    def __init__(self, layout: Layout) -> None:
        sample = layout.sample
        self.width = extent(layout.header) if layout.header else max(map(extent, sample))
        self._length, self._valued = len(sample[0]), layout.valued
        self._left = min(next(i for i, cell in enumerate(row) if cell) for row in sample)
        self.labels = [self.label(row) for row in sample if self.is_row(row)]
        self._like_notes = any(map(_MAYBE_NOTE.match, self.labels))
        self._numbered = all(map(_is_numbered, self.labels))

    def label(self, row: Cells) -> str:
        """Return the first cell or, if that is empty, the next that stands where a value should."""
        cells = cells_at(row, [self._left, *self._valued]) or row
        return next(filter(None, cells), "")[:LONGEST_LABEL]

    def is_narrow(self, row: Cells) -> bool:
        return len(row) < self.width or 2 * n_filled(row) <= self.width - self._left

    def is_row(self, row: Cells) -> bool:
        if len(row) < self.width or (len(row) != self._length and COMMENT.match(self.label(row))):
            return False
        return is_data(row, self._valued) if self._valued else not self.is_narrow(row)

    def is_odd(self, row: Cells) -> bool:
        """Whether the label reads as a note, and the table's own do not."""
        text = self.label(row)
        return not self._like_notes and is_word(text) and bool(_MAYBE_NOTE.match(text))

    def is_note(self, row: Cells, is_upload: bool, set_apart: bool) -> bool:
        text, narrow, odd = self.label(row), self.is_narrow(row), self.is_odd(row)
        if not is_word(text) or text in self.labels:
            return False
        apart = set_apart or self._is_unlike(text)
        has_stray_word = any(map(is_word, cells_at(row, self._valued)))
        if has_stray_word or not self.width <= len(row) <= self._length:
            return odd or (apart and narrow and not has_values(row))
        # It could be a row with empty cells. One to predict may hold nothing but its id.
        if odd:
            return narrow and (apart or bool(_NOTE.match(text)))
        return is_upload and apart and narrow and n_filled(row) == 1

    def is_doubtful(self, row: Cells) -> bool:
        text = self.label(row)
        if not any(row) or len(row) < self.width or extent(row) > self._length:
            return True
        if not is_word(text) or self.labels.count(text) > 1:
            return False
        if self._left in self._valued or _SUMMARY.fullmatch(text) or TOTAL.fullmatch(text):
            return True
        is_bare = not (self._numbered or has_values(row))
        return self.is_narrow(row) and (is_bare or self.is_odd(row) or self._is_unlike(text))

    def _is_unlike(self, word: str) -> bool:
        return self._left in self._valued or (self._numbered and not _is_numbered(word))


def _is_numbered(text: str) -> bool:
    """Whether a label is an id such as S7 or Plot 7."""
    return text.count(" ") < 2 and any(map(str.isdigit, text))
