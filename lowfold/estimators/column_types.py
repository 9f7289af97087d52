"""Gives each column of a DataFrame the type that the service would, had it been uploaded."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pandas as pd

from lowfold.errors import InvalidInput, Notice, quoted
from lowfold.serving.card import ColumnType, ModelColumn
from lowfold.serving.cells import read_cells
from lowfold.serving.columns import read_columns
from lowfold.spelling import MISSING_WORDS, STRICT_BOOLEANS

_BY_KIND: dict[str, ColumnType] = {
    "f": "number",
    "m": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "M": "datetime",
}
_CODE = r"0[0-9]+|[+-]?[0-9]{19,}"
"""Digits that a number would not keep: a leading zero, or more than 64 bits hold."""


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
    for name, dtype in zip(frame.columns.tolist(), frame.dtypes.tolist(), strict=True):
        if width := _list_length(frame[name]) if dtype.kind == "O" else 0:
            for position in (f"{name}[{i}]" for i in range(width)):
                read = partial(_read_one, frame, name, ModelColumn(position, "number"))
                yield FrameColumn(position, "number", read, block=name)
        else:
            kind = _BY_KIND.get(dtype.kind) or _type_of_cells(name, frame[name])
            yield FrameColumn(name, kind, partial(_read_one, frame, name, ModelColumn(name, kind)))


def read_typed(frame: pd.DataFrame, types: Mapping[str, ColumnType]) -> pd.DataFrame:
    """Return these columns, with whole numbers as integers: only those can be row ids."""
    typed = read_columns(frame, [ModelColumn(name, kind) for name, kind in types.items()])
    for name, dtype in zip(typed.columns.tolist(), typed.dtypes.tolist(), strict=True):
        if types[name] == "integer" and dtype.kind == "f":
            typed[name] = typed[name].astype("Int64")
    return typed


def mostly_numbers(frame: pd.DataFrame, name: str) -> Iterator[Notice]:
    """Warn if a few words have made a category of a column of numbers."""
    if isinstance(frame[name].dtype, pd.CategoricalDtype):
        return
    counts = _present(read_cells(name, frame[name], "category")).value_counts()
    words = counts[pd.isna(pd.to_numeric(counts.index.astype(object), errors="coerce"))]
    if 0 < words.sum() <= counts.sum() / 2:
        yield Notice(
            "read_as_category",
            f"Column {quoted(name)} has text such as {quoted(words.index[0])} among its numbers, "
            "so it was read as a category. Convert it with `pd.to_numeric`, or name it in "
            "`categorical` if it is one.",
        )


def _read_one(frame: pd.DataFrame, source: str, column: ModelColumn) -> pd.Series:
    return read_columns(frame[[source]], [column])[column.name]


def _list_length(cells: pd.Series) -> int:
    first = next(iter(cells.dropna()), None)
    return len(first) if isinstance(first, list | np.ndarray) else 0


def _present(text: pd.Series) -> pd.Series:
    return text[text.notna() & ~text.str.lower().isin(MISSING_WORDS)]


def _type_of_cells(name: str, cells: pd.Series) -> ColumnType:
    """Return the type that a column of text or of Python objects spells."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return "category"
    if pd.api.types.infer_dtype(cells) in ("floating", "mixed-integer-float", "timedelta"):
        return "number"
    if (text := _as_type(name, cells, "category")) is None:
        return "category"  # Reading it will say what is wrong, unless it is left out.
    text = _present(text.drop_duplicates())
    if len(text) and text.str.lower().isin(STRICT_BOOLEANS).all():
        return "boolean"
    if (numbers := _as_type(name, text, "number")) is None:
        return "category" if _as_type(name, text, "datetime") is None else "datetime"
    if text.str.fullmatch(_CODE).any() and text.str.fullmatch("[+-]?[0-9]+").all():
        return "category"
    is_whole = len(numbers) and ((numbers == numbers.round()) & (numbers.abs() < 2**63)).all()
    return "integer" if is_whole else "number"


def _as_type(name: str, cells: pd.Series, kind: ColumnType) -> pd.Series | None:
    try:
        return read_cells(name, cells, kind)
    except InvalidInput:
        return None
