"""Rows given as JSON objects."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from app.tables.assembly import (
    ParsedColumns,
    Wanted,
    assemble,
    index_columns,
    name_columns,
    no_rows,
)
from app.tables.cells import Reading
from app.tables.columns import ColumnType
from app.tables.limits import Limits
from app.tables.native import unsupported
from app.tables.numbers import EXACT_INTEGERS
from app.tables.options import ReadOptions
from app.tables.table import Table
from lowfold.errors import InvalidInput, quoted
from lowfold.frames.lengths import Padded, longer_traces
from lowfold.spelling import number_text

Row = Mapping[str, Any]

_NONE = type(None)
_NUMBER_TYPES = {float, int, _NONE}
_TIDY_WORDS = re.compile(r"[A-Za-z](?:[ -~]*[!-~])?")


def read_records(
    rows: Sequence[Row],
    limits: Limits,
    *,
    expect: Mapping[str, ColumnType] | None = None,
    keep: Sequence[str] = (),
    optional: Collection[str] = (),
    padded: Padded = (),
    options: ReadOptions | None = None,
) -> Table:
    """Read parsed JSON objects, in this process. A key that a row lacks is a missing cell."""
    keys = keys_of(rows, limits)
    ready: dict[str, Any] = {}
    if expect and not (options and options.missing):
        ready = _expected_numbers(rows, keys, expect) | _expected_words(rows, expect)
    others = [key for key in keys if key not in ready]
    if expect is not None:
        order = [*expect, *keep]
        expect = {name: kind for name, kind in expect.items() if name not in ready}
        keep = [name for name in keep if name not in ready]
        if not expect and not keep:
            return Table(ready, len(rows), longer_traces(padded, keys), other_columns=others)

    wanted = Wanted(expect, keep, optional, padded)
    # The model's types outrank `types`, which may name a column that is already read.
    reading = Reading(options.model_copy(update={"types": []})) if options else Reading()
    parsed = parse_rows(rows, others, wanted, reading)
    parsed.already_read = ready
    table = assemble(parsed, wanted, reading, limits)
    if not ready:
        return table
    arrays = {**ready, **table.arrays}
    table.arrays = {name: arrays[name] for name in order if name in arrays} | arrays
    return table


def keys_of(rows: Sequence[Row], limits: Limits) -> dict[str, None]:
    """Return every key, in the order of first use, having checked the table's shape."""
    if not rows:
        raise no_rows()
    for number, row in enumerate(rows, 1):
        if not isinstance(row, Mapping):
            raise InvalidInput(
                "invalid_json",
                f'Row {number} is not an object. Write each row as {{"column": value}}.',
            )
    keys = dict.fromkeys(chain.from_iterable(rows))
    limits.check_shape(len(rows), len(keys))
    return keys


def _expected_numbers(
    rows: Sequence[Row], keys: Mapping[str, None], expect: Mapping[str, ColumnType]
) -> dict[str, np.ndarray]:
    """Return the expected number columns that need no parsing, converted all at once.

    Arrow costs tens of microseconds a column, which would be most of a one-row prediction.
    """
    names = [n for n, kind in expect.items() if kind in ("number", "integer") and n in keys]
    values = [list(map(row.get, names)) for row in rows]
    if not _NUMBER_TYPES.issuperset(map(type, chain.from_iterable(values))):
        names = [n for n in names if _NUMBER_TYPES.issuperset(type(row.get(n)) for row in rows)]
        values = [list(map(row.get, names)) for row in rows]
    try:
        block = np.array(values, dtype=np.float64).T
    except OverflowError:
        return {}
    if (np.abs(block) >= EXACT_INTEGERS).any():
        return {}
    numbers = dict(zip(names, block, strict=True))
    if "integer" in expect.values():
        absent = np.isnan(block)
        integers = np.where(absent, 0, block).astype(np.int64)
        whole = ((integers == block) | absent).all(axis=1)
        gappy = np.count_nonzero(absent, axis=1).tolist()
        for index in np.flatnonzero(whole).tolist():
            if expect[name := names[index]] == "integer":
                column = integers[index]
                numbers[name] = pa.array(column, mask=absent[index]) if gappy[index] else column
    return numbers


def _expected_words(rows: Sequence[Row], expect: Mapping[str, ColumnType]) -> dict[str, pa.Array]:
    """Return the expected categories whose text would come through tidying unchanged."""
    words = {}
    for name in (name for name, kind in expect.items() if kind == "category"):
        values = [row.get(name) for row in rows]
        if all(isinstance(value, str) and _TIDY_WORDS.fullmatch(value) for value in values):
            words[name] = pa.array(values, pa.string())
    return words


def parse_rows(
    rows: Sequence[Row], keys: Sequence[str], wanted: Wanted, reading: Reading
) -> ParsedColumns:
    names = name_columns(keys, reading)
    arrays, mixed = {}, set()
    for key, name in zip(keys, names, strict=True):
        if wanted.includes(name):
            values = [row.get(key) for row in rows]
            arrays[name] = array_of(name, values)
            if arrays[name].type == pa.string() and set(map(type, values)) - {str, _NONE}:
                mixed.add(name)
    return ParsedColumns(names, arrays, len(rows), "cells", index_columns(keys, names), mixed)


def array_of(name: str, values: list[Any]) -> pa.Array:
    """Return Python values as an array. A mixture of types becomes text, to be parsed as such."""
    kinds = set(map(type, values)) - {_NONE}
    if kinds & {list, dict}:
        return _lists(name, values, kinds)
    if len(kinds) <= 1 or kinds == {int, float}:
        try:
            return pa.array(values)
        except (OverflowError, pa.ArrowInvalid, UnicodeError):
            pass  # Long integers survive as text, and a broken string is reported below.
    try:
        return pa.array([_text(value) for value in values], pa.string())
    except UnicodeError:
        raise unsupported(name, "text that is not valid Unicode") from None


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, float):
        return None if np.isnan(value) else number_text(float(value))
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _lists(name: str, values: list[Any], kinds: set[type]) -> pa.Array:
    if kinds != {list}:
        raise unsupported(name, "objects" if dict in kinds else "both lists and single values")
    if not _NUMBER_TYPES.issuperset(map(type, chain.from_iterable(filter(None, values)))):
        row, stray = next(
            (row, value)
            for row, cell in enumerate(values, 1)
            for value in cell or ()
            if type(value) not in _NUMBER_TYPES
        )
        raise InvalidInput(
            "unsupported_column",
            f"Column {quoted(name)} holds lists of something other than numbers, such as "
            f"{quoted(stray)} in row {row}. Write numbers with no quotes, and null for an unknown "
            "one, or leave the column out.",
        )
    try:
        return pa.array(values, pa.list_(pa.float64()))
    except (OverflowError, pa.ArrowInvalid):
        raise unsupported(name, "lists of integers too long to hold exactly") from None
