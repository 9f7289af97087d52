"""What a row of trimmed text looks like: values, names, units or a remark."""

import re
from collections.abc import Sequence
from functools import lru_cache

from app.tables.dates import looks_like_date
from app.tables.numbers import looks_like_number
from lowfold.spelling import MISSING_WORDS, STRICT_BOOLEANS

Cells = Sequence[str]

SAMPLE_ROWS = 200
"""How many rows at each end of a file its layout is judged by."""
JUDGED_ROWS = JUDGED_COLUMNS = 50
"""So many cells are enough to tell data from what surrounds it."""

COMMENT = re.compile(r"\s*(?:#(?![\w/]*[!?]|N/?A\b)|%[% ]|!|//)")
"""Starts a comment, where a spreadsheet's error such as #N/A does not."""
_DASHES = re.compile(r"[:+]?[-=][-=+ ]*:?")
_UNIT = re.compile(
    r"[(\[].*[)\]]|.*[%‰°µμΩ²³].*|[$€£¥]|\w{1,6}(?:/[\w^.*-]{1,6})+|\w{1,4}\^-?[0-9]"
    r"|(?:[kMGdhcmunp]?(?:m|g|s|l|L|V|A|W|Wh|J|N|Pa|Hz|B|eV|mol|M|bar|cal|Ohm)|K|C|F|h|t|ft)"
    r"(?:-?[1-3])?|(?i:units?|sec|min|hrs?|(?:second|minute|hour|day|week|month|year)s?|yr|mo|dy"
    r"|deg ?[ckft]?|degrees?|rad|rpm|bpm|pp[mbt]|psi|mmhg|lbs?|mph|percent|a\.?u\.?|counts?"
    r"|usd|eur|gbp|utc|y{2,4}\W.*|dd\W.*|hh:.*)"
)


def extent(row: Cells) -> int:
    """Return the number of cells up to the last one that holds something."""
    return next((index + 1 for index in reversed(range(len(row))) if row[index].strip()), 0)


def n_filled(row: Cells) -> int:
    return sum(map(bool, row))


def label(row: Cells) -> str:
    """Return the first cell that holds something."""
    return next(filter(None, row), "")


def text_of(row: Cells) -> str:
    return " ".join(filter(None, map(str.strip, row)))


def is_value(cell: str) -> bool:
    return len(cell) < 60 and _is_value(cell)


@lru_cache(1 << 14)
def _is_value(cell: str) -> bool:
    return looks_like_number(cell) or looks_like_date(cell) or cell.lower() in STRICT_BOOLEANS


def is_word(cell: str) -> bool:
    return cell.lower() not in MISSING_WORDS and not is_value(cell)


def has_values(row: Cells) -> bool:
    return any(map(is_value, row[:JUDGED_COLUMNS]))


def value_columns(rows: Sequence[Cells]) -> list[int]:
    """Return the positions at which the later rows have values, and no more words than values."""
    with_values = [index for index, row in enumerate(rows) if has_values(row)]
    if with_values:
        span = rows[with_values[0] : with_values[-1] + 1]
        rows = span if len(span) + 6 >= len(rows) else rows  # A few margins may fill a short file.
    rows = rows[len(rows) // 2 :][-JUDGED_ROWS:]
    columns = zip(*(row[:JUDGED_COLUMNS] for row in rows), strict=False)
    return [
        position
        for position, cells in enumerate(columns)
        if sum(map(is_value, cells)) >= max(sum(map(is_word, cells)), 1)
    ]


def cells_at(row: Cells, positions: Sequence[int]) -> list[str]:
    return [row[position] for position in positions if position < len(row)]


def is_data(row: Cells, valued: Sequence[int]) -> bool:
    """Whether a row has more values than words in the columns of values."""
    cells = cells_at(row, valued)
    n_values = sum(map(is_value, cells))
    return 2 * n_values > len(cells) or n_values > sum(map(is_word, cells))


def names_values(grid: Sequence[Cells], index: int, valued: Sequence[int]) -> bool:
    """Whether a row has words over values, and none that recurs among the data as a level does."""
    words = {(at, cell) for at, cell in enumerate(grid[index][:JUDGED_COLUMNS]) if is_word(cell)}
    later = grid[max(index + 1, len(grid) - SAMPLE_ROWS) :]
    alike = (row for row in later if not words.isdisjoint(enumerate(row[:JUDGED_COLUMNS])))
    return any(at in valued for at, _ in words) and not any(map(has_values, alike))


def is_rule(row: Cells, width: int) -> bool:
    """Whether a row underlines the header, as SQL clients do, or gives dashes for its units."""
    cells = [cell for cell in row if cell]
    if cells in ([], ["-"]) or not all(map(_DASHES.fullmatch, cells)):
        return False
    return len(cells) >= min(width, 2) or len(cells[0]) > 4


def are_units(row: Cells, share: float = 0.67) -> bool:
    """Whether a row has no values, and over `share` of its words are units such as mg/l or [s]."""
    words = [cell.lstrip("#")[:40] for cell in row[:JUDGED_COLUMNS] if is_word(cell)]
    return not has_values(row) and sum(map(bool, map(_UNIT.fullmatch, words))) > share * len(words)
