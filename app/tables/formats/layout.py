"""Where the table starts in a grid of text, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise

from app.tables.assembly import no_rows
from app.tables.dates import looks_like_date
from app.tables.formats.source import SourceFile
from app.tables.numbers import looks_like_number, usual_decimal
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.spelling import MISSING_WORDS

CellRows = Sequence[Sequence[str]]

SAMPLE_ROWS = 200
SAMPLE_CELLS = 10_000
"""How much of a file's start its layout and its decimal mark are judged by."""

_DASHES = re.compile(r":?-[-+ ]*:?")


@dataclass(frozen=True)
class Layout:
    header: list[str] | None
    first_data_row: int
    """An index into the grid."""


def extent(row: Sequence[str]) -> int:
    """Return the number of cells up to the last one that holds something."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def find_layout(grid: CellRows, source: SourceFile) -> Layout:
    """Find the header among a file's first rows, whose cells are trimmed."""
    reading, options = source.reading, source.reading.options
    filled = [index for index, row in enumerate(grid) if any(row)]
    if not filled:
        raise no_rows()
    if options.skip_rows is None and (titles := _count_titles(grid, filled, source)):
        skipped = [" ".join(filter(None, grid[index])) for index in filled[:titles]]
        message = f"Skipped above the table: {listed(skipped)}. Set `skip_rows` to change that."
        reading.notices.append(Notice("skipped_rows", message))
        filled = filled[titles:]

    first, body = grid[filled[0]], [grid[index] for index in filled[1:]]
    ruled = bool(body) and _is_rule(body[0], first)
    body = body[ruled:]
    has_header = _has_header(first, body, source) if options.header is None else options.header
    cells = (cell for row in ([] if has_header else [first]) + body for cell in row)
    marked = (cell for cell in cells if "." in cell or "," in cell)
    reading.usual_decimal = reading.usual_decimal or usual_decimal(islice(marked, SAMPLE_CELLS))
    if not has_header:
        return Layout(None, filled[0])
    if ruled:
        message = "Skipped the dashes under the header. Write NA for a row of missing cells."
        reading.notices.append(Notice("skipped_rows", message))
    return Layout(list(first), filled[ruled] + 1)


def _is_rule(row: Sequence[str], header: Sequence[str]) -> bool:
    """Whether a row underlines the header, as SQL clients do, or gives dashes for its units."""
    cells = [cell for cell in row if cell]
    if cells == ["-"] or not all(map(_DASHES.fullmatch, cells)):
        return False
    return len(cells) >= min(sum(map(bool, header)), 2) or "-+-" in cells[0]


def _count_titles(grid: CellRows, filled: list[int], source: SourceFile) -> int:
    """Count the rows of text that come before the first row as wide as the table."""
    extents = [extent(grid[index]) for index in filled]
    counts = Counter(extents[len(extents) // 2 :])
    width = max(counts, key=lambda size: (counts[size], size))
    if width == 1 and len(filled) > 2 and extents[1] == len(grid[filled[-1]]):
        width = extents[1]  # The later columns are mostly empty, and only the header shows them.
    for count, (index, size) in enumerate(zip(filled[:-1], extents, strict=False)):
        row = grid[index]
        if _is_value(row[0]) or sum(map(source.wanted.names_it, row)) > size / 2:
            return count
        if size >= width:
            if not (row[0].startswith("# ") and _all_words(grid[filled[count + 1]])):
                return count
            continue
        names_follow = any(
            extents[later] >= width and _all_words(grid[filled[later]])
            for later in range(count + 1, min(count + 20, len(filled)))
        )
        set_apart = len(row) < width or filled[count + 1] > index + 1
        alone = sum(map(bool, row)) == 1
        if source.reading.options.header is False:
            is_title = alone and len(row) < width
        else:
            is_title = (alone and width > 2) or set_apart + names_follow + (2 * size <= width) > 1
        if not is_title:
            return count
    return max(len(filled) - 2, 0) if extents[0] < width else 0


def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or cell.lower() in ("true", "false")


def _all_words(row: Sequence[str]) -> bool:
    return not any(map(_is_value, row))


def _has_header(first: Sequence[str], body: CellRows, source: SourceFile) -> bool:
    if any(map(source.wanted.names_it, first)):
        return True
    if not body:
        return not all(_is_value(cell) for cell in first if cell)
    body = body[: max(5, SAMPLE_CELLS // len(first))]
    word_over_values = word_recurs = word_stands_out = False
    numbers: list[float] = []
    n_values = n_outside = 0
    for index, cell in enumerate(first):
        column = (row[index] for row in body if index < len(row))
        below = [text for text in column if text.lower() not in MISSING_WORDS]
        if _is_value(cell):
            n_values += 1
            if (number := _float(cell)) is not None:
                numbers.append(number)
                others = [other for other in map(_float, below) if other is not None]
                n_outside += _stands_apart(number, others)
        elif cell.lower() not in MISSING_WORDS and cell not in source.reading.options.missing:
            word_over_values |= 2 * sum(map(_is_value, below)) > len(below)
            word_recurs |= cell in below
            word_stands_out |= cell not in below and len(set(below)) < len(below)

    steps = [after - before for before, after in pairwise(numbers)]
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    apart = len(numbers) > 1 and n_outside >= 0.9 * len(numbers)
    if word_over_values:
        if ordered or apart or 2 * n_values <= len(first):
            return True
    elif not n_values:
        if not word_recurs and word_stands_out:
            return True
        if not word_recurs and len(first) > 1:
            message = "The first row was read as column names. Set `header=false` if it is data."
            source.reading.notices.append(Notice("assumed_header", message))
            return True
    elif len(numbers) > 2 and ordered and (apart or numbers == list(range(len(numbers)))):
        if apart or not first[0]:
            return True
    elif not apart:
        message = (
            "The first row looks like data, so the columns are named column_1, column_2 and so on. "
            "Set `header=true` if it holds names."
        )
        source.reading.notices.append(Notice("no_header", message))
        return False
    raise InvalidInput(
        "ambiguous_header",
        f"The first row ({listed(first)}) could be column names or data. "
        "Set the `header` option to true or false.",
    )


def _float(cell: str) -> float | None:
    try:
        return float(cell.replace(",", "."))
    except ValueError:
        return None


def _stands_apart(number: float, others: list[float]) -> bool:
    """Whether a number is far outside the others, or whole where none of them is."""
    if not others:
        return False
    if number.is_integer() and not any(other.is_integer() for other in others):
        return True
    spread = max(others) - min(others)
    return not min(others) - 3 * spread <= number <= max(others) + 3 * spread
