"""Which type a column of text is, when nobody has said."""

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, matches, n_present, tidy_text, unread, without_missing_words
from app.tables.conversion import not_of_type, parse_booleans, unify_text
from app.tables.dates import all_months, mostly_dates, parse_dates, without_day_zero
from app.tables.native import remark_on_long_digits
from app.tables.numbers import (
    as_integers,
    check_one_unit,
    looks_like_number,
    parse_numbers,
    plain_numbers,
    zero_padded,
)

MOST_CODES = 20
"""Whole numbers with no more levels than this may be codes rather than measurements."""
STRAY_SHARE = 0.1
"""Text in up to this share of a column's cells is a slip. More makes it a column of text."""
MOST_STRAY_WORDS = 3
"""This few different words among measurements are slips too, however often they occur."""


def narrow(values: pa.Array) -> pa.Array:
    """Return numbers as integers if all are whole: a file of text has no other way to say so."""
    integers = as_integers(values) if n_present(values) else None
    return values if integers is None else integers


def infer(name: str, raw: pa.Array, reading: Reading) -> pa.Array:
    """Return text as the type that it spells."""
    if (plain := plain_numbers(raw, reading)) is not None:
        return narrow(plain)
    text = tidy_text(raw, reading)
    cells = without_missing_words(text)
    if not n_present(cells):
        return pa.nulls(len(cells), pa.float64())
    booleans = parse_booleans(cells, strict=True)
    if booleans.null_count == cells.null_count:
        return booleans
    if (times := without_day_zero(cells)) is not cells:
        return times
    if mostly_dates(cells) or all_months(cells):
        moments = parse_dates(name, cells, reading)
        if moments.null_count == cells.null_count:
            return moments
        if 2 * n_present(moments) > n_present(cells):
            raise not_of_type(name, cells, unread(cells, moments), "datetime", reading)
    elif (numbers := _numbers(name, cells, reading)) is not None:
        return numbers
    return unify_text(text)


def _numbers(name: str, cells: pa.Array, reading: Reading) -> pa.Array | None:
    """Return the cells as numbers, or None if they are a category."""
    if not matches(cells, r"[^\pL]*(?:[eE][^\pL]+)?|(?i:[+-]?inf(?:inity)?)").true_count:
        _remark_on_units(name, cells, reading)
        return None
    values = parse_numbers(name, cells, reading)
    words = unread(cells, values)
    if words.true_count:
        first = cells.filter(words)[0].as_py()
        if looks_like_number(first) and matches(cells, "[0-9.,+-]+").false_count == 0:
            why = (
                "whose decimal mark is not the column's. Fix the cell, or set the `decimal` "
                "option, or set the `types` option to `COLUMN:category`."
            )
            raise reading.fault("invalid_cell", name, cells, words, why)
        if _are_slips(cells.filter(words), values.drop_null()):
            raise not_of_type(name, cells, words, "number", reading)
        if n_present(values) >= words.true_count:
            reading.remark("read_as_category", "numbers among text were read as a category.", name)
        return None
    if matches(cells, "[+-]?[0-9]+").true_count == n_present(cells):
        if zero_padded(cells):
            reading.remark(
                "read_as_category",
                "digits with leading zeros were read as a category. "
                "Set the `types` option to `COLUMN:integer` if they are amounts.",
                name,
            )
            return None
        if not pa.types.is_integer(values.type):
            remark_on_long_digits(name, reading)
            return None
    if pa.types.is_floating(values.type) and matches(cells, "[+-]?[0-9]{16,}").true_count:
        message = "whole numbers of 16 digits or more, among fractions, may have been rounded."
        reading.remark("numbers_rounded", message, name)
    check_one_unit(name, cells, reading)
    return narrow(values)


def _are_slips(words: pa.Array, numbers: pa.Array) -> bool:
    """Whether the words are mistakes among numbers, rather than levels of a category."""
    n_levels, n_words = len(numbers.unique()), len(words.unique())
    if n_levels <= MOST_CODES and as_integers(numbers) is not None:
        compound = matches(words, r"[0-9]+(?:\s*[-;,/|&]\s*[0-9]+)+|[0-9]+\+|[<>]=?\s*[0-9]+")
        recurring = len(words) > 1 and n_levels < len(numbers)
        if recurring or compound.true_count == len(words):
            return False
    if len(words) <= STRAY_SHARE * (len(words) + len(numbers)):
        return True
    return n_words <= MOST_STRAY_WORDS and (len(numbers) > len(words) or n_levels > MOST_CODES)


def _remark_on_units(name: str, cells: pa.Array, reading: Reading) -> None:
    with_unit = matches(cells, r"-?[0-9][0-9.,]*\s?[\pL°][\pL°/²³]{0,5}")
    if with_unit.true_count == n_present(cells) and pc.count_distinct(cells).as_py() > MOST_CODES:
        reading.remark(
            "read_as_category",
            "numbers followed by a unit were read as a category. "
            "Move the unit to the header to have them read as numbers.",
            name,
        )
