"""How names and cells are spelt. The service's reader and the library's both go by it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from numbers import Real

Label = bool | int | float | str
"""A class or an action, as JSON can write it."""

MISSING_MARKS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "\\n", "?"}
    | {".", "..", "...", ":", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""These mean a missing cell among numbers, dates and booleans. Among text they are text."""
DOUBTFUL_WORDS = frozenset({"none", "-", "--", "---", "–", "—"})
"""These may also be a level, such as no dose beside 5 and 20."""
NEVER_MISSING = ("none", "NONE")
"""Python writes None for a missing value. People write these for nothing, which is a value."""
MISSING_WORDS = MISSING_MARKS | DOUBTFUL_WORDS
"""What is missing where a column is known to hold numbers, dates or booleans."""

STRICT_BOOLEANS = ("false", "true")
BOOLEANS = (*STRICT_BOOLEANS, "no", "yes", "0", "1", "0.0", "1.0", "f", "t", "n", "y")
"""False and true by turns."""

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_YEAR = r"(?P<year>(?:1[7-9]|2[01])[0-9]{2})"
_NAMED_MONTH = rf"(?:(?P<name>{'|'.join(MONTHS)})\.?|q(?P<quarter>[1-4]))"
_MONTH_SPELLINGS = [
    re.compile(spelling, re.IGNORECASE | re.ASCII)
    for spelling in (
        rf"{_YEAR}(?:[-/m]|-m)(?P<month>0[1-9]|1[0-2])",
        rf"(?P<month>0?[1-9]|1[0-2])[-/]{_YEAR}",
        rf"{_YEAR}[-/ ]?{_NAMED_MONTH}",
        rf"{_NAMED_MONTH},?[-/ ]?{_YEAR}",
        rf"(?P<name>{'|'.join(MONTHS)})-(?P<year>[0-9]{{2}})",
    )
]
_SHORT_YEAR = re.compile(r"[a-z]+-[0-9]{2}", re.IGNORECASE)

UTC_OFFSET = (
    r":[0-9]{2}(?:[.,][0-9]+)?\s?(?i:[ap]m)? ?"
    r"(?P<hours>[+-][0-9]{2}):?(?P<minutes>[0-9]{2})?\s*$"
)
"""Finds the offset at the end of a date and time."""
_OFFSETS_MARK = "\x1futc_offset"


def offsets_name(name: str) -> str:
    """Name the hidden column that holds a date column's offsets, in hours ahead of UTC.

    Dates are held in UTC, which keeps their order and loses the local hour. No user's column can
    have this name, since it has a control character.
    """
    return name + _OFFSETS_MARK


def is_offsets_name(name: str) -> bool:
    return name.endswith(_OFFSETS_MARK)


def full_year(year: str) -> str:
    """Give a year of two digits its century, as POSIX does."""
    return ("19" if year >= "69" else "20") + year if len(year) == 2 else year


def month_start(text: str) -> datetime | None:
    """Return the first day of a month or a quarter such as 2020-01, Jan-20 or 2020-Q1."""
    for spelling in _MONTH_SPELLINGS:
        if match := spelling.fullmatch(text):
            part = match.groupdict()
            month = part.get("month") or MONTHS.get((part["name"] or "").lower())
            return datetime(
                int(full_year(part["year"])), int(month or 3 * int(part["quarter"]) - 2), 1
            )
    return None


def are_months(texts: Iterable[str]) -> bool:
    """Whether there are texts and each is a month. 2010-11 and 2011-12 alone may be seasons."""
    starts: dict[str, datetime] = {}
    for text in texts:
        if (start := starts.get(text) or month_start(text)) is None:
            return False
        starts[text] = start
    if short := {start for text, start in starts.items() if _SHORT_YEAR.fullmatch(text)}:
        return _end_in_years(short)
    return any(text[5:] != f"{(start.year + 1) % 100:02}" for text, start in starts.items())


def _end_in_years(starts: Collection[datetime]) -> bool:
    """Whether the numbers in texts such as Jan-20 are years, and not days of the month."""
    first, last = min(starts), max(starts)
    if len(starts) <= 12 or last.year >= 2050:  # Jan-55 is more likely of the century before.
        return False
    n_months = 12 * (last.year - first.year) + last.month - first.month + 1
    # Read as years, days leave most months out, or else run from the 1st to the 28th or later.
    run_on = 2 * len(starts) > n_months and last.year - first.year < 27
    return run_on or first.year <= 2000 or last.year > 2031


def is_number(value: object) -> bool:
    """Python counts True among the numbers, and a user does not."""
    return isinstance(value, Real) and not isinstance(value, bool)


def number_text(value: float) -> str:
    """Return the shortest text that gives the number back, with no point if it is whole."""
    return repr(value + 0.0).removesuffix(".0")


def rounded_text(value: float, digits: int) -> str:
    """Write a number to these significant digits, with commas and seldom an exponent: 50,900."""
    return f"{float(f'{value:.{digits}g}'):,.15g}"


def tidy_name(name: str) -> str:
    """Return a column's name with one spelling of each accent and space."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def distinct_names(names: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """Call an unnamed column by its position, and number a name that is repeated or `taken`."""
    given, used = set(names), dict.fromkeys(taken)
    copies = dict.fromkeys(names, 1)
    for position, name in enumerate(names, 1):
        stem = unique = name or f"column_{position}"
        while unique in used or (unique != name and unique in given):
            copies[name] += 1
            unique = f"{stem}_{copies[name]}"
        used[unique] = None
    return list(used)[len(taken) :]


def match_names(wanted: Iterable[str], given: Iterable[str]) -> dict[str, str]:
    """Return the table's name for each wanted column that it has.

    That is the same name, or else the name in another letter case if only one column fits it.
    """
    needed, present = dict.fromkeys(wanted), dict.fromkeys(given)
    matched = {name: name for name in needed if name in present}
    if len(matched) < len(needed):
        alike: defaultdict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for side, names in enumerate((needed, present)):
            for name in names:
                if name not in matched:
                    alike[name.casefold()][side].append(name)
        matched |= {a[0]: b[0] for a, b in alike.values() if len(a) == len(b) == 1}
    return matched
