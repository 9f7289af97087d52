"""Whether a table's first row holds names or data."""

import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from app.tables.formats.rows import JUDGED_COLUMNS, Cells, is_value, is_word
from app.tables.formats.source import SourceFile
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.spelling import MISSING_WORDS

SAMPLE_CELLS = 10_000
"""How much of a file's start its header and its decimal mark are judged by."""


def has_header(first: Cells, body: Sequence[Cells], source: SourceFile) -> bool:
    """Whether the first row holds names. Where it could be either, the user is asked."""
    if any(map(source.wanted.names_it, first)):
        return True
    if not body:
        return not all(is_value(cell) for cell in first if cell)
    body = body[: max(5, SAMPLE_CELLS // len(first))]

    def below(index: int) -> list[str]:
        column = (row[index] for row in body if index < len(row))
        return [text for text in column if text.lower() not in MISSING_WORDS]

    missing = source.reading.options.missing
    words = [(i, cell) for i, cell in enumerate(first) if is_word(cell) and cell not in missing]
    n_values = sum(map(is_value, first))
    word_over_values = any(2 * sum(map(is_value, below(i))) > len(below(i)) for i, _ in words)
    if word_over_values and 2 * n_values <= len(first):
        return True
    word_recurs = any(cell in below(i) for i, cell in words)
    if not word_recurs and _step_evenly(first) and not _step_evenly(body[0]):
        return True

    numbers = _numbers(first)
    steps = [after - before for before, after in pairwise(numbers.values())]
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    n_outside = sum(_stands_apart(number, below(i)) for i, number in numbers.items())
    apart = len(numbers) > 1 and n_outside >= 0.9 * len(numbers)
    if word_over_values:
        if ordered or apart:
            return True
    elif not n_values:
        if not word_recurs and any(len(set(below(i))) < len(below(i)) for i, _ in words):
            return True
        if not word_recurs and len(first) > 1:
            message = "The first row was read as column names. Set `header=false` if it is data."
            source.reading.notices.append(Notice("assumed_header", message))
            return True
    elif len(numbers) > 2 and ordered and (apart or [*numbers.values()] == [*range(len(numbers))]):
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


def run_as_names(grid: Sequence[Cells], index: int) -> bool:
    """Whether a row is wavelengths or years over other numbers, on that evidence alone."""
    row, *below = (cells[:JUDGED_COLUMNS] for cells in grid[index : index + 2])
    return _step_evenly(row, least=100) and not any(map(_step_evenly, below))


def _step_evenly(row: Cells, least: float = -math.inf) -> bool:
    """Whether a row's numbers run as wavelengths or years do, and none is under `least`."""
    numbers = _numbers(row).values()
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    if len(steps) != 1 or 0 in steps or min(numbers) < least:
        return False
    return len(numbers) > 4 or (steps <= {1, -1} and all(1800 < year < 2200 for year in numbers))


def _numbers(cells: Cells) -> dict[int, float]:
    """Return the plain numbers among the cells, by position."""
    numbers = {}
    for position, cell in enumerate(cells):
        with suppress(ValueError):
            if math.isfinite(number := float(cell.replace(",", "."))):
                numbers[position] = number
    return numbers


def _stands_apart(number: float, cells: Cells) -> bool:
    """Whether a number is far outside the others, or whole where none of them is."""
    if not (others := _numbers(cells).values()):
        return False
    if number.is_integer() and not any(other.is_integer() for other in others):
        return True
    spread = max(others) - min(others)
    return not min(others) - 3 * spread <= number <= max(others) + 3 * spread
