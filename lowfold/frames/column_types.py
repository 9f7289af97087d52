"""Gives each column of a DataFrame the type that it would have if the client uploaded it."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from lowfold.card import ColumnType, ModelColumn
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.frames.cells import is_ready, read_cells
from lowfold.frames.codes import (
    MOST_CODES,
    ZERO_PADDED,
    Spelling,
    are_fixed_point,
    twins,
    twins_are_codes,
    word_as_level,
)
from lowfold.frames.columns import read_columns, with_columns
from lowfold.frames.lengths import Padded, list_positions
from lowfold.frames.lists import list_width
from lowfold.spelling import MISSING_WORDS, NEVER_MISSING, STRICT_BOOLEANS, are_months

_BY_KIND: dict[str, ColumnType] = {
    "f": "number",
    "m": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "M": "datetime",
}
_DATE = r"[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}"
_ISO_MOMENT = re.compile(
    r"[0-9]{4}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12][0-9]|3[01])"
    r"(?:[T ][0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)?(?:Z|[+-][0-9]{2}(?::?[0-9]{2})?)?)?"
)
_BARE_TIME = r"(?:[01][0-9]|2[0-3])(?:[0-5][0-9]){1,2}|[0-2]?[0-9](?:\.[0-5][0-9]){2}"
_LATE_MINUTE = r"[0-9]{2}\.?[45]"
"""Times such as 0945 and 09.45.00, which need no converting, and what no date starts with."""


@dataclass
class FrameColumn:
    """A column whose cells are read only if a check asks about them, as few in a wide table do."""

    name: str
    type: ColumnType
    read: Callable[[], pd.Series]
    block: str | None = None
    row_numbers: bool = False

    @cached_property
    def cells(self) -> pd.Series:
        return self.read()

    @property
    def n_missing(self) -> int:
        return int(self.cells.isna().sum())

    @property
    def n_distinct(self) -> int:
        return self.cells.nunique()


def frame_columns(frame: pd.DataFrame) -> Iterator[FrameColumn]:
    """Yield a column for each of the frame's, and for each position of a column of lists."""
    for name, dtype in _dtypes(frame):
        if width := list_width(name, frame[name]) if dtype.kind == "O" else 0:
            for position in (f"{name}[{i}]" for i in range(width)):
                read = partial(_read_one, frame, name, ModelColumn(position, "number"))
                yield FrameColumn(position, "number", read, block=name)
        else:
            kind = _BY_KIND.get(dtype.kind) or type_of_cells(name, frame[name])
            yield FrameColumn(name, kind, partial(_read_one, frame, name, ModelColumn(name, kind)))


def read_typed(frame: pd.DataFrame, types: Mapping[str, ColumnType]) -> pd.DataFrame:
    """Give these columns their types, with whole numbers as integers: only those can be ids.

    Shorter lists are padded with empty cells.
    """
    columns = [ModelColumn(name, kind) for name, kind in types.items()]
    typed = with_types(frame, columns, list(map(list, list_positions(types).values())))
    whole = [n for n, dtype in _dtypes(typed) if dtype.kind == "f" and types.get(n) == "integer"]
    return typed.astype(dict.fromkeys(whole, "Int64")) if whole else typed


def with_types(
    frame: pd.DataFrame, columns: Sequence[ModelColumn], padded: Padded = ()
) -> pd.DataFrame:
    """Return a frame that a model can read, converting only the columns that it could not."""
    dtypes = dict(_dtypes(frame))
    unready = [c for c in columns if c.name not in dtypes or not is_ready(dtypes[c.name], c.type)]
    if not unready:
        return frame
    converted = read_columns(frame, unready, padded).set_axis(frame.index)
    kept = frame.loc[:, ~frame.columns.isin(converted.columns)]
    return pd.concat([kept, converted], axis=1)


def periods_as_dates(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the frame with each period as the moment that it starts."""
    periods = [name for name, dtype in _dtypes(frame) if isinstance(dtype, pd.PeriodDtype)]
    starts = {name: frame[name].dt.to_timestamp() for name in periods}
    return with_columns(frame, starts) if starts else frame


def is_iso_dates(text: pd.Series) -> bool:
    """Whether the cells are all dates like 2024-01-31 or all months, which have one reading."""

    def present() -> Iterator[str]:
        cells = (cell.strip() for cell in text.array if isinstance(cell, str))
        return (cell for cell in cells if cell.lower() not in MISSING_WORDS)

    if _ISO_MOMENT.fullmatch(next(present(), "")):
        return all(map(_ISO_MOMENT.fullmatch, present()))
    return are_months(present())


def unconverted_text(frame: pd.DataFrame, categories: Iterable[str]) -> Iterator[Notice]:
    """Warn of categories that are mostly numbers or dates, as `read_csv` may leave them."""
    spelt: dict[tuple[str, str], list[str]] = {}
    for name in categories:
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            continue
        counts = _present(read_cells(name, frame[name], "category")).value_counts()
        levels = counts.index.to_series()
        if levels.str.fullmatch(_BARE_TIME).all() and levels.str.match(_LATE_MINUTE).any():
            continue
        numbers = pd.to_numeric(levels.astype(object), errors="coerce").notna()
        if numbers.sum() > MOST_CODES and 2 * counts[numbers].sum() > counts.sum():
            spelt.setdefault(("numbers", "pd.to_numeric"), []).append(name)
        elif 2 * counts[levels.str.match(_DATE)].sum() > counts.sum():
            spelt.setdefault(("dates", "pd.to_datetime"), []).append(name)
    for (what, function), names in spelt.items():
        yield Notice(
            "read_as_category",
            f"The text in {listed(names)} is mostly {what}, but it is read as a category. "
            f"Convert such a column with `{function}`, or name it in `categorical` if it is one.",
        )


def _dtypes(frame: pd.DataFrame) -> Iterator[tuple[str, Any]]:
    return zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True)


def _read_one(frame: pd.DataFrame, source: str, column: ModelColumn) -> pd.Series:
    return read_columns(frame[[source]], [column], [[column.name]])[column.name]


def _present(text: pd.Series) -> pd.Series:
    return text[text.notna() & ~text.str.lower().isin(MISSING_WORDS)]


def type_of_cells(name: str, cells: pd.Series) -> ColumnType:
    """Text is a category or ISO dates. Other objects are typed as a CSV's cells are."""
    if (held := pd.api.types.infer_dtype(cells)) == "categorical":
        return "category"
    if held == "string":
        return "datetime" if is_iso_dates(cells) else "category"
    if held in ("floating", "mixed-integer-float", "timedelta"):
        return "number"
    if (text := _as_type(name, cells, "category")) is None:
        return "category"  # Reading it will say what is wrong, unless it is left out.
    counts = text.value_counts()
    levels = counts.index.to_series()
    text, says_none = _present(levels), levels.isin(NEVER_MISSING).any()
    if len(text) and text.str.lower().isin(STRICT_BOOLEANS).all():
        return "category" if says_none else "boolean"
    if (numbers := _as_type(name, text, "number")) is None:
        return "category" if _as_type(name, text, "datetime") is None else "datetime"
    values = numbers.to_dict()
    if says_none or _are_codes(
        [Spelling(str(t), n, values.get(t)) for t, n in counts.to_dict().items()]
    ):
        return "category"
    is_whole = len(numbers) and ((numbers == numbers.round()) & (numbers.abs() < 2**63)).all()
    return "integer" if is_whole else "number"


def _are_codes(spellings: Sequence[Spelling]) -> bool:
    texts = [cell.text for cell in spellings if cell.value is not None]
    n_rows = sum(cell.n_rows for cell in spellings if cell.value is not None)
    if any(re.fullmatch(ZERO_PADDED, text) for text in texts) and not are_fixed_point(
        texts, n_rows
    ):
        return not any(re.match("-[0-9]{2}", text) for text in texts)
    if all(text.lstrip("+-").isdigit() for text in texts) and any(len(t) > 18 for t in texts):
        return True  # More digits than 64 bits hold.
    groups = twins(spellings)
    return bool(word_as_level(spellings) or (groups and twins_are_codes(spellings, groups)))


def _as_type(name: str, cells: pd.Series, kind: ColumnType) -> pd.Series | None:
    try:
        return read_cells(name, cells, kind)
    except InvalidInput:
        return None
