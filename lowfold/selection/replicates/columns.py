"""The columns that might say which rows belong together, read as levels."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowfold.arrays import Integers
from lowfold.preprocessing.column_names import Meaning, meaning_of

EDGE_COLUMNS = 16
"""Unnamed number columns tried at each end of a table. No id sits amid a spectrum."""


@dataclass(frozen=True)
class LevelColumn:
    name: str
    meaning: Meaning
    cells: pd.Series
    levels: Integers
    """In the order of the values, for numbers. An empty cell is a level by itself."""
    is_quantity: bool
    """Whether it holds numbers, and its name does not say that they are codes."""
    is_time: bool
    counts_up: bool
    """Whether its values rise by one, as numbered samples and whole years of age do."""

    often_empty: bool
    """Then being empty may say something, whatever the values name."""

    @property
    def is_label(self) -> bool:
        """Whether it would only name a group. A fixed attribute also describes it."""
        return not self.is_time and (self.counts_up or not self.is_quantity)

    @property
    def is_setting(self) -> bool:
        """Whether new rows are likely to fall in the levels that are known."""
        return (
            self.is_time or self.meaning is Meaning.SETTING or (self.is_quantity and self.counts_up)
        )


def level_columns(frame: pd.DataFrame, clocks: tuple[str, ...]) -> Iterator[LevelColumn]:
    """Yield those in which some value repeats."""
    for position, (label, dtype) in enumerate(frame.dtypes.items()):
        name, is_number = str(label), dtype.kind in "fiu"
        meaning = meaning_of(name)
        is_quantity = is_number and meaning is Meaning.UNKNOWN
        if is_quantity and EDGE_COLUMNS <= position < frame.shape[1] - EDGE_COLUMNS:
            continue
        cells = frame.iloc[:, position]
        levels, values = read_levels(cells)
        if levels.max() + 1 < len(levels):
            is_time = dtype.kind in "Mm" or name in clocks or meaning is Meaning.TIME
            counts_up = is_quantity and _counts_up(values)
            often_empty = bool(cells.isna().mean() > 0.2)
            yield LevelColumn(
                name, meaning, cells, levels, is_quantity, is_time, counts_up, often_empty
            )


def read_levels(cells: pd.Series) -> tuple[Integers, pd.Index]:
    """Return each cell's level, and the levels' values."""
    codes, values = pd.factorize(cells, sort=cells.dtype.kind in "fiu")
    return np.where(codes < 0, codes.max() + np.cumsum(codes < 0), codes), pd.Index(values)


def _counts_up(values: pd.Index) -> bool:
    steps = np.diff(values.to_numpy(np.float64))
    return bool((steps == 1).sum() > 0.8 * len(steps))
