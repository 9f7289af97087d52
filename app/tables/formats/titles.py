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
        # R gives its row names no cell in the header, and NumPy puts a # before it.
        n_extra = len(row) - self.length
        if COMMENT.match(label(row)) and not 0 <= n_extra <= (row[0] == "#"):
            return False
        is_long = extent(row) >= self.width or (n_extra == -1 and not has_values(row))
        return is_long and 2 * n_filled(row) > self.width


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
    return RowShape(width, length, value_columns([row for row in filled if len(row) == length]))


def below_titles(
    grid: Sequence[Cells], shape: RowShape, prose: Container[int], source: SourceFile
) -> int:
    """Return the index of the table's first row."""
    filled = [index for index, row in enumerate(grid) if any(row)]
    n_above = len(list(takewhile(lambda index: shape.is_above_data(grid[index]), filled[:-1])))
    # A long preamble is comments, and only its end may be names.
    n_comments = len(list(takewhile(lambda i: COMMENT.match(label(grid[i])), filled[:n_above])))
    top = filled[max(n_comments - SAMPLE_ROWS, 0) : n_above + 1]
    headers = _headers(grid, top, shape)
    for index in top[:-1]:
        row, later = grid[index], [other for other in headers if other > index]
        set_apart = not any(grid[index + 1])
        if 2 * sum(map(source.wanted.names_it, row)) > extent(row):
            is_title = False
        elif shape.could_be_names(row):
            is_title = any(_yields_to(other, index, grid, shape, prose) for other in later)
        elif later or COMMENT.match(label(row)):
            is_title = True
        elif len(row) < shape.width:
            is_title = set_apart or 2 * len(row) <= shape.width or not has_values(row)
        else:  # A spreadsheet pads a title, but a first row of data may have few cells too.
            is_narrow = 2 * n_filled(row) <= shape.width
            is_title = is_narrow and (set_apart or (n_filled(row) == 1 and shape.width > 2))
            is_title &= source.reading.options.header is not False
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


def _yields_to(
    later: int, index: int, grid: Sequence[Cells], shape: RowShape, prose: Container[int]
) -> bool:
    """Whether a row that could be the header is a title or a setting above a later one."""
    row = grid[index]
    if label(row).endswith(":") or COMMENT.match(label(row)):
        return True
    if len(row) != shape.length == len(grid[later]):
        return True
    if index in prose and later not in prose:
        return True
    if shape.width == 2 and any(map(has_values, grid[:later])):
        return True  # Settings are as wide as a table of two columns.
    return not all(map(shape.could_be_names, grid[index:later])) and not has_values(grid[later])
