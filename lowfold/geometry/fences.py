"""Limits on single columns, past which a row is off the manifold."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, coarse_limit
from lowfold.preprocessing.encoder import Encoder
from lowfold.storage import stored

FENCE_ALARMS = 0.005
"""The share of training rows that the columns' fences may mark besides."""
FENCE = 0.45
"""How far beyond a column's range its fence stands, in ranges. The encoder clamps at a half."""
USELESS_ALARMS = 0.05
"""Among many or sparse columns, ordinary rows often leave some column's range. A table has no
fences if surely more of its fresh rows than this would cross one."""
N_FOLDS = 10


@stored("fences")
class Fences:
    """Limits on single number columns.

    The encoder clamps a wild cell, after which it is too small to move a wide row off its chart.
    """

    middle: Tensor
    gain: Tensor
    """One over each column's range, or zero for a column with no fence."""

    def __call__(self, rows: Tensor) -> Tensor:
        """Return 0 at the end of a column's range and 1 at its fence. (rows, number columns)."""
        return ((rows[:, : len(self.middle)] - self.middle).abs() * self.gain - 0.5) / FENCE


def fit_fences(encoder: Encoder, rows: Tensor, groups: Integers) -> Fences:
    """Fence each column, except those with tails so heavy that ordinary rows would cross."""
    low, high = encoder.scaler(encoder.scaler.low), encoder.scaler(encoder.scaler.high)
    middle = ((low + high) / 2).to(rows)
    gain = torch.where(high > low, 2 / (high - low), 0.0).to(rows)
    cells = rows[:, : len(middle)].cpu().numpy()
    share = past_others_fences(cells, groups).mean()
    if share - 2 * math.sqrt(share * (1 - share) / len(rows)) > USELESS_ALARMS:
        return Fences(middle, torch.zeros_like(gain))
    extremes = torch.stack([rows.amin(0), rows.amax(0)])
    suspects = (Fences(middle, gain)(extremes) > 1).any(0).nonzero()[:, 0]
    crossed = Fences(middle[suspects], gain[suspects])(rows[:, suspects]) > 1
    marked = torch.zeros(len(rows), dtype=torch.bool)
    for i in crossed.sum(0).argsort(stable=True):
        both = marked | crossed[:, i]
        if both.sum() <= math.ceil(FENCE_ALARMS * len(rows)):
            marked = both
        else:
            gain[suspects[i]] = 0
    return Fences(middle, gain)


def past_others_fences(cells: Floats, groups: Integers) -> Flags:
    """Mark the rows that cross a fence which was set without their fold.

    Shapes: (rows, columns) as the scaler gives them, with NaN for an empty cell -> (rows,).
    """
    folds = pd.factorize(groups)[0] % N_FOLDS
    members = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    parts, is_past = [cells[rows] for rows in members], np.zeros(len(cells), dtype=np.bool_)
    lows, highs = (np.stack([end.reduce(part) for part in parts]) for end in (np.fmin, np.fmax))
    for fold, (rows, part) in enumerate(zip(members, parts, strict=True)):
        low = np.fmin.reduce(np.delete(lows, fold, 0), initial=np.nan)
        high = np.fmax.reduce(np.delete(highs, fold, 0), initial=np.nan)
        is_past[rows] = _passes(part, low, high)
    return is_past


def _passes(cells: Floats, low: Floats, high: Floats) -> Flags:
    """Mark rows as the scaler's limits and the fences would, for this range."""
    margin, zero, one = (high - low) / 2, np.zeros(1), np.ones(1)
    low, high = coarse_limit(low - margin, zero, one), coarse_limit(high + margin, zero, one)
    is_past = abs(cells - (low + high) / 2) > (0.5 + FENCE) * (high - low) / 2
    return np.asarray((is_past & (high > low)).any(1))
