"""Dates and times as people write them. A time with an offset is converted to UTC."""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, n_present

TIMESTAMP = pa.timestamp("us")

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: str(number)
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<m>{'|'.join(_MONTHS)})\.?"
_DAY = r"(?P<d>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = r"(?P<y>[0-9]{4}|[0-9]{2})"
_TIME = (
    r"(?:(?:t|,? +| at )(?P<H>[0-9]{1,2}):(?P<M>[0-9]{2})"
    r"(?::(?P<S>[0-9]{2})(?:[.,](?P<f>[0-9]+))?)?\s?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
# Groups a and b are the day and the month, in an order that the cell does not give.
_DATES = (
    r"(?P<y>[0-9]{4})[-/.](?P<m>[0-9]{1,2})[-/.](?P<d>[0-9]{1,2})",
    rf"(?P<a>[0-9]{{1,2}})[-/](?P<b>[0-9]{{1,2}})[-/]{_YEAR}",
    r"(?P<a>[0-9]{1,2})\. ?(?P<b>[0-9]{1,2})\. ?(?P<y>[0-9]{4})",
    r"(?P<a>[0-9]{2})\.(?P<b>[0-9]{2})\.(?P<y>[0-9]{2})",
    rf"{_WEEKDAY}{_DAY}\.?[- ]{_MONTH},?[- ]{_YEAR}",
    rf"{_WEEKDAY}{_MONTH} {_DAY},? {_YEAR}",
)
_SPELLINGS = [re.compile(date + _TIME, re.IGNORECASE | re.ASCII) for date in _DATES]
_COMPACT = re.compile(r"(?P<y>[0-9]{4})(?P<m>[0-9]{2})(?P<d>[0-9]{2})")
_ANY_SPELLING = "(?i)^(?:" + re.sub(r"\?P<\w+>", "?:", "|".join(_DATES)) + ")"


def looks_like_date(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in _SPELLINGS)


def mostly_dates(cells: pa.Array) -> bool:
    """Whether more than half of the cells start like a date."""
    return bool(2 * pc.match_substring_regex(cells, _ANY_SPELLING).true_count > n_present(cells))


def parse_dates(name: str, cells: pa.Array, reading: Reading) -> pa.Array:
    """Return trimmed text as timestamps. Text that is no date gives null."""
    for iso in (TIMESTAMP, pa.timestamp("us", "UTC")):
        try:
            cells[:1].cast(iso)
            return within_calendar(name, cells.cast(iso).cast(TIMESTAMP), reading)
        except pa.ArrowInvalid:
            continue

    encoded = cells.dictionary_encode()
    parts = [_split(text) for text in encoded.dictionary.to_pylist()]

    def read(dayfirst: bool) -> pa.Array:
        moments = [_moment(part, dayfirst) if part else None for part in parts]
        return pa.array(moments, TIMESTAMP).take(encoded.indices)

    if any(part.get("f", "")[6:].strip("0") for part in parts):
        remark_on_rounding(name, reading)
    if len({"zone" in part for part in parts if part}) > 1:
        reading.remark("mixed_time_zones", "times without an offset were taken as UTC.", name)
    if reading.options.dayfirst is not None or not any("a" in part for part in parts):
        return read(bool(reading.options.dayfirst))

    day_first, month_first = read(True), read(False)
    if day_first.null_count != month_first.null_count:
        return min(day_first, month_first, key=lambda moments: moments.null_count)
    two_ways = pc.not_equal(day_first, month_first)
    if two_ways.true_count:
        raise reading.fault(
            "ambiguous_date",
            name,
            cells,
            two_ways,
            "where the day or the month could come first. "
            "Set the `dayfirst` option to true or false, or write dates as 2024-01-31.",
        )
    return day_first


def within_calendar(name: str, moments: pa.Array, reading: Reading) -> pa.Array:
    """Return the timestamps, having checked that Python and JSON can hold them."""
    outside = pc.or_(pc.less(moments, datetime.min), pc.greater(moments, datetime.max))
    if outside.true_count:
        why = "which as microseconds from 1970 is outside the years 1 to 9999. Fix the cell."
        raise reading.fault("invalid_cell", name, moments.cast(pa.int64()), outside, why)
    return moments


def remark_on_rounding(name: str, reading: Reading) -> None:
    reading.remark("times_rounded", "times were cut to whole microseconds.", name)


def _split(text: str) -> dict[str, str]:
    for spelling in (*_SPELLINGS, _COMPACT):
        if match := spelling.fullmatch(text):
            return {key: part.lower() for key, part in match.groupdict().items() if part}
    return {}


def _moment(part: dict[str, str], dayfirst: bool) -> datetime | None:
    if "a" in part:
        day, month = (part["a"], part["b"]) if dayfirst else (part["b"], part["a"])
    else:
        day, month = part["d"], _MONTHS.get(part["m"], part["m"])
    year = part["y"]
    if len(year) == 2:
        year = ("19" if year >= "69" else "20") + year  # As POSIX has it.
    hour = int(part.get("H", 0))
    if "half" in part:
        hour = hour % 12 + 12 * (part["half"] == "pm")
    zone = part.get("zone", "z")
    text = (
        f"{year}-{month:0>2}-{day:0>2}T{hour:02}:{part.get('M', '00')}:{part.get('S', '00')}"
        f".{part.get('f', '0')}{'Z' if zone.isalpha() else zone}"
    )
    try:
        return datetime.fromisoformat(text).astimezone(UTC).replace(tzinfo=None)
    except (ValueError, OverflowError):
        return None
