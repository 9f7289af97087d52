"""The types that pandas and databases declare in Parquet and Feather, on top of Arrow's own."""

import json
import re
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from app.tables.conversion import as_text
from app.tables.native import in_one_piece, unsupported
from lowfold.spelling import MONTHS

_MALFORMED = (KeyError, TypeError, ValueError, AttributeError)
_PERIOD = re.compile(r"[0-9]*(?P<unit>[A-Za-z]+)(?:-(?P<end>[A-Z]{3}))?")
_WEEKDAYS = ("SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT")
_OLD_UNITS = {"A": "Y", "H": "h", "T": "m", "min": "m", "S": "s", "L": "ms", "U": "us", "N": "ns"}


def pandas_notes(schema: pa.Schema) -> tuple[set[str], dict[str, range]]:
    """Return which columns were a `Categorical`, of which fastparquet leaves no other sign, and
    any named index such as the years 1990 to 2020, which pandas saves as three numbers."""
    with suppress(*_MALFORMED):
        notes = schema.pandas_metadata
        categories = [c["name"] for c in notes["columns"] if c["pandas_type"] == "categorical"]
        return set(categories), {
            str(index["name"]): range(index["start"], index["stop"], index["step"])
            for index in notes["index_columns"]
            if isinstance(index, dict) and index["name"] not in (None, *schema.names)
        }
    return set(), {}


def as_declared(field: pa.Field, cells: pa.ChunkedArray, is_category: bool) -> pa.ChunkedArray:
    """Return the cells in one of Arrow's plain types, or as a dictionary of one."""
    if pa.types.is_floating(cells.type) and not is_category:  # Most of a wide table.
        return cells
    chunks = []
    for chunk in cells.chunks:
        if pa.types.is_dictionary(chunk.type):
            levels = _plain(field, chunk.dictionary)
            chunks.append(pa.DictionaryArray.from_arrays(chunk.indices, levels))
        else:
            chunks.append(_plain(field, chunk))
    cells = pa.chunked_array(chunks) if chunks else cells
    return in_one_piece(cells).dictionary_encode() if is_category else cells


def _plain(field: pa.Field, cells: pa.Array) -> pa.Array:
    # An extension that this process has not imported shows only in the field's metadata.
    notes = field.metadata or {}
    extension = notes.get(b"ARROW:extension:name", b"").decode()
    details = notes.get(b"ARROW:extension:metadata", b"")
    if isinstance(cells.type, pa.ExtensionType):
        extension, details = cells.type.extension_name, cells.type.__arrow_ext_serialize__()
    if cells.type == pa.uuid():
        return pa.array([value and str(value) for value in cells.to_pylist()], pa.string())
    if field.type == pa.month_day_nano_interval():
        return _durations(field.name, cells)
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    try:
        if extension == "pandas.period":
            return _period_starts(cells, json.loads(details)["freq"])
        if extension == "pandas.interval":
            return _interval_labels(cells, json.loads(details)["closed"])
    except _MALFORMED:
        raise unsupported(field.name, "periods or intervals of an unknown kind") from None
    return cells.cast(pa.large_string()) if cells.type == pa.string_view() else cells


def _durations(name: str, cells: pa.Array) -> pa.Array:
    """Return SQL's intervals: months, days, and milliseconds in Parquet or else nanoseconds."""
    layout, per_second = ("<u4,<u4,<u4", 1e3) if cells.type == pa.binary(12) else ("i4,i4,i8", 1e9)
    parts = np.frombuffer(cells.buffers()[1], layout, cells.offset + len(cells))[cells.offset :]
    empty = cells.is_null().to_numpy(zero_copy_only=False)
    if parts["f0"][~empty].any():
        raise unsupported(name, "intervals of months, which have no fixed length")
    microseconds = parts["f1"] * 86_400e6 + parts["f2"] * (1e6 / per_second)
    return pa.array(microseconds.round(), mask=empty).cast(pa.int64()).cast(pa.duration("us"))


def _period_starts(ordinals: pa.Array, frequency: str) -> pa.Array:
    """Return when each of pandas' periods starts. It numbers them from the one about 1970."""
    unit, end = _PERIOD.findall(frequency)[0]
    unit, counts = _OLD_UNITS.get(unit, unit), ordinals.fill_null(0).to_numpy()
    if unit in ("Y", "Q"):
        unit, counts = "M", counts * (12 if unit == "Y" else 3) + MONTHS[end.lower()] - 12
    elif unit == "W":
        unit, counts = "D", counts * 7 + _WEEKDAYS.index(end) - 10
    elif unit == "B":
        unit, counts = "D", (counts + 3) // 5 * 7 + (counts + 3) % 5 - 3
    starts = counts.astype(f"datetime64[{unit}]")
    starts = starts if unit in ("ms", "us", "ns") else starts.astype("datetime64[s]")
    return pa.array(starts, mask=ordinals.is_null().to_numpy(zero_copy_only=False))


def _interval_labels(bounds: pa.Array, closed: str) -> pa.Array:
    """Return the bins of `pandas.cut` as text, such as (0, 10]."""
    left, right = map(as_text, bounds.flatten())
    opening = "[" if closed in ("left", "both") else "("
    closing = "]" if closed in ("right", "both") else ")"
    return pc.binary_join_element_wise(opening, left, ", ", right, closing, "")
