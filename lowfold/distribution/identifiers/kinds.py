"""Whether one column identifies, judged by its name and by what its cells look like."""

import re
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from lowfold.arrays import Floats, spread_rows
from lowfold.distribution.identifiers.headers import Header, header_of, says_number
from lowfold.distribution.identifiers.personal_names import are_personal_names
from lowfold.preprocessing.identifiers import is_identifier

JUDGED_VALUES = 2000
MOST_MATCH = 0.6
"""The share of a column's different values that must fit a pattern. Others may be notes."""
FEW, MANY = 10, 30
"""Different values from which a telling name, or a vague one, makes a column an identifier."""
LONG_DIGITS, FLAT_DIGITS = 9, 7
"""Few quantities keep to so many digits, or are spread evenly over so many."""
FREE_TEXT_WORDS, FREE_TEXT_LENGTH = 4, 200
EVEN_SPREAD = 0.25
"""The deviation over the range is 0.29 for even draws, and under this for normal ones."""
EPOCH_SECONDS = 6e8, 2.2e9
YEARS = 1500, 2200


class Kind(Enum):
    EMAIL = auto()
    PHONE = auto()
    SSN = auto()
    NAME = auto()
    NAME_PART = auto()
    IP = auto()
    URL = auto()
    CODE = auto()
    """Any other value with a shape."""
    TEXT = auto()
    """What cannot be made up."""


class Verdict(NamedTuple):
    kind: Kind
    is_clear: bool
    """Whether the name or a pattern says so. Otherwise a user may know better."""


_PATTERNS = {
    Kind.EMAIL: r"[^@]{1,80}@[^@\s]+\.[^@\s]+",
    Kind.SSN: r"\d{3}[- ]\d\d[- ]\d{4}",
    Kind.IP: r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.(?=\d)|$)){4}|(?i:(?=.*::|(?:.*:){7})[\da-f:]+)",
    Kind.URL: r"(?i:(?:https?://|www\.)\S+)",
}
_NOT_A_PHONE = r"\d{5}-\d{4}$|\d+[.,]\d+$|\d{1,3}(?:[ .]\d{3})+,|\d{4}[-/.]\d\d[-/.]\d\d\b"
_PHONE = rf"(?!{_NOT_A_PHONE})(?=[+0]|.*\D)\+?(?:[ ()./-]{{0,3}}\d){{9,14}}(?: ?(?:x|ext\.?) ?\d+)?"
_NORTH_AMERICAN = r"1?[2-9]\d{9}"
_ACCOUNT = r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}|[\d*Xx]{4}(?:[ -][\d*Xx]{3,6}){2,4}|(?:\w\w:){5}\w\w"
_ADDRESS = r"\d+\w?,? [^\W\d]{2,}\S* \D{2}.*|\D+(?:stra(?:ss|ß)e|str\.|weg|straat|gatan) \d.*"
_STREET = r"(?i:.*\b(?:st|street|rd|road|ave|avenue|lane|ln|drive|way|rue|calle|via|rua|ул)\b.*)"
_TOKEN = r"(?=.*\d)(?=.*[a-zA-Z])[\w=+/{}-]{16,}"
_LONG_CODE = r"\D{1,6}\d{6,}\D?|\d{7,}\D?"
_QUANTITY = r"\W{0,2}\d[\d ]*[.,:/][\d.,:/ -]+\D{0,4}|[$€£¥].*|\d+ ?[a-zA-Z%]{1,3}"
_POSTCODE = (
    r"[A-Z]{1,2}\d[A-Z\d]? ?\d[A-Z]{2}|[A-Z]\d[A-Z] ?\d[A-Z]\d|\d{4} ?[A-Z]{2}|\d{5}(?:-\d{3,4})?"
)
_TIMESTAMP = r"(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:[0-2]\d(?:[0-5]\d){0,2})?"
_UNSPACED_NAME = r"[\u3040-\u9fff\uac00-\ud7a3]{2,}"
_TELLING = (Header.PHONE, Header.PERSONAL, Header.PERSON, Header.STAFF)


def as_text(cells: pd.Series) -> list[str]:
    """Return the different values of a column of text or of whole numbers."""
    values = cells.dropna().unique().tolist()
    if cells.dtype.kind == "f":
        return [str(int(value)) for value in values if abs(value) < np.inf]
    return [text for text in map(str, values) if text and "\0" not in text]


def some_values(values: Sequence[str]) -> list[str]:
    return [values[i] for i in spread_rows(len(values), JUDGED_VALUES).tolist()]


def share_like(pattern: str, values: Sequence[str]) -> float:
    matches = re.compile(pattern).fullmatch
    return sum(bool(matches(value[:FREE_TEXT_LENGTH].strip())) for value in values) / len(values)


def can_identify(cells: pd.Series) -> bool:
    """Only text and whole numbers can."""
    if cells.dtype.kind != "f":
        return cells.dtype.kind not in "bMm"
    values = cells.to_numpy(np.float64, na_value=np.nan)
    return bool((np.floor(values) == values)[~np.isnan(values)].all())


def judge(name: str, cells: pd.Series) -> Verdict | None:
    header = header_of(name)
    if not can_identify(cells):
        return None
    if cells.dtype.kind in "fiu":
        is_clear = _judge_numbers(name, header, cells)
    else:
        is_clear = _judge_text(name, header, cells)
    return None if is_clear is None else Verdict(kind_of(name, cells), is_clear)


def kind_of(name: str, cells: pd.Series) -> Kind:
    """Say what an identifier's made-up values should be."""
    header = header_of(name)
    if not can_identify(cells) or not (values := some_values(as_text(cells))):
        return Kind.TEXT
    if kind := _pattern_of(values):
        return kind
    is_vague = header is Header.UNKNOWN and share_like(_NORTH_AMERICAN, values) > 0.98
    if header is Header.PHONE or is_vague:
        return Kind.PHONE
    if header is Header.NAME_PART:
        return Kind.NAME_PART
    n_words = np.median([len(value.split()) for value in values])
    if header is Header.NAME or are_personal_names(values):
        is_whole = n_words > 1 or share_like(_UNSPACED_NAME, values) > MOST_MATCH
        return Kind.NAME if is_whole else Kind.NAME_PART
    if header is Header.ADDRESS or _are_addresses(values) or share_like(_ACCOUNT, values) > 0.5:
        return Kind.CODE
    is_prose = n_words >= FREE_TEXT_WORDS or max(map(len, values)) > FREE_TEXT_LENGTH
    return Kind.TEXT if is_prose else Kind.CODE


def is_ordinary(name: str, cells: pd.Series) -> bool:
    """Say whether its name, or the form of a postcode, an amount or a time, rules a column out."""
    if header_of(name) is Header.ORDINARY or not can_identify(cells):
        return True
    if cells.dtype.kind in "fiu":
        return _are_times(np.unique(cells.dropna().to_numpy(np.float64)))
    values = some_values(as_text(cells))
    return not values or share_like(f"{_QUANTITY}|{_POSTCODE}", values) > MOST_MATCH


def is_flat(numbers: Floats) -> bool:
    """Say whether different numbers could have been drawn evenly, or handed out in turn."""
    places = (numbers - numbers.min()) / max(np.ptp(numbers), 1)
    misfit = stats.kstest(places, "uniform").statistic
    return bool(misfit < max(1.7 / len(numbers) ** 0.5, 0.03) and places.std() > EVEN_SPREAD)


def _pattern_of(values: Sequence[str]) -> Kind | None:
    patterns = {**_PATTERNS, Kind.PHONE: _PHONE}
    return next((k for k, form in patterns.items() if share_like(form, values) > MOST_MATCH), None)


def _are_addresses(values: Sequence[str]) -> bool:
    numbered = [value for value in values if re.search(r"\d", value) and len(value.split()) < 12]
    if len(values) < FEW or len(numbered) <= MOST_MATCH * len(values):
        return False
    is_varied = len(values) >= MANY and share_like(_ADDRESS, numbered) > MOST_MATCH
    return is_varied or share_like(_STREET, numbered) > 0.3


def _judge_text(name: str, header: Header, cells: pd.Series) -> bool | None:
    """Return whether it clearly identifies, or None if it does not seem to."""
    if not (values := some_values(as_text(cells))):
        return None
    count, kind = len(values), _pattern_of(values)
    if kind is Kind.EMAIL or (kind is Kind.SSN and header is not Header.ORDINARY):
        return True
    if header is Header.ORDINARY:
        is_key = says_number(name) and is_identifier(name, cells) and not is_ordinary(name, cells)
        return False if is_key and cells.dropna().is_unique else None
    if (kind and count >= (MANY if kind is Kind.URL else 3)) or _are_addresses(values):
        return True
    has_digits = share_like(r".*\d.*", values) > MOST_MATCH
    is_named = header in (Header.NAME, Header.NAME_PART, Header.ADDRESS, *_TELLING)
    if header is Header.PHONE and not has_digits:
        return None
    if is_named and count >= (3 if header is Header.NAME_PART or says_number(name) else FEW):
        return True
    if share_like(_ACCOUNT, values) > MOST_MATCH or (not has_digits and are_personal_names(values)):
        return True
    if is_ordinary(name, cells):
        return None
    is_long = share_like(f"{_TOKEN}|{_LONG_CODE}", values) > MOST_MATCH
    is_id = is_long or header is Header.ID or (header is Header.EVENT and has_digits)
    is_own = is_identifier(name, cells) and (has_digits or cells.nunique() > 0.9 * cells.count())
    is_id = (is_id and count >= MANY) or is_own
    return False if is_id and kind_of(name, cells) is not Kind.TEXT else None


def _judge_numbers(name: str, header: Header, cells: pd.Series) -> bool | None:
    numbers = np.unique(cells.to_numpy(np.float64, na_value=np.nan))
    numbers = numbers[np.isfinite(numbers)]
    if len(numbers) < 3:
        return None
    digits = np.log10(np.abs(numbers).clip(min=1)).astype(np.int64) + 1
    usual, is_numbered = int(np.median(digits)), says_number(name)
    if header in _TELLING:
        counts_up = len(numbers) >= FEW and np.ptp(numbers) < 1.2 * len(numbers)
        is_even = counts_up and header is not Header.PHONE and _are_even(cells)
        is_long = usual >= (4 if header is Header.PERSONAL else FLAT_DIGITS - 1)
        if is_long or (is_numbered and len(numbers) > 3) or is_even:
            return True
    if header is Header.ORDINARY and not is_numbered:
        return None
    if not is_numbered and _are_times(numbers):
        return None
    if cells.dtype.kind != "f" and is_identifier(name, cells):
        return False
    if header is Header.ORDINARY or len(numbers) < FEW:
        return None
    if header is Header.ID or (header is Header.EVENT and is_numbered):
        return False if len(numbers) >= MANY and (header is Header.ID or usual > 3) else None
    numbers = numbers[np.abs(digits - usual) <= 1]
    if usual < FLAT_DIGITS or (numbers % 10 == 0).mean() > 0.5 or len(numbers) < FEW:
        return None
    is_long = usual >= LONG_DIGITS and (digits == usual).mean() > 0.8 and not _is_bell(numbers)
    return False if is_long or (len(numbers) >= MANY and is_flat(numbers)) else None


def _are_even(cells: pd.Series) -> bool:
    """Tell numbered persons from a count of them, whose values thin out towards the greatest."""
    return (
        is_flat(cells.dropna().to_numpy(np.float64)[: FEW**2 * 2]) or cells.is_monotonic_increasing
    )


def _are_times(numbers: Floats) -> bool:
    """Years, seconds or finer units since 1970, and dates such as 20200131."""
    if not len(numbers := numbers[np.isfinite(numbers)]):
        return True
    low, high = np.quantile(numbers, [0.02, 0.98])
    spans = [YEARS, *(np.multiply(EPOCH_SECONDS, 1000**power) for power in range(4))]
    if any(first <= low and high <= last for first, last in spans):
        return True
    return (
        share_like(_TIMESTAMP, [f"{number:.0f}" for number in numbers[:: len(numbers) // 50 + 1]])
        > 0.9
    )


def _is_bell(numbers: Floats) -> bool:
    """Say whether they heap up in one place and thin out, as they are or in logarithms."""
    most = max(1.0 / len(numbers) ** 0.5, 0.04)
    return not is_flat(numbers) and any(
        stats.kstest(stats.zscore(values), "norm").statistic < most
        for values in (numbers, np.log(np.abs(numbers)))
    )
