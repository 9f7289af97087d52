"""Reading a column as a type that was asked for.

Each cell's result depends on that cell alone, short of an ambiguity that the rest of the column
settles, so that a row reads the same by itself and in a batch.
"""

import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, n_present, tidy_text, unread, without_missing_words
from app.tables.columns import ColumnType
from app.tables.dates import parse_dates
from app.tables.numbers import as_integers, check_one_unit, parse_numbers, plain_numbers
from app.tables.table import ARROW_TYPES
from lowfold.errors import InvalidInput
from lowfold.spelling import BOOLEANS, STRICT_BOOLEANS, number_text

_NOUNS = {"boolean": "true or false", "datetime": "a date"}


def convert(name: str, cells: pa.Array, kind: ColumnType, reading: Reading) -> pa.Array:
    """Return the cells as `kind`. Integers with a fraction among them come back as numbers."""
    if not n_present(cells):
        return pa.nulls(len(cells), ARROW_TYPES[kind])
    if kind == "category":
        return unify_text(tidy_text(as_text(cells), reading))
    if cells.type == ARROW_TYPES[kind]:
        return cells
    if kind in ("number", "integer"):
        values = _numbers(name, cells, reading)
        integers = as_integers(values) if kind == "integer" else None
        return values.cast(pa.float64(), safe=False) if integers is None else integers
    text = without_missing_words(tidy_text(as_text(cells), reading))
    values = parse_booleans(text) if kind == "boolean" else parse_dates(name, text, reading)
    if values.null_count > text.null_count:
        raise not_of_type(name, text, unread(text, values), kind, reading)
    return values


def _numbers(name: str, cells: pa.Array, reading: Reading) -> pa.Array:
    if pa.types.is_boolean(cells.type):
        return cells.cast(pa.int64())
    if pa.types.is_timestamp(cells.type):
        raise not_of_type(name, cells, cells.is_valid(), "number", reading)
    if not pa.types.is_string(cells.type):
        return cells
    if (plain := plain_numbers(cells, reading)) is not None:
        return plain
    text = without_missing_words(tidy_text(cells, reading))
    booleans = parse_booleans(text, strict=True)
    if n_present(booleans):
        text = pc.coalesce(booleans.cast(pa.int8()).cast(pa.string()), text)
    values = parse_numbers(name, text, reading)
    if values.null_count > text.null_count:
        raise not_of_type(name, text, unread(text, values), "number", reading)
    check_one_unit(name, text, reading)
    return values


def not_of_type(
    name: str, cells: pa.Array, bad: pa.Array, kind: ColumnType, reading: Reading
) -> InvalidInput:
    remedy = "Fix the cell or leave it empty."
    if reading.offers_missing:
        remedy = "Fix the cell, or name it in the `missing` option if it means a missing value."
    if reading.offers_types:
        remedy += " To read the column as text, set the `types` option to `COLUMN:category`."
    if advice := reading.advice_on(str(cells.filter(bad)[0].as_py())):
        remedy = f"{advice}Otherwise {remedy[0].lower()}{remedy[1:]}"
    why = f"which is not {_NOUNS.get(kind, 'a number')}. {remedy}"
    return reading.fault("invalid_cell", name, cells, bad, why)


def parse_booleans(cells: pa.Array, *, strict: bool = False) -> pa.Array:
    """Return trimmed text as booleans, or null. Only true and false count if `strict`."""
    words = pa.array(STRICT_BOOLEANS if strict else BOOLEANS)
    return pc.bit_wise_and(pc.index_in(pc.ascii_lower(cells), words), 1).cast(pa.bool_())


def as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        encoded = cells.dictionary_encode()
        levels = [number_text(value) for value in encoded.dictionary.to_pylist()]
        return pa.array(levels, pa.string()).take(encoded.indices)
    text = cells.cast(pa.string())
    if pa.types.is_timestamp(cells.type):
        return pc.replace_substring_regex(text, r"( 00:00:00)?\.000000$", "")
    return text


def unify_text(text: pa.Array) -> pa.Array:
    """Return text with one spelling of each accent, space and line end."""
    if pc.string_is_ascii(text).false_count:
        text = pc.replace_substring(pc.utf8_normalize(text, "NFC"), "\N{NO-BREAK SPACE}", " ")
    return pc.replace_substring(text, "\r\n", "\n")
