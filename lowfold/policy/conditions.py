"""Turns a split of the encoded rows into tests of the user's own columns."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from lowfold.arrays import Flags, Integers
from lowfold.policy.log import Log
from lowfold.policy.rounding import as_typed, is_typed, rounded_for
from lowfold.preprocessing.encoder import Encoder

Cell = bool | float | str | None


@dataclass(frozen=True)
class Condition:
    """One test of a column."""

    column: str
    """The column."""
    operator: Literal["<=", ">", "==", "!="]
    """How it is compared."""
    value: Cell
    """A number, a flag, a date or a category. Null stands for an empty cell."""
    or_empty: bool = False
    """Whether an empty cell passes too. One always passes `!=`, unless `value` is null."""


def readable_inputs(encoder: Encoder) -> Integers:
    """Return the inputs that a condition can speak of: numbers, and the flags of levels."""
    first_level = encoder.first_flag_input + len(encoder.gaps)
    first_keyword = encoder.first_text_input - len(encoder.keywords)
    return np.asarray(np.r_[: len(encoder.numbers), first_level:first_keyword])


def readable_cells(log: Log, rows: Integers) -> NDArray[np.float32]:
    """Return those inputs, with NaN for an empty number, since a reader cannot infer one."""
    encoder = log.data.encoder
    cells = log.data.rows[rows].numpy()[:, readable_inputs(encoder)]
    if len(gappy := np.setdiff1d(np.arange(len(encoder.numbers)), encoder.complete)):
        names = [encoder.numbers[i] for i in gappy]
        known = np.isfinite(encoder.cells(log.frame.iloc[rows], names))
        cells[:, gappy] = np.where(known, cells[:, gappy], np.nan)
    return cells


def sides(
    log: Log, rows: Integers, position: int, threshold: float, empty_left: bool = False
) -> tuple[Condition, Condition, Flags]:
    """Split rows at a threshold of an encoded input.

    Returns the conditions to its left and right, and which of the rows meet the left one.
    """
    encoder = log.data.encoder
    name = encoder.columns[encoder.sources[position]]
    left = log.data.rows[:, position].numpy()[rows] <= threshold
    if position >= len(encoder.numbers):
        return *_level_sides(encoder, position), left
    column = as_typed(pd.Series(encoder.cells(log.frame[[name]], [name])[:, 0])).to_numpy()
    cells, values = column[rows], np.unique(column[np.isfinite(column)])
    known = np.isfinite(cells)
    if left[known].all():
        return Condition(name, "!=", None), Condition(name, "==", None), known
    cut = float(cells[left & known].max(initial=values[0]))
    if len(values) == 2:
        low, high = (Condition(name, "==", _written(log, name, v)) for v in values.tolist())
    else:
        if not is_typed(cut) and name not in (*encoder.dates, *encoder.clocks):
            cut = rounded_for(cut, min(float(encoder.scaler.scale[position]), abs(cut)))
        low = Condition(name, "<=", _written(log, name, cut))
        high = replace(low, operator=">")
    if not known.all():
        low, high = replace(low, or_empty=empty_left), replace(high, or_empty=not empty_left)
    return low, high, np.where(known, cells <= cut, empty_left)


def _level_sides(encoder: Encoder, position: int) -> tuple[Condition, Condition]:
    source = encoder.sources[position]
    category = encoder.categories[source - len(encoder.numbers)]
    name, level = category.name, position - encoder.sources.index(source)
    value = category.levels[level] if level < category.n_common else None
    if value is not None and len(category.levels) == 2 and not category.has_empty:
        return Condition(name, "==", category.levels[1 - level]), Condition(name, "==", value)
    return Condition(name, "!=", value), Condition(name, "==", value)


def _written(log: Log, name: str, value: float) -> Cell:
    if name in log.data.encoder.dates:
        return pd.Timestamp(round(value * 86400), unit="s").isoformat().removesuffix("T00:00:00")
    if name in log.data.encoder.clocks:
        return pd.Timestamp(round(value * 3600), unit="s").time().isoformat().removesuffix(":00")
    return bool(value) if log.frame[name].dtype.kind == "b" else value
