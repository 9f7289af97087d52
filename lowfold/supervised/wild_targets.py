"""Finds target cells that are slips of the hand, and leaves true extremes alone."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice, quoted

MOST_NAMED = 10
"""Rows that a warning names. The rest are counted."""


def find_wild_targets(rows: Tensor, truth: Floats, groups: Integers) -> Flags:
    """Mark the wild cells. Shapes: (rows, inputs), (rows, targets), (rows,) -> (rows, targets)."""
    deviations = abs(truth - np.nanmedian(truth, 0))
    usual = np.nanquantile(deviations, 0.98, axis=0)
    return np.asarray((deviations > 300 * usual) & (usual > 0))


def wild_target_notices(
    names: Sequence[str], truth: Floats, wild: Flags, positions: Integers
) -> list[Notice]:
    """Word one warning for each target that has wild cells."""
    notices = []
    for name, values, marks in zip(names, truth.T, wild.T, strict=True):
        if not len(at := np.flatnonzero(marks)):
            continue
        cells = [f"{values[i]:.12g} in row {positions[i] + 1}" for i in at[:MOST_NAMED]]
        if len(at) > MOST_NAMED:
            cells.append(f"{len(at) - MOST_NAMED:,} more such values")
        shown = " and ".join(filter(None, [", ".join(cells[:-1]), cells[-1]]))
        message = f"Target {quoted(name)} has {shown}, far from what the other rows suggest. " + (
            "It looks like a slip, and was left out of the fit and the metrics. Check the cell."
            if len(at) == 1
            else "They look like slips, and were left out of the fit and the metrics. "
            "Check the cells."
        )
        notices.append(Notice("wild_target", message))
    return notices
