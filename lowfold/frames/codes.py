"""Whether cells that could be numbers are codes. Files and DataFrames both go by it."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from lowfold.spelling import DOUBTFUL_WORDS, NEVER_MISSING

MOST_CODES = 20
"""Up to this many different numbers may be codes on little evidence. More are measurements."""
RECURRENCE = 4
"""The rows for each spelling, on average, from which a longer list may be codes too."""
ZERO_PADDED = r"0[0-9]+(?:[.,][0-9]+)?"
"""No program writes a measurement as 007 or 038.9, unless it pads negative ones too."""


class Spelling(NamedTuple):
    """One of a column's different cells."""

    text: str
    n_rows: int
    value: float | None
    """None for a word."""


def are_fixed_point(texts: Collection[str], n_rows: int) -> bool:
    """Whether a column's different cells are readings that were padded, as 07.53 and 12.08 are."""
    if len(texts) <= max(MOST_CODES, n_rows / 2):
        return False
    places = {len(text.replace(",", ".").partition(".")[2]) for text in texts}
    return len(places) == 1 and min(places) > 1


def word_as_level(spellings: Sequence[Spelling]) -> str | None:
    """Return a word such as None or a dash that is a level beside a few numbers, as a dose is."""
    if sum(cell.value is not None for cell in spellings) > MOST_CODES:
        return None
    recur = sum(cell.n_rows for cell in spellings) >= 2 * len(spellings)
    for text, n_rows, _ in spellings:
        if text.lower() in DOUBTFUL_WORDS and (text in NEVER_MISSING or (recur and n_rows > 1)):
            return text
    return None


def twins(spellings: Sequence[Spelling]) -> list[list[Spelling]]:
    """Return the groups of cells that would be one number. Rounding's -0.0 is no second zero."""
    groups: defaultdict[float, dict[str, Spelling]] = defaultdict(dict)
    for cell in spellings:
        if cell.value is not None:
            groups[cell.value][cell.text if cell.value else cell.text.lstrip("-")] = cell
    return [list(group.values()) for group in groups.values() if len(group) > 1]


def twins_are_codes(spellings: Sequence[Spelling], groups: Sequence[Sequence[Spelling]]) -> bool:
    """Whether the spellings of one number differ as 250.1 and 250.10 do in a list of codes."""
    values = {cell.value for cell in spellings if cell.value is not None}
    n_rows = sum(cell.n_rows for cell in spellings)
    digits = [{c.text.lstrip("+-0") for c in g if c.text.lstrip("+-").isdigit()} for g in groups]
    if max(map(len, digits)) > 1:
        return True  # They differ in digits that a float would round away.
    texts = {cell.text.removesuffix(".0") for group in groups for cell in group}
    if 1 < len(groups) == len(texts) and all(value % 1 == 0 for value in values):
        return False  # pandas adds .0 to whole numbers in the files that have an empty cell.
    if len(values) <= MOST_CODES:
        return len(values) <= max(n_rows / 2, MOST_CODES / 4)
    # Where measurements are written in two ways, most that can be are. Codes have few twins,
    # and each is common.
    places = min(len(cell.text.partition(".")[2]) for group in groups for cell in group)
    n_as_short = sum(round(value, places) == value for value in values)
    rarer = sorted(min(cell.n_rows for cell in group) for group in groups)[(len(groups) - 1) // 2]
    return n_rows >= RECURRENCE * len(spellings) and rarer > 2 and 3 * len(groups) <= n_as_short
