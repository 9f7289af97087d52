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
WANDERING = 0.25
"""Of the places that the rows' peaks could take. Among columns in different units they take few."""


def peaks_wander(deviations: Tensor) -> bool:
    """Say whether a row's furthest cell may be anywhere. Shapes: (rows, length)."""
    sizes, places = deviations.abs().nan_to_num().max(1)
    places = places[sizes > 0]
    return len(places.unique()) >= WANDERING * min(len(places), deviations.shape[1])


def with_shared_limits(scaler: Scaler, channel: Tensor, cells: Tensor, gappy: Tensor) -> Scaler:
    """Let each column reach as far from its centre as any of the channel's does.

    Shapes: `cells` is (rows, length), and `gappy` marks the channel's columns that had empty cells.
    """
    centre, scale, low, high = (
        field[channel] for field in (scaler.centre, scaler.scale, scaler.low, scaler.high)
    )
    if not (varies := high > low).any():
        return scaler
    below, above = (low - centre).min(), (high - centre).max()
    is_clipped = ((cells < low) | (cells > high)).any(1)
    if is_clipped.double().mean() >= USUAL:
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


def _limits_of_peaks(deviations: Tensor) -> tuple[Tensor, Tensor]:
    """A spike that may come anywhere is rare in each column, and would be clipped as a slip.

    Where many rows have one, a slip is what stands out among the rows' own peaks.
    """
    peaks = [extreme.reduce(deviations.numpy(), axis=1) for extreme in (np.fmin, np.fmax)]
    limits = Scaler(*torch.from_numpy(column_statistics(np.column_stack(peaks)))).coarsened()
    return limits.low[0], limits.high[1]
