"""DataFrames as they travel. No other module of the client imports pandas or Arrow."""

import json
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from datetime import date, datetime, time
from numbers import Number
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from lowfold.client.connection import Json, RequestBody
from lowfold.client.fields import column_name
from lowfold.client.files import sending
from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.frames.cells import cell_text
from lowfold.frames.column_types import is_iso_dates, read_typed, type_of_cells, unconverted_text
from lowfold.frames.lengths import Padded, lacking_ends, next_columns
from lowfold.spelling import distinct_names, match_names

JSON_CELLS = 200_000
"""Up to this many cells go as JSON, which spares the service the process that reads a file.
Past about this many, writing and parsing the text takes longer than starting that process."""
GLANCED_ROWS = 2000
"""Enough to see that a column of text is mostly numbers or dates, without reading every id."""

_SCALARS = (str, Number, np.bool_, date, time, pd.Period)
_LABEL_ROLES = {"target": {"task": "classification"}, "action": {"action_type": "discrete"}}
_NULLABLE = {pa.int64(): pd.Int64Dtype(), pa.bool_(): pd.BooleanDtype()}


def names_of(frame: object) -> list[str]:
    """Return the name that each column will have, having checked that this is a table."""
    if not isinstance(frame, pd.DataFrame):
        raise InvalidInput(
            "not_a_table",
            "Give a pandas DataFrame, a file's path or a data set, not a value of the type "
            f"{quoted(type(frame).__name__)}. `pandas.DataFrame(...)` converts most tables.",
        )
    if frame.columns.nlevels > 1:
        raise InvalidInput(
            "invalid_column_name",
            "The columns have several levels of names. Give each one name, as with "
            '`frame.columns = frame.columns.map("_".join)`.',
        )
    names = [column_name(label) for label in frame.columns.tolist()]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InvalidInput(
            "repeated_name", f"More than one column is named {listed(repeated)}. Rename them."
        )
    return distinct_names(names) if "" in names else names


def to_arrow(frame: pd.DataFrame, needed: Sequence[str] = ()) -> pa.Table:
    """Return the frame without its index. If it has the `needed` columns, return only those."""
    names = names_of(frame)
    place = {name: position for position, name in enumerate(names)}
    # A column `e` of lists is read as `e[0]`, `e[1]` and so on.
    matched = match_names(needed, names)
    lists = dict.fromkeys(name.rpartition("[")[0] for name in needed if name not in matched)
    if needed and len(blocks := match_names(lists, names)) == len(lists):
        names = list(dict.fromkeys([*matched.values(), *blocks.values()]))
    dtypes = frame.dtypes.tolist()
    floats = [name for name in names if dtypes[place[name]] == np.float64]
    # One block, because taking a column from a frame costs more than converting a short one.
    block = frame.take([place[name] for name in floats], axis=1).to_numpy(np.float64)
    arrays = {
        name: pa.array(cells, from_pandas=True) for name, cells in zip(floats, block.T, strict=True)
    }
    for name in names:
        if name not in arrays:
            arrays[name] = _array(name, frame.iloc[:, place[name]])
    return pa.table({name: arrays[name] for name in names})


def columns_to_send(frame: pd.DataFrame, needed: Sequence[str], padded: Padded) -> Sequence[str]:
    """Drop the ends of traces that the frame lacks, and add a column that shows them longer."""
    if not padded:
        return needed
    names = names_of(frame)
    ends = set(lacking_ends(padded, match_names(needed, names)))
    return [*(n for n in needed if n not in ends), *match_names(next_columns(padded), names)]


def text_warnings(frame: pd.DataFrame, typed: Collection[str]) -> list[Notice]:
    """Warn of text that `read_csv` left unconverted, except in columns that are `typed`."""
    names = names_of(frame)
    frame = frame.set_axis(names, axis="columns")
    rows = frame.iloc[:: 1 + len(frame) // GLANCED_ROWS]
    texts = [
        name
        for name, dtype in zip(rows.columns, rows.dtypes, strict=True)
        if dtype.kind in "OU" and name not in typed
        if pd.api.types.infer_dtype(rows[name]) == "string" and not is_iso_dates(frame[name])
    ]
    return list(unconverted_text(rows, texts))


def _array(name: str, cells: "pd.Series[Any]") -> Any:
    try:
        array = _convert(name, cells)
    except (pa.ArrowException, TypeError, UnicodeError):
        array = None
    if array is None or pa.types.is_struct(array.type):
        raise InvalidInput(
            "unsupported_column",
            f"Column {quoted(name)} cannot be sent. A cell can be a number, text, a boolean, a "
            "date or a list of numbers. Convert the column or leave it out.",
        )
    return array


def _convert(name: str, cells: "pd.Series[Any]") -> Any:
    """Text goes as a dictionary, which the service keeps as a category, unless it is dates."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        levels = pa.array([cell_text(name, level) for level in cells.cat.categories], pa.string())
        codes = cells.cat.codes.to_numpy()
        return levels.take(pa.array(codes, mask=codes < 0)).dictionary_encode()
    if isinstance(cells.dtype, pd.SparseDtype):
        return _convert(name, pd.Series(np.asarray(cells)))
    if isinstance(cells.dtype, pd.PeriodDtype):
        return _convert(name, cells.dt.to_timestamp())
    if cells.dtype == object:
        kind = pd.api.types.infer_dtype(cells, skipna=True)
        # Arrow would bring these to the first cell's type, and lose the times of later dates.
        # It also spells a time of day its own way, and has no periods.
        mixed = kind in ("mixed", "mixed-integer", "date", "datetime", "time", "period")
        if mixed and all(isinstance(cell, _SCALARS) for cell in cells.dropna()):
            return _plain_text(name, cells)
    try:
        array = pa.array(cells, from_pandas=True)
    except OverflowError:
        return _plain_text(name, cells)
    if array.type in (pa.string(), pa.large_string(), pa.string_view()):
        text = array.cast(pa.string())
        return text if is_iso_dates(cells) else text.dictionary_encode()
    return array


def _plain_text(name: str, cells: "pd.Series[Any]") -> pa.Array:
    """Objects of several types are typed as a column of a CSV file would be."""
    if (kind := type_of_cells(name, cells)) in ("number", "integer", "boolean"):
        typed = read_typed(cells.to_frame(name), {name: kind})[name]
        return pa.array(typed, from_pandas=True)
    pairs = zip(cells, cells.isna(), strict=True)
    return pa.array([None if empty else _text(name, cell) for cell, empty in pairs], "string")


def _text(name: str, cell: object) -> str:
    """A time keeps its offset from UTC, from which a model learns the local hour."""
    is_local = isinstance(cell, datetime) and cell.utcoffset()
    return str(cell) if is_local else cell_text(name, cell)


@contextmanager
def parquet_body(table: pa.Table) -> Iterator[RequestBody]:
    with tempfile.TemporaryFile() as file:
        # Looking for repeats among measurements costs more than it saves.
        others = [field.name for field in table.schema if not pa.types.is_floating(field.type)]
        pq.write_table(table, file, use_dictionary=others, write_statistics=False)
        with sending(file) as body:
            yield body


def request_body(rows: pa.Table) -> AbstractContextManager[bytes | RequestBody]:
    """Return rows for a model: as JSON if they are few and it can hold them, or else as Parquet."""
    if rows.num_rows * rows.num_columns <= JSON_CELLS:
        with suppress(TypeError, ValueError, OverflowError):
            text = json.dumps({"rows": rows.to_pylist()}, allow_nan=False, default=_date_text)
            return nullcontext(text.encode())
    return parquet_body(rows)


def _date_text(cell: object) -> str:
    if not isinstance(cell, date):
        raise TypeError
    if isinstance(cell, datetime) and not cell.utcoffset():
        cell = cell.replace(tzinfo=None)
    return str(cell).removesuffix(" 00:00:00")


def read_parquet(file: IO[bytes]) -> pa.Table:
    return pq.ParquetFile(file).read(use_threads=False)


def to_frame(tables: Sequence[pa.Table]) -> pd.DataFrame:
    """Return the tables' rows. Integers and booleans with empty cells stay what they are."""
    table = pa.concat_tables(tables)
    frame: pd.DataFrame = table.to_pandas(use_threads=False)
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type in _NULLABLE:
            frame[name] = cells.to_pandas(types_mapper=_NULLABLE.get)
    return frame


def require_kept(frame: pd.DataFrame, keep: Sequence[str]) -> None:
    matched = match_names(keep, names_of(frame)) if keep else {}
    if absent := [name for name in keep if name not in matched]:
        raise InvalidInput("missing_columns", f"The table lacks {listed(absent)} to `keep`.")


def beside(frame: pd.DataFrame, keep: Sequence[str], answers: pd.DataFrame) -> pd.DataFrame:
    """Return the answers under the frame's index, after the columns to keep."""
    if keep:
        names = names_of(frame)
        matched = match_names(keep, names)
        kept = frame.iloc[:, [names.index(matched[name]) for name in dict.fromkeys(keep)]]
        labels = zip(dict.fromkeys(keep), kept.columns, strict=True)
        kept.columns = pd.Index([own if matched[name] == name else name for name, own in labels])
        kept = kept.rename(columns=lambda label: f"keep.{label}" if label in answers else label)
        answers = pd.concat([kept.reset_index(drop=True), answers], axis=1)
    answers.index = frame.index
    return answers


def with_roles(frame: pd.DataFrame, spec: Json) -> tuple[pd.DataFrame, Json]:
    """Return the frame and the spec to send, where the spec says more than a column's name can."""
    names, spec = names_of(frame), dict(spec)
    frame = frame.copy(deep=False)
    frame.columns = pd.Index(names)
    for argument, role in (("sample_weight", "weight"), ("groups", "group")):
        if (values := spec.pop(argument, None)) is None:
            continue
        if role in spec or argument in names or np.shape(values) != (len(frame),):
            raise InvalidInput(
                "invalid_request",
                f"Give `{argument}` one value for each row, or else name a column as `{role}`.",
            )
        column = pd.Series(values, name=argument).set_axis(frame.index)
        frame, spec[role] = pd.concat([frame, column], axis=1), argument
    # The service would read these as dates, respelling them or refusing a 30th of February.
    labels = map(spec.get, _LABEL_ROLES)
    for name in (*spec.get("categorical", ()), *spec.get("exclude", ()), *labels):
        is_text = name in names and pd.api.types.infer_dtype(frame[name]) == "string"
        if is_text and is_iso_dates(frame[name]):
            frame[name] = frame[name].astype("category")
    # A category is text to the service, so labels that are numbers would come back as text.
    for role, default in _LABEL_ROLES.items():
        dtype = frame[spec[role]].dtype if spec.get(role) in names else None
        if isinstance(dtype, pd.CategoricalDtype) and dtype.categories.dtype.kind in "biuf":
            frame[spec[role]], spec = frame[spec[role]].astype(object), default | spec
    return frame, spec
