"""Which of a file's first rows are titles, settings or comments."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile

from app.tables.formats.header import run_as_names
from app.tables.formats.rows import (
    COMMENT,
    SAMPLE_ROWS,
    Cells,
    are_units,
    extent,
    has_values,
    is_data,
    is_rule,
    label,
    n_filled,
    names_values,
    value_columns,
)
from app.tables.formats.source import SourceFile

MOST_HEADER_ROWS = 4
"""Names, descriptions, units and the like. More rows of words than this are data."""


@dataclass(frozen=True)
class RowShape:
    """What most of a table's rows are like."""

    width: int
    """The cells up to the last that holds something."""
    length: int
    """All the cells."""
    valued: Sequence[int]
    """The positions of the numbers, dates and booleans."""

    def is_above_data(self, row: Cells) -> bool:
        if len(row) < self.width or COMMENT.match(label(row)):
            return True
        return not is_data(row, self.valued) if self.valued else extent(row) < self.width

    def could_be_names(self, row: Cells) -> bool:
        if n_filled(row) < min(self.width, 2) or 2 * n_filled(row) <= self.width:
            return False
        if COMMENT.match(label(row)) and not 0 <= len(row) - self.length <= (row[0] == "#"):
            return False
        # R gives its row names no cell in the header.
        return extent(row) >= self.width or (len(row) == self.length - 1 and not has_values(row))


def usual_shape(grid: Sequence[Cells]) -> RowShape:
    """Later rows count for more, and so do rows of more than a cell or two."""
    filled = [row for row in grid if any(row)]
    rows = [row for row in filled if not COMMENT.match(label(row))] or filled
    if len(divided := [row for row in rows if len(row) > 1]) > 2:
        rows = divided
    widths: Counter[int] = Counter()
    lengths: Counter[int] = Counter()
    for number, row in enumerate(rows, len(rows) // 4 + 1):
        widths[extent(row)] += number * min(extent(row), 3) ** 2
        lengths[len(row)] += number * min(len(row), 3) ** 2
    [(width, _)], [(length, _)] = widths.most_common(1), lengths.most_common(1)
    if width == 1 and len(rows) > 2 and len(rows[0]) == length:
        width = max(map(extent, rows[:2]))  # Only the header shows columns that are mostly empty.
    return RowShape(width, length, value_columns([row for row in filled if len(row) == length]))


def below_titles(
    grid: Sequence[Cells], shape: RowShape, prose: Container[int], source: SourceFile
) -> int:
    """Return the index of the table's first row."""
    options = source.reading.options
    filled = [index for index, row in enumerate(grid) if any(row)]
    n_above = len(list(takewhile(lambda index: shape.is_above_data(grid[index]), filled[:-1])))
    # A long preamble is comments, and only its end may be names.
    n_comments = len(list(takewhile(lambda i: COMMENT.match(label(grid[i])), filled[:n_above])))
    top = filled[max(n_comments - SAMPLE_ROWS, 0) : n_above + 1]
    headers = [] if options.header is False or options.transpose else _headers(grid, top, shape)
    for index in top[:-1]:
        row = grid[index]
        if 2 * sum(map(source.wanted.names_it, row)) > extent(row):
            return index
        later = [other for other in headers if other > index]
        set_apart, alone = not any(grid[index + 1]), n_filled(row) == 1
        if options.transpose and (alone or set_apart or COMMENT.match(label(row))):
            is_title = True
        elif COMMENT.match(label(row)):
            is_unnamed = options.header is False and not has_values(row)
            is_title = bool(later) or is_unnamed or not shape.could_be_names(row)
        elif shape.could_be_names(row) and not (later and extent(row) < shape.width):
            reads_as_title = index in prose and index + 1 not in prose and index + 1 in later
            is_title = reads_as_title or (bool(later) and _yields_to(later, index, grid, shape))
        elif len(row) < shape.width:
            is_title = (
                bool(later) or set_apart or 2 * len(row) <= shape.width or not has_values(row)
            )
        else:
            narrow = 2 * n_filled(row) <= shape.width and (set_apart or (alone and shape.width > 2))
            is_title = bool(later) or (narrow and options.header is not False)
        if not is_title:
            return index
    return top[-1]


def _headers(grid: Sequence[Cells], indices: Sequence[int], shape: RowShape) -> list[int]:
    """Return those of the rows that could name the columns."""
    rows = [
        index
        for index in indices
        if shape.could_be_names(row := grid[index]) and not is_rule(row, shape.width)
        if run_as_names(grid, index)
        or (not has_values(row) and (not shape.valued or names_values(grid, index, shape.valued)))
    ]
    return rows[:1] + [
        index
        for before, index in pairwise(rows)
        if not (are_units(grid[index]) or len(set(filter(None, grid[index]))) == 1)
        or label(grid[before]).endswith(":")
        or any(map(any, grid[before + 1 : index]))
    ]


def _yields_to(later: Sequence[int], index: int, grid: Sequence[Cells], shape: RowShape) -> bool:
    """Whether a row that could be the header is a title or a setting above a later one."""
    row, between = grid[index], grid[index + 1 : later[-1]]
    if label(row).endswith(":") or len(row) > shape.length == len(grid[later[0]]):
        return True
    if shape.width == 2 and any(len(pair) == 2 and has_values(pair) for pair in grid[: later[-1]]):
        return True  # Settings are as wide as a table of two columns.
    if has_values(grid[later[0]]):
        return False  # Only words outrank the row, since numbers may be its data.
    has_gap = any(not any(other) or len(other) < shape.width for other in between)
    return has_gap and (shape.width == 2 or len(later) <= MOST_HEADER_ROWS)
