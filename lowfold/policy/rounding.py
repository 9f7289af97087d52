"""Numbers as they were written in the log, without the noise of floating point."""

import numpy as np
import pandas as pd

SINGLE_DIGITS, SINGLE_ERROR = 6, 2e-7
"""The digits that survive single precision, and the relative error of a step or two in it."""
MOST_TYPED_DIGITS = 10
"""A number with more was computed and never rounded."""


def as_typed(cells: pd.Series) -> pd.Series:
    """Return 0.1 for a float32's 0.10000000149, and 0.3 for 0.1 + 0.2. Other cells stay."""
    if cells.dtype.kind != "f":
        return cells
    values = cells.to_numpy(np.float64, na_value=np.nan)
    with np.errstate(all="ignore"):
        scale = 10 ** (SINGLE_DIGITS - 1 - np.floor(np.log10(np.abs(values))))
        short = np.round(values * scale) / scale
        noisy = (scale >= 1) & (np.abs(short - values) <= SINGLE_ERROR * np.abs(values))
    return pd.Series(np.where(noisy, short, values), cells.index, name=cells.name)


def is_typed(value: float) -> bool:
    return value == round(value) or value == float(f"{value:.{MOST_TYPED_DIGITS}g}")


def rounded_for(value: float, span: float) -> float:
    """Round a computed number to the third digit of the span over which it matters."""
    return round(value, 2 - int(np.floor(np.log10(span)))) if span > 0 else value
