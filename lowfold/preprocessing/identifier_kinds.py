"""The kinds of identifier, and the patterns by which each is known."""

import re
from collections.abc import Sequence
from enum import Enum, auto

import numpy as np
import pandas as pd

from lowfold.arrays import spread_rows
from lowfold.preprocessing.headers import Header, header_of
from lowfold.preprocessing.personal_names import are_personal_names

JUDGED_VALUES = 2000
MOST_MATCH = 0.6
"""The share of a column's different values that must fit a pattern. Others may be notes."""
SOME_MATCH = 0.2
"""Fewer emails will do: the rest of such a column may be phones or user names."""
FEW, MANY = 10, 30
"""Different values from which a telling name, or a vague one, makes a column an identifier."""
ALWAYS_WHOLE = 1e16
"""Larger floats are whole whatever they measure."""
FREE_TEXT_WORDS, FREE_TEXT_LENGTH = 4, 200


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


_PATTERNS = {
    Kind.EMAIL: r"[^@]{1,80}@[^@\s]+\.[^@\s]+",
    Kind.SSN: r"\d{3}[- ]\d\d[- ]\d{4}",
    Kind.IP: r"(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)(?:\.(?=\d)|$)){4}|(?i:(?=.*::|(?:.*:){7})[\da-f:]+)",
    Kind.URL: r"(?i:(?:https?://|www\.)\S+)",
}
_NOT_A_PHONE = r"\d{5}-\d{4}$|\d+[.,]\d+$|\d{1,3}(?:[ .]\d{3})+,|\d{4}[-/.]\d\d[-/.]\d\d\b"
_PHONE = (
    rf"(?!{_NOT_A_PHONE})(?=\+|00?[1-9]|.*\D)"
    r"\+?(?:[ ()./-]{0,3}\d){9,14}(?: ?(?:x|ext\.?) ?\d+)?"
)
_NORTH_AMERICAN = r"1?[2-9]\d{9}"
ACCOUNT = r"[A-Z]{2}\d\d(?: ?[A-Z\d]){11,30}|[\d*Xx]{4}(?:[ -][\d*Xx]{3,6}){2,4}|(?:\w\w:){5}\w\w"
_ADDRESS = r"\d+\w?,? [^\W\d]{2,}\S* \D{2}.*|\D+(?:stra(?:ss|ß)e|str\.|weg|straat|gatan) \d.*"
_STREET = r"(?i:.*\b(?:st|street|rd|road|ave|avenue|lane|ln|drive|way|rue|calle|via|rua|ул)\b.*)"
_UNSPACED_NAME = r"[\u3040-\u9fff\uac00-\ud7a3]{2,}"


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
    values = values[np.isfinite(values)]
    return bool(((np.floor(values) == values) & (np.abs(values) < ALWAYS_WHOLE)).all())


def kind_of(name: str, cells: pd.Series) -> Kind:
    """Say what an identifier's made-up values should be."""
    header = header_of(name)
    if not can_identify(cells) or not (values := some_values(as_text(cells))):
        return Kind.TEXT
    if kind := pattern_of(values):
        return Kind.CODE if kind is Kind.PHONE and header in (Header.PERSONAL, Header.ID) else kind
    is_vague = header is Header.UNKNOWN and share_like(_NORTH_AMERICAN, values) > 0.98
    if header is Header.PHONE or is_vague:
        return Kind.PHONE
    if header is Header.NAME_PART:
        return Kind.NAME_PART
    n_words = np.median([len(value.split()) for value in values])
    if header is Header.NAME or are_personal_names(values):
        is_whole = n_words > 1 or share_like(_UNSPACED_NAME, values) > MOST_MATCH
        return Kind.NAME if is_whole else Kind.NAME_PART
    if header is Header.ADDRESS or are_addresses(values) or share_like(ACCOUNT, values) > 0.5:
        return Kind.CODE
    is_prose = n_words >= FREE_TEXT_WORDS or max(map(len, values)) > FREE_TEXT_LENGTH
    return Kind.TEXT if is_prose else Kind.CODE


def pattern_of(values: Sequence[str]) -> Kind | None:
    patterns = {**_PATTERNS, Kind.PHONE: _PHONE}
    shares = ((kind, share_like(form, values)) for kind, form in patterns.items())
    return next((k for k, s in shares if s > (SOME_MATCH if k is Kind.EMAIL else MOST_MATCH)), None)


def are_addresses(values: Sequence[str]) -> bool:
    numbered = [value for value in values if re.search(r"\d", value) and len(value.split()) < 12]
    if len(values) < FEW or len(numbered) <= MOST_MATCH * len(values):
        return False
    is_varied = len(values) >= MANY and share_like(_ADDRESS, numbered) > MOST_MATCH
    return is_varied or share_like(_STREET, numbered) > 0.3
