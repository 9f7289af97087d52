"""Whether a table's first row holds names or data."""

from collections.abc import Sequence
from itertools import pairwise

from app.tables.formats.rows import Cells, is_value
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
    word_over_values = word_recurs = word_stands_out = False
    numbers: list[float] = []
    n_values = n_outside = 0
    for index, cell in enumerate(first):
        column = (row[index] for row in body if index < len(row))
        below = [text for text in column if text.lower() not in MISSING_WORDS]
        if is_value(cell):
            n_values += 1
            if (number := _float(cell)) is not None:
                numbers.append(number)
                n_outside += _stands_apart(number, _numbers(below))
        elif cell.lower() not in MISSING_WORDS and cell not in source.reading.options.missing:
            word_over_values |= 2 * sum(map(is_value, below)) > len(below)
            word_recurs |= cell in below
            word_stands_out |= cell not in below and len(set(below)) < len(below)

    steps = [after - before for before, after in pairwise(numbers)]
    ordered = all(step > 0 for step in steps) or all(step < 0 for step in steps)
    apart = len(numbers) > 1 and n_outside >= 0.9 * len(numbers)
    if not word_recurs and _step_evenly(numbers) and not _step_evenly(_numbers(body[0])):
        return True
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


def _step_evenly(numbers: list[float]) -> bool:
    """Whether numbers run as wavelengths or years do."""
    steps = {round(after - before, 6) for before, after in pairwise(numbers)}
    years = steps <= {1, -1} and all(1800 < number < 2200 for number in numbers)
    return len(steps) == 1 and 0 not in steps and (years or len(numbers) > 4)


def _numbers(row: Cells) -> list[float]:
    return [number for number in map(_float, row) if number is not None]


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
