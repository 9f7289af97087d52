"""Runs of ordered columns, such as a sensor's traces, and the filling of their empty cells."""

import math

import torch
from torch import Tensor

from lowfold.preprocessing.numbers import Scaler
from lowfold.storage import stored


@stored("signal")
class Signal:
    """Channels of one length. An empty cell that it does not fill is left to the imputer."""

    columns: Tensor
    """(channels, length): positions among the number columns."""
    interpolated: bool = False
    """Whether a gap is bridged by a straight line."""
    padded: bool = False
    """Whether empty ends mean a shorter trace. They hold its first and last values."""

    def fill(self, scaled: Tensor, scaler: Scaler) -> None:
        """Replace NaNs in place. Shapes: (rows, number columns)."""
        if not (self.interpolated or self.padded) or not math.isnan(scaled.sum()):
            return
        centre, scale = scaler.centre[self.columns], scaler.scale[self.columns]
        given = scaled[:, self.columns]
        cells, length = given * scale + centre, self.columns.shape[1]
        before, after = nearest_known(~cells.isnan())
        left = cells.gather(2, before.clamp_min(0))
        right = cells.gather(2, after.clamp_max(length - 1))
        filled = torch.full_like(cells, math.nan)
        if self.interpolated:
            filled = left + (right - left) * (torch.arange(length) - before) / (after - before)
        if self.padded:
            filled = torch.where(before < 0, right, torch.where(after == length, left, filled))
        scaled[:, self.columns] = torch.where(given.isnan(), (filled - centre) / scale, given)


def nearest_known(known: Tensor) -> tuple[Tensor, Tensor]:
    """Return the last known position up to each, or -1, and the first from it, or the length."""
    length = known.shape[-1]
    positions = torch.arange(length)
    before = torch.where(known, positions, -1).cummax(-1).values
    return before, torch.where(known, positions, length).flip(-1).cummin(-1).values.flip(-1)
