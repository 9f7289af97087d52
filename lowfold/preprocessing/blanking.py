"""Reads the numbers that stand for a missing value as empty cells."""

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from lowfold.arrays import Flags, Floats
from lowfold.preprocessing.numbers import Scaler
from lowfold.storage import stored

PRECISION = 1e-7
"""Cells this close to a code, relative to its size, hold it: a file may have single precision."""


def holds_code(values: Floats, code: float) -> Flags:
    return np.abs(values - code) <= PRECISION * abs(code)


@stored("missing_code")
class MissingCode:
    """A number that is read as an empty cell in these columns."""

    value: float
    columns: tuple[str, ...]


def place_codes(by_column: Mapping[str, Collection[float]]) -> tuple[MissingCode, ...]:
    values = sorted({code for codes in by_column.values() for code in codes})
    return tuple(
        MissingCode(value, tuple(name for name, codes in by_column.items() if value in codes))
        for value in values
    )


def spread_codes(
    codes: Sequence[MissingCode], names: Sequence[str], scaler: Scaler, skip: Collection[str]
) -> tuple[MissingCode, ...]:
    """Add the columns in which a code was not met, but where later rows could not mean it."""
    # A scaler's limits are twice as far apart as the cells that it saw.
    middle, reach = (scaler.low + scaler.high) / 2, scaler.high - scaler.low
    spread = []
    for code in codes:
        is_far = ((code.value - middle).abs() > 2 * reach) & (reach > 0)
        if code.value <= -99:  # In a column that is never negative.
            is_far |= middle - reach / 4 >= -1e-9 * reach
        met = set(code.columns)
        pairs = zip(names, is_far.tolist(), strict=True)
        columns = tuple(name for name, far in pairs if name in met or (far and name not in skip))
        spread.append(MissingCode(code.value, columns))
    return tuple(spread)


def blank_codes(cells: Floats, names: Sequence[str], codes: Sequence[MissingCode]) -> Floats:
    """Put NaN for each code, in place. Shapes: (rows, names) -> the same."""
    for code in codes:
        columns = set(code.columns)
        cells[holds_code(cells, code.value) & np.array([n in columns for n in names], bool)] = (
            np.nan
        )
    return cells
