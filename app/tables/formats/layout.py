"""Where the table starts in a file's first rows: below any titles, names and units."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, takewhile

from app.tables.assembly import no_rows
from app.tables.formats.header import SAMPLE_CELLS, has_header
from app.tables.formats.rows import (
    COMMENT,
    JUDGED_COLUMNS,
    SAMPLE_ROWS,
    Cells,
    are_units,
    cells_at,
    extent,
    has_values,
    is_rule,
    is_value,
    is_word,
    label,
    text_of,
    value_columns,
)
from app.tables.formats.source import SourceFile
from app.tables.numbers import usual_decimal

TRANSPOSE_ADVICE = "If the file has a column for each sample, set the `transpose` option to true."


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_data_row: int
    """An index into the grid."""
    sample: Sequence[Cells]
    """The first rows that are as long as most."""
    valued: Sequence[int]
    """The positions of the columns of numbers, dates or booleans."""


def find_layout(grid: Sequence[Cells], lines_above: Sequence[int], source: SourceFile) -> Layout:
    """Find the names among a file's first rows, whose cells are trimmed.

    A file that is to be transposed has no header, and its first row stands in for one.
    """
    reading, options = source.reading, source.reading.options
    if not any(map(any, grid)):
        raise no_rows()
    width, length = _usual_size(grid)
    usual = [row for row in grid if len(row) == length and any(row)]
    valued = value_columns(usual)
    top = next(index for index, row in enumerate(grid) if any(row))
    if options.skip_rows is None:
        top = _below_titles(grid, width, length, valued, source)
        reading.skipped(map(text_of, grid[:top]), "above the table", "skip_rows")
    names, start = list(grid[top]), top + 1
    if options.transpose:
        return Layout(names, start, usual, valued)

    if options.skip_under_header is not None:
        start += options.skip_under_header
    elif options.header is not False:
        start = _below_units(grid, top, valued)
    body = [row for row in grid[start:] if any(row) and not _is_remark(row, length)]
    named = options.header
    if named is None:
        named = (start > top + 1 and not has_values(names)) or has_header(names, body, source)
    if not named:
        start = top + (options.skip_under_header or 0)
    elif options.skip_under_header is None:
        skipped = map(text_of, grid[top + 1 : start])
        reading.skipped(skipped, "under the header", "skip_under_header")

    cells = (cell for row in ([] if named else [names]) + body for cell in row)
    marked = (cell for cell in cells if "." in cell or "," in cell)
    reading.usual_decimal = reading.usual_decimal or usual_decimal(islice(marked, SAMPLE_CELLS))
    sample = [row for row in body if len(row) == length]
    layout = Layout(names if named else None, start, sample, valued)
    _advise(grid, top, layout, lines_above, source)
    return layout


def _usual_size(grid: Sequence[Cells]) -> tuple[int, int]:
    """Return a data row's cells up to its last value, and in all. Later rows count for more."""
    rows = [row for row in grid if any(row)]
    rows = [row for row in rows if not COMMENT.match(label(row))] or rows
    extents: Counter[int] = Counter()
    lengths: Counter[int] = Counter()
    for number, row in enumerate(rows, len(rows) // 4 + 1):
        extents[extent(row)] += number * min(extent(row), 3) ** 2
        lengths[len(row)] += number * min(len(row), 3) ** 2
    return extents.most_common(1)[0][0], lengths.most_common(1)[0][0]


def _is_remark(row: Cells, length: int) -> bool:
    return len(row) != length and (len(row) == 1 or bool(COMMENT.match(label(row))))


def _below_titles(
    grid: Sequence[Cells], width: int, length: int, valued: Sequence[int], source: SourceFile
) -> int:
    """Return the index of the table's first row."""

    def is_above_data(index: int) -> bool:
        row, cells = grid[index], cells_at(grid[index], valued)
        if len(row) < width or COMMENT.match(label(row)):
            return True
        if not valued:
            return extent(row) < width
        return sum(map(is_value, cells)) <= sum(map(is_word, cells))

    def could_be_names(row: Cells) -> bool:
        n_filled = sum(map(bool, row))
        if n_filled < min(width, 2) or 2 * n_filled <= width:
            return False
        if COMMENT.match(label(row)) and len(row) - (row[0] == "#") != length:
            return False
        # R gives its row names no cell in the header.
        return extent(row) >= width or (len(row) == length - 1 and not has_values(row))

    filled = [index for index, row in enumerate(grid) if any(row)]
    above = list(takewhile(is_above_data, filled[:-1]))
    if len(above) > SAMPLE_ROWS:  # A long preamble is comments, and only its end may be names.
        filled, above = filled[len(above) - SAMPLE_ROWS :], above[-SAMPLE_ROWS:]
    below = grid[filled[len(above)]]
    # The row that ends the search may itself be names, as wavelengths are.
    ends_in_names = not valued or 2 * sum(map(is_word, cells_at(below, valued))) >= len(valued)
    candidates = [
        index
        for index in above + filled[len(above) : len(above) + ends_in_names]
        if could_be_names(grid[index]) and not has_values(grid[index])
        if not is_rule(grid[index], width) and (not valued or _names_values(grid, index, valued))
    ]
    candidates[1:] = [
        index
        for before, index in pairwise(candidates)
        if not are_units(grid[index])
        or label(grid[before]).endswith(":")
        or any(map(any, grid[before + 1 : index]))
    ]
    options = source.reading.options
    headless = options.header is False or bool(options.transpose)
    for index in above:
        row = grid[index]
        if 2 * sum(map(source.wanted.names_it, row)) > extent(row):
            return index
        later = [] if headless else [other for other in candidates if other > index]
        set_apart = not any(grid[index + 1])
        alone = sum(map(bool, row)) == 1
        if options.transpose and (alone or set_apart):
            is_title = True
        elif COMMENT.match(label(row)):
            is_title = headless or bool(later) or not could_be_names(row) or set_apart
        elif could_be_names(row) and not (later and extent(row) < width):
            # Lines of settings are as wide as a table of two columns.
            between = grid[index + 1 : later[-1]] if later else []
            is_title = bool(later) and (
                label(row).endswith(":")
                or len(row) > length == len(grid[later[0]])
                or not all(map(could_be_names, between))
                or (width == 2 and any(len(r) == 2 and has_values(r) for r in grid[: later[-1]]))
            )
        elif len(row) < width:
            is_title = bool(later) or set_apart or 2 * len(row) <= width or not has_values(row)
        else:
            narrow = 2 * sum(map(bool, row)) <= width and (set_apart or (alone and width > 2))
            is_title = bool(later) or (narrow and options.header is not False)
        if not is_title:
            return index
    return filled[len(above)]


def _names_values(grid: Sequence[Cells], index: int, valued: Sequence[int]) -> bool:
    """Whether a row has words over values, and none that recurs among the data as a level does."""
    words = {(at, cell) for at, cell in enumerate(grid[index][:JUDGED_COLUMNS]) if is_word(cell)}
    data = filter(has_values, grid[max(index + 1, len(grid) - SAMPLE_ROWS) :])
    recurs = any(not words.isdisjoint(enumerate(row[:JUDGED_COLUMNS])) for row in data)
    return not recurs and any(at in valued for at, _ in words)


def _below_units(grid: Sequence[Cells], top: int, valued: Sequence[int]) -> int:
    """Return the index that follows the header, and any dashes and units under it."""
    start, width = top + 1, sum(map(bool, grid[top]))
    filled = [index for index in range(start, len(grid)) if any(grid[index])]
    for index in filled[:3]:
        row = grid[index]
        if not (is_rule(row, width) or (are_units(row) and _names_values(grid, index, valued))):
            break
        start = index + 1
    return start


def _advise(
    grid: Sequence[Cells], top: int, layout: Layout, lines_above: Sequence[int], source: SourceFile
) -> None:
    """Note which option would remove each row of words, in case one of its cells is refused."""
    reading, valued = source.reading, layout.valued
    rows = [(i, row) for i, row in enumerate(grid) if i >= layout.first_data_row and any(row)]
    del rows[SAMPLE_ROWS:]
    leading = list(takewhile(lambda entry: not has_values(entry[1]), rows))
    leading = [(i, row) for i, row in leading if _names_values(grid, i, valued)]
    labels = [row[0] for _, row in rows]
    for _, row in rows:
        # A sideways table has a row of a few words that recur, such as the samples' classes.
        words = list(filter(is_word, cells := cells_at(row[1:], [at - 1 for at in valued if at])))
        recur = (
            len(words) == len(cells) > len(set(words)) > (row is leading[-1][1] if leading else 0)
        )
        if recur and is_word(row[0]) and len(set(labels)) == len(labels) and len(leading) < 2:
            reading.advise([row], TRANSPOSE_ADVICE)
    if leading and layout.header is not None:
        n_lines = leading[-1][0] - top
        advice = f"If that row is not data, set the `skip_under_header` option to {n_lines}."
        reading.advise([row for _, row in leading], advice)
    for index, row in rows:
        cells = cells_at(row, valued)
        if len(cells) < 2 or 4 * sum(map(is_word, cells)) <= 3 * len(cells):
            continue
        if list(row) == layout.header:
            reading.advise([row], "That row repeats the header. Remove it.")
        elif reading.options.skip_rows is None:
            line = lines_above[index]
            advice = f"If that row holds the names, set the `skip_rows` option to {line}."
            reading.advise([row], advice)
