"""How well a known person's cell is guessed from the generated row that is most like them."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lowfold.arrays import Flags, Floats
from lowfold.distribution.disclosure.control import BesideControl

Known = Literal["row", "fixed"]

TOLERANCE = 0.05
"""A guessed number is right if under this share of the cells lie between it and the truth."""


@dataclass(frozen=True)
class ColumnInference:
    """One column, guessed for persons whose other cells are known."""

    column: str
    """The column."""
    known: Known
    """What the guess starts from: the rest of a `row`, or only the other columns that are `fixed`
    within a person."""
    right: BesideControl
    """The share of right guesses. The intervals of all the columns hold together."""


def right_guesses(guessed: Floats, truth: Floats, is_number: bool) -> Flags:
    """Shapes: (rows,) each, with NaN for an empty cell."""
    is_right: Flags = (guessed == truth) | (np.isnan(guessed) & np.isnan(truth))
    if not is_number:
        return is_right
    ordered = np.sort(truth)
    ends = np.minimum(guessed, truth), np.maximum(guessed, truth)
    # The ends count by half, so that a common value is never taken for its neighbour.
    ranks = [ordered.searchsorted(end, "left") + ordered.searchsorted(end, "right") for end in ends]
    return is_right | (~np.isnan(ends[0]) & (ranks[1] - ranks[0] < 2 * TOLERANCE * len(truth)))
