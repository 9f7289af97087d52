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
    is_data,
    is_value,
    is_word,
    n_filled,
    text_of,
)
from app.tables.formats.source import SourceFile
from lowfold.errors import InvalidInput, listed

LONGEST_LABEL = 200
"""So much of a first cell shows whether it is a note."""
_NOTE = re.compile(
    r"(?i)^[^\w<>~+$€£-]|^[-+=]{3}|:(?:\s|$)|^(?:sources?|notes?|end|eof|copyright)\b|(?:\S+ ){4}"
)
_MEAN = r"(?i:mean|average|avg\.?|median):?"
_SUMMARY = rf"{_MEAN}|(?i:(?:grand )?totals?|sum|count|n|min|max|m..imum|s\.?d\.?|st.*dev.*|std):?"


def count_footer(tail: Sequence[Cells], layout: Layout, source: SourceFile) -> int:
    """Return how many of the last lines are not the table's. The very last holds something."""
    reading, rows = source.reading, tail[::-1]
    if reading.options.skip_footer is not None:
        return min(reading.options.skip_footer, len(rows))
    if not layout.sample:
        return 0
    width = extent(layout.header) if layout.header else max(map(extent, layout.sample))
    length, valued = len(layout.sample[0]), layout.valued
    left = min(next(i for i, cell in enumerate(row) if cell) for row in layout.sample)

    def label(row: Cells) -> str:
        return (cells_at(row, [left]) or row or [""])[0][:LONGEST_LABEL]

    def is_narrow(row: Cells) -> bool:
        return len(row) < width or 2 * n_filled(row) <= width - left

    def is_row(row: Cells) -> bool:
        if len(row) < width or (len(row) != length and COMMENT.match(label(row))):
            return False
        return is_data(row, valued) if valued else not is_narrow(row)

    labels = [label(row) for row in layout.sample if is_row(row)]
    if not labels:
        return 0
    shapes, like_notes = set(map(_shape, labels)), any(map(_NOTE.search, labels))

    def is_note(row: Cells) -> bool:
        text = label(row)
        if not text and n_filled(row) == 1 and any(map(is_word, cells_at(row, valued))):
            return bool(_NOTE.search(text_of(row)[:LONGEST_LABEL]))
        if not is_word(text) or text in labels or text in reading.options.missing:
            return False
        if _NOTE.search(text) and not like_notes:
            return is_narrow(row) or len(row) > length or any(map(is_word, cells_at(row, valued)))
        if width - left == 1 or not is_narrow(row):
            return False
        if left in valued or len(row) < width:
            return _shape(text) not in shapes and not any(map(is_value, row))
        # A row to predict may hold nothing but its id.
        return source.wanted.expect is None and len(shapes) == 1 and _shape(text) not in shapes

    run = list(takewhile(lambda row: not is_row(row), rows))
    n_lines = max((number for number, row in enumerate(run, 1) if is_note(row)), default=0)
    if n_lines and not all(map(any, run[n_lines:])):  # The notes start at the gap above them.
        n_lines += len(list(takewhile(any, run[n_lines:])))
    reading.skipped(map(text_of, tail[len(tail) - n_lines :]), "below the table", "skip_footer")

    def is_doubtful(row: Cells) -> bool:
        if not any(row) or len(row) < width or extent(row) > length:
            return True
        stray = left in valued and is_word(label(row))
        return labels.count(label(row)) < 2 and (stray or bool(re.fullmatch(_SUMMARY, label(row))))

    doubtful = list(takewhile(is_doubtful, rows[n_lines:]))
    advice = f"set the `skip_footer` option to {n_lines + len(doubtful)}"
    names = [label(row) for row in reversed(doubtful) if any(row)]
    if not reading.options.transpose and any(re.fullmatch(_MEAN, name) for name in names):
        raise InvalidInput(
            "ambiguous_footer",
            f"The table ends with {listed(names)}, which may summarise the rows above. If so, "
            f"{advice}, and otherwise to {n_lines}.",
        )
    named = [row for row in doubtful if len(row) >= width and n_filled(row) > max(width / 2, 2)]
    if len(set(labels)) == len(labels) and not any(re.fullmatch(_SUMMARY, n) for n in names):
        # A sideways table has its target below its wavelengths.
        reading.advise([[label(row)] for row in named], TRANSPOSE_ADVICE)
    reading.advise(doubtful, f"If that row is a footer, {advice}.")
    return n_lines


def _shape(text: str) -> str:
    """Reduce a label to its pattern, so that S7 and ab12 are alike."""
    return re.sub(r"\d+", "9", re.sub(r"[^\W\d]+", "a", text))
