"""Where the table starts in a file's first rows: below any titles, names and units."""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import islice, takewhile

from app.tables.assembly import no_rows
from app.tables.formats.header import SAMPLE_CELLS, has_header, run_as_names
from app.tables.formats.rows import (
    SAMPLE_ROWS,
    Cells,
    are_units,
    cells_at,
    has_values,
    is_data,
    is_rule,
    is_word,
    n_filled,
    names_values,
    text_of,
)
from app.tables.formats.source import SourceFile
from app.tables.formats.titles import below_titles, usual_shape
from app.tables.numbers import usual_decimal

MOST_TITLE_ROWS = 10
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


def find_layout(
    grid: Sequence[Cells],
    lines_above: Sequence[int],
    source: SourceFile,
    prose: Container[int] = (),
) -> Layout:
    """Find the names among a file's first rows, whose cells are trimmed.

    `prose` has the rows in which a space follows each delimiter, as it does a comma in a title.
    A file that is to be transposed has no header, and its first row stands in for one.
    """
    reading, options = source.reading, source.reading.options
    if not any(map(any, grid)):
        raise no_rows()
    shape = usual_shape(grid)
    length, valued = shape.length, shape.valued
    top = next(index for index, row in enumerate(grid) if any(row))
    if options.skip_rows is None:
        top = below_titles(grid, shape, prose, source)
        reading.skipped(map(text_of, grid[:top]), "above the table", "skip_rows")
    names, start = list(grid[top]), top + 1

    def sample_from(first: int) -> list[Cells]:
        return [row for row in grid[first:] if any(row) and len(row) == length]

    if options.transpose:
        return Layout(names, start, sample_from(top), valued)

    if options.skip_under_header is not None:
        start += options.skip_under_header
    elif options.header is not False:
        start = _below_units(grid, top, valued)
    sample = sample_from(start)
    named = options.header
    if named is None:
        named = (start > top + 1 and not has_values(names)) or has_header(names, sample, source)
    if not named:
        start = top + (options.skip_under_header or 0)
    elif options.skip_under_header is None:
        skipped = map(text_of, grid[top + 1 : start])
        reading.skipped(skipped, "under the header", "skip_under_header")

    cells = (cell for row in ([] if named else [names]) + sample for cell in row)
    marked = (cell for cell in islice(cells, 10 * SAMPLE_CELLS) if "." in cell or "," in cell)
    reading.usual_decimal = reading.usual_decimal or usual_decimal(islice(marked, SAMPLE_CELLS))
    layout = Layout(names if named else None, start, sample, valued)
    _advise(grid, top, layout, lines_above, source)
    return layout


def _below_units(grid: Sequence[Cells], top: int, valued: Sequence[int]) -> int:
    """Return the index that follows the header, and any dashes and units under it."""
    start, width = top + 1, sum(map(bool, grid[top]))
    filled = [index for index in range(start, len(grid)) if any(grid[index])]
    for index in filled[:3]:
        row = grid[index]
        if not (is_rule(row, width) or (are_units(row) and names_values(grid, index, valued))):
            break
        start = index + 1
    return start


def _advise(
    grid: Sequence[Cells], top: int, layout: Layout, lines_above: Sequence[int], source: SourceFile
) -> None:
    """Note which option would remove each row of words, in case one of its cells is refused."""
    reading, valued = source.reading, layout.valued
    rows = [(i, row) for i, row in enumerate(grid) if i >= layout.first_data_row and any(row)]
    labels = [row[0] for _, row in rows]
    names = list(filter(is_word, cells_at(layout.header or [], valued)))
    reading.advise([names], "If that row repeats the header, remove it.")
    wordy = [(i, row) for i, row in rows[:SAMPLE_ROWS] if not is_data(row, valued)]
    leading = list(takewhile(lambda pair: not is_data(pair[1], valued), rows))
    leading = [(i, row) for i, row in leading if names_values(grid, i, valued)]
    for index, _ in rows[:MOST_TITLE_ROWS]:
        if run_as_names(grid, index):  # Wavelengths or years, under titles that look like a table.
            reading.advise(grid[top : index + 2], names_advice(lines_above[index]))
    if leading and layout.header is not None:
        # Either the row that was taken for the names is a title, or those under it are units.
        index, row = max(leading, key=lambda pair: _likeness_to_names(pair[1]))
        n_words, _ = likeness = _likeness_to_names(layout.header)
        may_be_title = 2 * n_words >= n_filled(layout.header)  # Not so wavelengths.
        if may_be_title and _likeness_to_names(row) > likeness and not are_units(row, share=0.3):
            reading.advise([row], names_advice(lines_above[index]))
    # Wavelengths along the top show that a table is upright.
    may_be_sideways = (
        len(leading) < 2 and len(set(labels)) == len(labels) and not run_as_names(grid, top)
    )
    for index, row in wordy:
        # A sideways table has a row of a few words that recur, such as the samples' classes.
        cells, is_leading = cells_at(row, [at for at in valued if at]), (index, row) in leading
        recur = all(map(is_word, cells)) and len(cells) > len(set(cells)) > is_leading
        if recur and is_word(row[0]) and may_be_sideways:
            reading.advise([row], TRANSPOSE_ADVICE)
        if is_leading and layout.header is not None:
            advice = f"set the `skip_under_header` option to {leading[-1][0] - top}"
            reading.advise([row], f"If that row holds units or notes on the names, {advice}.")
        if (is_leading or len(valued) > 1) and not has_values(row) and index < rows[-1][0]:
            reading.advise([row], names_advice(lines_above[index]))


def _likeness_to_names(row: Cells) -> tuple[int, int]:
    """Names are different words, and hold fewer spaces than a title does."""
    words = set(filter(is_word, row))
    return len(words), -sum(" " in word for word in words)


def names_advice(n_lines: int) -> str:
    return f"If that row holds the names, set the `skip_rows` option to {n_lines}."
