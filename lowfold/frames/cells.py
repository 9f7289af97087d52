"""One column as a user holds it in pandas, read as the type that a model expects.

It gives what the service's reader would, or an error. What takes a file's context to read, such
as 1.234,5 or 01/02/2024, is refused and never guessed.
"""

import math
import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from lowfold.card import ColumnType
from lowfold.errors import InvalidInput, quoted
from lowfold.spelling import (
    BOOLEANS,
    MISSING_WORDS,
    STRICT_BOOLEANS,
    UTC_OFFSET,
    month_start,
    number_text,
)

_PLAIN_NUMBER = re.compile(r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)", re.ASCII)
_UTC_OFFSET = re.compile(UTC_OFFSET)
_ISO_DATE = re.compile(r"\d{8}|\d{4}-\d\d-\d\d(?:[t ]\d\d:\d\d.*)?", re.ASCII)


def is_ready(dtype: Any, kind: ColumnType) -> bool:
    """Whether a model can take a column of this dtype as it is."""
    return bool(dtype.kind in {"number": "fiu", "integer": "fiu", "boolean": "b"}.get(kind, ""))


def read_cells(name: str, cells: pd.Series, kind: ColumnType) -> pd.Series:
    """Return numbers, booleans, text, or times in UTC without a zone. The index is kept."""
    if is_ready(cells.dtype, kind):
        return cells
    if kind == "datetime" and cells.dtype.kind == "M":
        return pd.to_datetime(cells, utc=True).dt.tz_localize(None).dt.as_unit("us")
    parse, dtype, remedy = _READERS[kind]
    if cells.dtype == object and pd.api.types.infer_dtype(cells) != "string":
        # First, because `factorize` takes True for 1, and cannot hash a list.
        cells = cells.map(lambda cell: cell_text(name, cell), na_action="ignore")
    codes, distinct = pd.factorize(cells)
    values = []
    for code, cell in enumerate(distinct):
        text = cell_text(name, cell)
        is_empty = not text if kind == "category" else text.lower() in MISSING_WORDS
        try:
            values.append(None if is_empty else parse(text))
        except (ValueError, OverflowError):
            raise InvalidInput(
                "invalid_cell",
                f"Column {quoted(name)} has {quoted(text)} in row "
                f"{int((codes == code).argmax()) + 1}, which is not {remedy}",
            ) from None
    return pd.Series(pd.array([*values, None], dtype=dtype)[codes], index=cells.index)


def utc_offsets(cells: pd.Series) -> pd.Series | None:
    """Return the hours by which each date, as it was given, is ahead of UTC. None if none is."""
    if isinstance(cells.dtype, pd.DatetimeTZDtype):
        hours = (cells.dt.tz_localize(None) - cells.dt.tz_convert(None)) / pd.Timedelta(hours=1)
    elif cells.dtype.kind in "OU":
        hours = pd.Series(map(_offset, cells.tolist()), cells.index, np.float64)
    else:
        return None
    return hours if hours.fillna(0).any() else None


def _offset(cell: object) -> float:
    if isinstance(cell, str) and (match := _UTC_OFFSET.search(cell)):
        minutes = math.copysign(int(match["minutes"] or 0), float(match["hours"]))
        return int(match["hours"]) + minutes / 60
    if isinstance(cell, datetime) and cell.tzinfo and (ahead := cell.utcoffset()):
        return ahead / timedelta(hours=1)
    return math.nan


def cell_text(name: str, cell: object) -> str:
    """Write a cell as the service writes it before reading it as another type."""
    match cell:
        case str():
            return cell.strip()
        case bool() | np.bool_():
            return STRICT_BOOLEANS[bool(cell)]
        case Decimal() if cell.as_tuple().exponent == 0:  # A float would round a long code.
            return str(cell)
        case float() | np.floating() | Decimal():
            return number_text(float(cell))
        case timedelta() | np.timedelta64():
            return number_text(pd.Timedelta(cell).total_seconds())
        case bytes():
            return cell.decode(errors="backslashreplace").strip()
        case pd.Period():
            return cell_text(name, cell.to_timestamp())
        case date() | np.datetime64():
            moment = pd.Timestamp(cell)
            return str(moment.tz_convert(None) if moment.tz else moment).removesuffix(" 00:00:00")
        case _ if not pd.api.types.is_list_like(cell):
            return str(cell)
    raise InvalidInput(
        "unsupported_column",
        f"Column {quoted(name)} holds values of the type {quoted(type(cell).__name__)}. A cell "
        "can be a number, text, a boolean or a date. Flatten the column.",
    )


def _number(text: str) -> float:
    if (text := text.lower()) in STRICT_BOOLEANS:
        return STRICT_BOOLEANS.index(text)
    if not _PLAIN_NUMBER.fullmatch(text):
        raise ValueError(text)
    return float(text)


def _boolean(text: str) -> bool:
    return bool(BOOLEANS.index(text.lower()) % 2)


def _moment(text: str) -> datetime:
    if not _ISO_DATE.fullmatch(text.lower()):
        if start := month_start(text):
            return start
        raise ValueError(text)
    moment = datetime.fromisoformat(text.upper())
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _level(text: str) -> str:
    return unicodedata.normalize("NFC", text).replace("\xa0", " ").replace("\r\n", "\n")


_NUMBERS = (
    _number,
    "float64",
    "a plain number. Fix the cell, leave it empty, or convert the column to numbers first.",
)
_READERS: dict[ColumnType, tuple[Callable[[str], object], Any, str]] = {
    "number": _NUMBERS,
    "integer": _NUMBERS,
    "boolean": (_boolean, "boolean", "true or false. Fix the cell or leave it empty."),
    "datetime": (
        _moment,
        "datetime64[us]",
        "a date like 2024-01-31. Convert the column with `pd.to_datetime`, giving its `format`.",
    ),
    "category": (_level, "string", "text."),
}
