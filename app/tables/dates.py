"""Dates and times as people write them. A time with an offset is converted to UTC."""

import re
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, n_present
from lowfold.spelling import MONTHS, UTC_OFFSET, are_months, full_year, month_start

TIMESTAMP = pa.timestamp("us")

_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_MONTH = rf"(?P<m>{'|'.join(MONTHS)})\.?"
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
_DAY_ZERO = "1899-12-31 "
_COMPACT = re.compile(r"(?P<y>[0-9]{4})(?P<m>[0-9]{2})(?P<d>[0-9]{2})")
_ANY_SPELLING = "(?i)^(?:" + re.sub(r"\?P<\w+>", "?:", "|".join(_DATES)) + ")"


def looks_like_date(text: str) -> bool:
    return any(spelling.fullmatch(text) for spelling in _SPELLINGS)


def mostly_dates(cells: pa.Array) -> bool:
    """Whether more than half of the cells start like a date."""
    return bool(2 * pc.match_substring_regex(cells, _ANY_SPELLING).true_count > n_present(cells))


def all_months(cells: pa.Array) -> bool:
    """Whether each cell that holds something is a month or a quarter."""
    present = cells.drop_null()
    return bool(month_start(present[0].as_py())) and are_months(present.unique().to_pylist())


def without_day_zero(text: pa.Array) -> pa.Array:
    """Return a spreadsheet's times of day, which it dates before its first day, as bare times."""
    if pc.starts_with(text, _DAY_ZERO).false_count:
        return text
    return pc.utf8_slice_codeunits(text, len(_DAY_ZERO))


def utc_offsets(cells: pa.Array | pa.ChunkedArray) -> pa.Array | None:
    """Return the hours by which each date, as it was given, is ahead of UTC. None if none is."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if getattr(cells.type, "tz", None):
        try:
            ahead = pc.subtract(
                pc.local_timestamp(cells), cells.cast(pa.timestamp(cells.type.unit))
            )
        except pa.ArrowInvalid:  # A zone that this host does not know.
            return None
        hours = pc.divide(ahead.cast(pa.duration("s")).cast(pa.int64()), 3600.0)
    elif cells.type in (pa.string(), pa.large_string(), pa.string_view()):
        if not pc.any(
            pc.match_substring_regex(text := cells.cast(pa.string()), UTC_OFFSET)
        ).as_py():
            return None
        parts = pc.extract_regex(text, UTC_OFFSET)
        whole, minutes = (pc.struct_field(parts, part) for part in ("hours", "minutes"))
        fraction = pc.divide(pc.utf8_lpad(minutes, 2, "0").cast(pa.float64()), 60)
        signed = pc.if_else(pc.starts_with(whole, "-"), pc.negate(fraction), fraction)
        hours = pc.add(whole.cast(pa.float64()), signed)
    else:
        return None
    return hours if pc.any(pc.not_equal(hours, 0)).as_py() else None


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
    if start := month_start(text):
        return {"y": str(start.year), "m": str(start.month), "d": "1"}
    return {}


def _moment(part: dict[str, str], dayfirst: bool) -> datetime | None:
    if "a" in part:
        day, month = (part["a"], part["b"]) if dayfirst else (part["b"], part["a"])
    else:
        day, month = part["d"], str(MONTHS.get(part["m"], part["m"]))
    year = full_year(part["y"])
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
