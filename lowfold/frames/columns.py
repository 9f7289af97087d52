"""Finds a model's columns in a user's DataFrame, and gives each the type on the model's card."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from lowfold.card import ModelColumn
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.frames.cells import is_ready, read_cells, utc_offsets
from lowfold.frames.hints import other_cases
from lowfold.frames.lengths import Padded, lacking_ends, list_positions
from lowfold.frames.lists import spread_lists
from lowfold.spelling import match_names, offsets_name, tidy_name

_NUMBER_TYPES = ("number", "integer")
_PLAIN_KINDS = ("floating", "integer", "integer-na", "mixed-integer-float")


def read_columns(
    frame: pd.DataFrame, columns: Sequence[ModelColumn], padded: Padded = ()
) -> pd.DataFrame:
    """Return these columns alone, typed, with the rows numbered from zero."""
    return type_columns(find_columns(frame, [column.name for column in columns], padded), columns)


def find_columns(frame: pd.DataFrame, names: Sequence[str], padded: Padded = ()) -> pd.DataFrame:
    """Return the named columns with their cells as they are, and the rows numbered from zero.

    The channels in `padded` may end early, and get empty cells from there on.
    """
    if not isinstance(frame, pd.DataFrame):
        raise InvalidInput(
            "not_a_frame",
            f"The rows are of the type {quoted(type(frame).__name__)}, and columns are matched by "
            f"name. Pass a pandas DataFrame with {listed(names)}.",
        )
    wanted = set(names)
    given = [name if name in wanted else tidy_name(name) for name in map(str, frame.columns)]
    given = [name or f"column_{position}" for position, name in enumerate(given, 1)]
    if not wanted.issubset(given):
        stems = list_positions(names)
        asked = {found: name for name, found in match_names([*names, *stems], given).items()}
        given = [asked.get(name, name) for name in given]
    frame = frame.set_axis(given, axis="columns").reset_index(drop=True)
    absent = list_positions(wanted.difference(given))
    lists = absent.keys() & given
    if repeated := (wanted | lists).intersection(frame.columns[frame.columns.duplicated()]):
        raise InvalidInput(
            "repeated_name",
            f"More than one column is named {listed(sorted(repeated))}. Keep one of each.",
        )
    if lists:
        may_lack = set[str]().union(*padded)
        spread = (spread_lists(name, frame[name], absent[name], may_lack) for name in sorted(lists))
        frame = pd.concat([frame, *spread], axis=1)
    if ends := lacking_ends(padded, frame.columns):
        frame = pd.concat([frame, pd.DataFrame(np.nan, frame.index, ends)], axis=1)
    _require(frame, names)
    return frame[list(names)]


def type_columns(frame: pd.DataFrame, columns: Sequence[ModelColumn]) -> pd.DataFrame:
    """Give what `find_columns` returned the columns' types. Dates' offsets come last."""
    unready = {
        column.name: column.type
        for column, dtype in zip(columns, frame.dtypes, strict=True)
        if not is_ready(dtype, column.type)
    }
    if not unready:
        return frame
    numbers = _boxed_numbers(frame[[n for n, kind in unready.items() if kind in _NUMBER_TYPES]])
    others = {
        name: read_cells(name, frame[name], kind)
        for name, kind in unready.items()
        if name not in numbers
    }
    for name, kind in unready.items():
        if kind == "datetime" and (hours := utc_offsets(frame[name])) is not None:
            others[offsets_name(name)] = hours
    return pd.concat([frame.drop(columns=list(unready)), numbers, pd.DataFrame(others)], axis=1)


def with_columns(frame: pd.DataFrame, columns: Mapping[str, Any]) -> pd.DataFrame:
    """Do as `assign` does, which fails on a column that is named `self`."""
    frame = frame.copy(deep=False)
    for name, cells in columns.items():
        frame[name] = cells
    return frame


def _boxed_numbers(frame: pd.DataFrame) -> pd.DataFrame:
    """Convert at once the columns that hold numbers as objects, as `row.to_frame().T` does.

    One at a time, a wide table's columns would take seconds.
    """
    frame = frame.loc[:, [dtype == np.object_ for dtype in frame.dtypes]]
    cells = frame.to_numpy(object, na_value=np.nan, copy=True)
    plain = np.array([infer_dtype(column) in _PLAIN_KINDS for column in cells.T], dtype=np.bool_)
    return pd.DataFrame(cells[:, plain].astype(np.float64), frame.index, frame.columns[plain])


def _require(frame: pd.DataFrame, names: Collection[str]) -> None:
    if absent := [name for name in names if name not in frame.columns]:
        hint = other_cases(absent, frame.columns)
        raise InvalidInput(
            "missing_columns",
            f"The model needs {listed(absent)}, which the DataFrame lacks.{hint} Add a column for "
            "each, with empty cells where a value is unknown.",
        )
