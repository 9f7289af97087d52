"""How far a row's cells lie beyond the scaler's limits, which its encoded inputs no longer show."""

import numpy as np

from lowfold.arrays import Floats

USUAL_ROWS, MARGIN = 0.995, 3.0
"""A row is wild at so many times the overshoot within which this share of training rows stay."""
LEAST_WILD = 5.0
"""The limits of a sparse column hold all of its few cells, so training rows cannot pass them."""
FARTHEST = 1e100


def overshoots(cells: Floats, low: Floats, high: Floats) -> Floats:
    """Return each row's greatest, in widths of the limits. A constant column has none.

    Shapes: (rows, columns), (columns,) twice -> (rows,).
    """
    passed = np.flatnonzero(((cells < low) | (cells > high)).any(0) & (high > low))
    cells, low, high = cells[:, passed], low[passed], high[passed]
    with np.errstate(over="ignore"):
        beyond = abs(cells - cells.clip(low, high)) / (high - low)
    return np.asarray(np.where(np.isfinite(cells), beyond, 0).max(1, initial=0).clip(max=FARTHEST))


def wild_overshoot(of_training_rows: Floats) -> float:
    usual = float(np.quantile(of_training_rows, USUAL_ROWS, method="higher"))
    return max(float(f"{MARGIN * usual:.1g}"), LEAST_WILD)  # Rounded, so that it tells no cell.
