"""A frame's number, date and clock cells as one array of numbers, a block at a time."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from lowfold.arrays import Floats
from lowfold.preprocessing.clocks import clock_hours
from lowfold.preprocessing.digit_dates import digit_days
from lowfold.spelling import offsets_name

BLOCK_CELLS = 2**20
"""Cells converted at once: few enough to stay in cache, and never a large table whole."""


def number_cells(
    frame: pd.DataFrame,
    names: Sequence[str],
    dates: Collection[str],
    clocks: Collection[str] = (),
    digits: Mapping[str, int] | None = None,
) -> Floats:
    """Return these columns as numbers: dates in days, times of day in hours, NaN where empty."""
    is_whole = frame.shape[1] == len(names) and frame.columns.tolist() == list(names)
    part = frame if is_whole else frame[list(names)]
    digits = digits or {}
    dates, clocks = (given if isinstance(given, set) else set(given) for given in (dates, clocks))
    is_time = np.array([name in dates or name in clocks for name in names], dtype=np.bool_)
    if not is_time.any():
        return part.to_numpy(dtype=np.float64, na_value=np.nan, copy=True)
    cells = np.empty(part.shape, order="F")
    cells[:, ~is_time] = part.loc[:, ~is_time].to_numpy(dtype=np.float64, na_value=np.nan)
    for i in np.flatnonzero(is_time).tolist():
        convert = clock_hours if (name := names[i]) in clocks else _days
        cells[:, i] = convert(part[name], digits.get(name, 0))
    return cells


def offset_hours(frame: pd.DataFrame, name: str) -> Floats:
    """Return how far each of a column's dates is ahead of UTC. One with no offset is in UTC."""
    if (hidden := offsets_name(name)) not in frame:
        return np.zeros(len(frame))
    return frame[hidden].to_numpy(np.float64, na_value=0.0)


def column_blocks(n_columns: int, n_rows: int) -> Iterator[slice]:
    step = max(BLOCK_CELLS // max(n_rows, 1), 1)
    return (slice(start, start + step) for start in range(0, n_columns, step))


def row_pieces(frame: pd.DataFrame, n_rows: int) -> Iterator[tuple[slice, pd.DataFrame]]:
    """Cut a frame into runs of about so many rows, and at least one run."""
    step = max(n_rows, 1)
    for start in range(0, max(len(frame), 1), step):
        rows = slice(start, start + step)
        yield rows, frame if len(frame) <= step else frame.iloc[rows]


def _days(cells: pd.Series, digits: int) -> Floats:
    if digits:
        return digit_days(cells.to_numpy(np.float64, na_value=np.nan), digits)
    moments = pd.to_datetime(cells, utc=True).dt.as_unit("us")
    days = (moments - pd.Timestamp(0, tz="UTC").as_unit("us")) / pd.Timedelta(days=1)
    return np.asarray(days, np.float64)
