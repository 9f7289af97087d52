"""Whether one column identifies, judged by its name and by what its cells look like."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from lowfold.arrays import spread_rows
from lowfold.distribution.identifiers.quantities import are_times, as_numbers, is_bell, is_flat
from lowfold.preprocessing.headers import Header, header_of, says_number
from lowfold.preprocessing.identifier_kinds import (
    ACCOUNT,
    FEW,
    MANY,
    MOST_MATCH,
    Kind,
    are_addresses,
    as_text,
    can_identify,
    kind_of,
    pattern_of,
    share_like,
    some_values,
)
from lowfold.preprocessing.identifiers import is_identifier
from lowfold.preprocessing.personal_names import are_personal_names

LONG_DIGITS, FLAT_DIGITS = 9, 7
"""Few quantities keep to so many digits, or are spread evenly over so many."""
EVEN_ROWS = 100
"""On more rows, persons with more or fewer of them would not pass for even."""
ROWS_AN_ID = 10
"""The ids of something unknown are a category where each has more rows, on average."""

_TOKEN = r"(?=.*\d)(?=.*[a-zA-Z])[\w=+/{}-]{16,}"
_LONG_CODE = r"\D{1,6}\d{6,}\D?|\d{7,}\D?"
_QUANTITY = r"\W{0,2}\d[\d ]*[.,:/][\d.,:/ -]+\D{0,4}|[$€£¥].*|\d+ ?[a-zA-Z%]{1,3}"
_PERIOD = r"\D{1,3}(?:19|20)\d\d[-/ .]\D?\d\d?|\D{1,4}(?:\d\d?[-/ .]|[-/ .])(?:19|20)\d\d"
_POSTCODE = (
    r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}|\d{5}(?:-\d{3,4})?"
)
_TELLING = (Header.PHONE, Header.PERSONAL, Header.PERSON, Header.STAFF)


class Verdict(NamedTuple):
    kind: Kind
    is_clear: bool
    """Whether the name or a pattern says so. Otherwise a user may know better."""


def judge(name: str, cells: pd.Series) -> Verdict | None:
    header = header_of(name)
    if not can_identify(cells):
        return None
    if cells.dtype.kind in "fiu":
        is_clear = _judge_numbers(name, header, cells)
    else:
        is_clear = _judge_text(name, header, cells)
    return None if is_clear is None else Verdict(kind_of(name, cells), is_clear)


def is_ordinary(name: str, cells: pd.Series) -> bool:
    """Say whether its name, or the form of a postcode, an amount or a time, rules a column out."""
    if header_of(name) is Header.ORDINARY or not can_identify(cells):
        return True
    if cells.dtype.kind in "fiu":
        return are_times(as_numbers(cells))
    values = some_values(as_text(cells))
    return not values or share_like(f"{_QUANTITY}|{_PERIOD}|{_POSTCODE}", values) > MOST_MATCH


def _judge_text(name: str, header: Header, cells: pd.Series) -> bool | None:
    """Return whether it clearly identifies, or None if it does not seem to."""
    if not (values := some_values(as_text(cells))):
        return None
    count, kind = len(values), pattern_of(values)
    if kind is Kind.EMAIL or (kind is Kind.SSN and header is not Header.ORDINARY):
        return True
    if header is Header.ORDINARY:
        is_key = says_number(name) and is_identifier(name, cells) and not is_ordinary(name, cells)
        return False if is_key and cells.dropna().is_unique else None
    if (kind and count >= (MANY if kind is Kind.URL else 3)) or are_addresses(values):
        return True
    has_digits = share_like(r".*\d.*", values) > MOST_MATCH
    is_named = header in (Header.NAME, Header.NAME_PART, Header.ADDRESS, *_TELLING)
    if header is Header.PHONE and not has_digits:
        return None
    # A "subject" or a "customer" may also be one of a dozen sorts.
    fewest = FEW if has_digits or header in (Header.NAME, Header.ADDRESS) else MANY
    if is_named and count >= (3 if header is Header.NAME_PART or says_number(name) else fewest):
        return True
    if share_like(ACCOUNT, values) > MOST_MATCH or (not has_digits and are_personal_names(values)):
        return True
    if is_ordinary(name, cells):
        return None
    is_long = share_like(f"{_TOKEN}|{_LONG_CODE}", values) > MOST_MATCH
    is_id = is_long or (header in (Header.ID, Header.EVENT) and has_digits and _are_many(cells))
    is_own = is_identifier(name, cells) and (has_digits or cells.nunique() > 0.9 * cells.count())
    is_id = (is_id and count >= MANY) or is_own
    return False if is_id and kind_of(name, cells) is not Kind.TEXT else None


def _judge_numbers(name: str, header: Header, cells: pd.Series) -> bool | None:
    if len(numbers := as_numbers(cells)) < 3:
        return None
    digits = np.log10(np.abs(numbers).clip(min=1)).astype(np.int64) + 1
    usual, is_numbered = int(np.median(digits)), says_number(name)
    if header in _TELLING:
        counts_up = len(numbers) >= FEW and np.ptp(numbers) < 1.2 * len(numbers)
        is_even = counts_up and header is not Header.PHONE and _are_even(cells)
        is_long = usual >= (4 if header is Header.PERSONAL else FLAT_DIGITS - 1)
        if is_long or (is_numbered and len(numbers) > 3) or is_even:
            return True
    if not is_numbered and (header is Header.ORDINARY or are_times(numbers)):
        return None
    if cells.dtype.kind != "f" and is_identifier(name, cells):
        return False
    if header is Header.ORDINARY or len(numbers) < FEW:
        return None
    if usual < FLAT_DIGITS and (header is Header.ID or (header is Header.EVENT and is_numbered)):
        return False if _are_many(cells) and (header is Header.ID or usual > 3) else None
    numbers = numbers[np.abs(digits - usual) <= 1]
    if usual < FLAT_DIGITS or (numbers % 10 == 0).mean() > 0.5 or len(numbers) < FEW:
        return None
    is_long = usual >= LONG_DIGITS and (digits == usual).mean() > 0.8 and not is_bell(numbers)
    is_even = len(numbers) >= MANY and is_flat(numbers)
    return False if is_long or is_even or header in (Header.ID, Header.EVENT) else None


def _are_many(cells: pd.Series) -> bool:
    return cells.nunique() >= max(MANY, len(cells) / ROWS_AN_ID)


def _are_even(cells: pd.Series) -> bool:
    """Tell numbered persons from a count of them, whose values thin out towards the greatest."""
    numbers = cells.to_numpy(np.float64, na_value=np.nan)
    numbers = numbers[np.isfinite(numbers)]
    return is_flat(numbers[spread_rows(len(numbers), EVEN_ROWS).numpy()])
