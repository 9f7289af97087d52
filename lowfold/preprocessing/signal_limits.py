"""Limits for the cells of a channel whose patterns may come anywhere along it.

A column's own limits would clip a pattern wherever training never had one. They are learnt from
the held-out rows too, so validation would not see that loss.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.preprocessing.numbers import Scaler, column_statistics
from lowfold.preprocessing.signals import nearest_known

USUAL = 0.05
"""What so many of the rows have is no accident: a short trace, or a spike."""
MOST_SLIPS = 0.4
"""Of the rows. Rarer spikes of one cell are still seen, at the limit, but lose their height."""
ONE_UNIT = 1.5
"""Where a channel has one unit, most neighbouring columns' scales are within this factor."""
WIDEST = 3
"""Peaks keep to their places if most lie in the few columns where the other rows vary most."""


def has_one_unit(scaler: Scaler, channel: Tensor) -> bool:
    scales = scaler.scale[channel][(scaler.high > scaler.low)[channel]]
    return bool(scales.log().diff().abs().median().exp() < ONE_UNIT)


def peaks_wander(deviations: Tensor) -> bool:
    """Say whether rows peak away from the columns where the others vary. Shapes: (rows, length)."""
    squares = deviations.nan_to_num().square_()
    by_others = squares.sum(0) - squares
    at_peaks = by_others.gather(1, squares.argmax(1, keepdim=True))
    ranks = (by_others >= at_peaks).sum(1)
    return int(ranks.median()) > WIDEST


def with_shared_limits(scaler: Scaler, channel: Tensor, cells: Tensor, gappy: Tensor) -> Scaler:
    """Let each column reach as far from its centre as any of the channel's does.

    Shapes: `cells` is (rows, length), and `gappy` marks the channel's columns that had empty cells.
    """
    centre, scale, low, high = (
        field[channel] for field in (scaler.centre, scaler.scale, scaler.low, scaler.high)
    )
    varies = high > low
    below, above = (low - centre).min(), (high - centre).max()
    if _are_patterns((cells < centre + below) | (cells > centre + above)):
        lowest, highest = _limits_of_peaks(cells - centre)
        below, above = below.minimum(lowest), above.maximum(highest)
    # Where only the longest trace reaches, the centres would spell it out.
    before, after = nearest_known(varies)
    centre = torch.where(gappy, centre[torch.where(before < 0, after, before)], centre)
    scale = torch.where(varies, scale, scale[varies].median())
    shared = {"centre": centre, "scale": scale, "low": centre + below, "high": centre + above}
    return replace(
        scaler,
        **{name: getattr(scaler, name).index_copy(0, channel, shared[name]) for name in shared},
    )


def _are_patterns(clipped: Tensor) -> bool:
    """A spike that may come anywhere is rare in each column, and so is clipped as a slip.

    A slip is one cell wide, and in few rows. Shapes: (rows, length).
    """
    any_width, wide = (
        float(marks.any(1).double().mean()) for marks in (clipped, clipped[:, 1:] & clipped[:, :-1])
    )
    return any_width >= MOST_SLIPS or wide >= USUAL


def _limits_of_peaks(deviations: Tensor) -> tuple[Tensor, Tensor]:
    """Clip only what stands out among the rows' own peaks."""
    peaks = [extreme.reduce(deviations.numpy(), axis=1) for extreme in (np.fmin, np.fmax)]
    limits = Scaler(*torch.from_numpy(column_statistics(np.column_stack(peaks)))).coarsened()
    return limits.low[0], limits.high[1]
