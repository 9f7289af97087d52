"""Arrow's many types, brought down to the five that a table has."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.cells import Reading, blank_out
from app.tables.dates import TIMESTAMP, remark_on_rounding, within_calendar
from lowfold.errors import InvalidInput, quoted

_TEXT_LIKE = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_binary_view,
    pa.types.is_fixed_size_binary,
    pa.types.is_binary,
    pa.types.is_large_binary,
    pa.types.is_time,
)
_LIST_LIKE = (pa.types.is_list, pa.types.is_large_list, pa.types.is_fixed_size_list)


def in_one_piece(cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    if not isinstance(cells, pa.ChunkedArray):
        return cells
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def normalise(name: str, cells: pa.Array | pa.ChunkedArray, reading: Reading) -> pa.Array:
    """Return the cells as float64, int64, boolean, string or timestamp, with NaN as null."""
    cells = in_one_piece(cells)
    kind = cells.type
    if pa.types.is_floating(kind) or pa.types.is_null(kind):
        cells = cells.cast(pa.float64())
        return blank_out(cells, pc.is_nan(cells))
    if pa.types.is_boolean(kind):
        return cells
    if pa.types.is_dictionary(kind):
        return normalise(name, cells.dictionary_decode(), reading)
    if pa.types.is_decimal(kind):
        return _decimals(name, cells, reading)
    if pa.types.is_integer(kind):
        return _integers(cells)
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _timestamps(name, cells, reading)
    if pa.types.is_duration(kind):
        reading.remark("durations", "durations were read as seconds.", name)
        per_second = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[kind.unit]
        return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), per_second)
    if any(test(kind) for test in _TEXT_LIKE):
        try:
            text = cells.cast(pa.string())
            text.validate(full=True)
        except pa.ArrowInvalid:
            raise unsupported(name, "bytes that are not text") from None
        return text
    raise unsupported(name, f"values of the type {quoted(kind)}")


def _decimals(name: str, cells: pa.Array, reading: Reading) -> pa.Array:
    # By way of text, since Arrow's own cast can miss the nearest float.
    values = cells.cast(pa.string()).cast(pa.float64())
    if cells.type.scale <= 0 or pc.greater_equal(pc.abs(values), 2.0**53).true_count:
        with suppress(pa.ArrowInvalid):  # Databases export long ids as, say, DECIMAL(38, 10).
            return _integers(cells.cast(pa.decimal256(76, 0)))
    if cells.type.precision > 15 and len(values.unique()) < len(cells.unique()):
        message = "decimals that differ only after their 15th digit were rounded to one number."
        reading.remark("numbers_rounded", message, name)
    return values


def _integers(cells: pa.Array) -> pa.Array:
    try:
        return cells.cast(pa.int64())
    except pa.ArrowInvalid:
        return cells.cast(pa.string())  # Typed as text is, which makes them a category.


def _timestamps(name: str, cells: pa.Array, reading: Reading) -> pa.Array:
    if getattr(cells.type, "unit", None) == "ns":
        if np.any(cells.drop_null().cast(pa.int64()).to_numpy() % 1000):
            remark_on_rounding(name, reading)
        return cells.cast(TIMESTAMP, safe=False)
    try:
        return within_calendar(name, cells.cast(TIMESTAMP), reading)
    except pa.ArrowInvalid:
        raise unsupported(name, "dates outside the years 1 to 9999") from None


def unsupported(name: str, what: str) -> InvalidInput:
    return InvalidInput(
        "unsupported_column",
        f"Column {quoted(name)} holds {what}. A cell can be a number, text, a boolean, a date or "
        "a list of numbers. Flatten the column or leave it out.",
    )


def is_list(kind: pa.DataType) -> bool:
    return any(test(kind) for test in _LIST_LIKE)


def list_lengths(name: str, cells: pa.Array | pa.ChunkedArray) -> pa.Array:
    """Return the length of each list of numbers, and null for an empty cell."""
    item = cells.type.value_type
    if not (pa.types.is_floating(item) or pa.types.is_integer(item) or pa.types.is_null(item)):
        raise unsupported(name, "lists of something other than numbers")
    return in_one_piece(pc.list_value_length(cells))


def spread_lists(cells: pa.Array | pa.ChunkedArray, lengths: pa.Array) -> list[pa.Array]:
    """Return one float64 array for each position, with empty cells past a shorter list's end."""
    ends = lengths.fill_null(0).to_numpy()
    block = np.full((ends.max(), len(ends)), np.nan)
    values = in_one_piece(cells).flatten().to_numpy(zero_copy_only=False)
    block.T[np.arange(len(block)) < ends[:, None]] = values
    return [pa.array(position, from_pandas=True) for position in block]
