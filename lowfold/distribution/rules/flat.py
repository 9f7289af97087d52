"""Which columns lie in a small subspace. Generating in it keeps their many relations at once."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from lowfold.arrays import Flags, principal_axes
from lowfold.distribution.rules.survey import Survey
from lowfold.distribution.subspace import MOST_AUTO, is_flat

FEWEST_COLUMNS = 10
"""Fewer that move together are prices, dates or totals, and not a spectrum."""
OWN_SHARE = 0.3
"""A column that has more of its direction to itself, on the leading axes, is an ordinary one."""
NEIGHBOURLY, SIGNAL = 0.7, 48
"""So many columns in a row, each correlated this much with the next, are a signal or an image."""
ROWS = 400


def subspace_columns(survey: Survey) -> tuple[bool, set[str]]:
    """Return whether the number columns are flat, and the many that make them so or a signal."""
    flags = set(survey.binary)
    names = [n for n in survey.numbers if survey.types[n] != "datetime" and n not in flags]
    if len(names) < 2:
        return False, set()
    rows = torch.from_numpy(survey.matrix(names, survey.sample[:ROWS]))
    rows = (rows - rows.nanmean(0)).nan_to_num()
    rows = (rows / rows.std(0).clamp_min(1e-300)).float()
    inside, flat = _in_a_signal(rows), is_flat(rows)
    if flat:
        is_shared = _on_shared_axes(rows)
        inside |= is_shared & (is_shared.sum() >= FEWEST_COLUMNS)
    return flat, {names[j] for j in np.flatnonzero(inside)}


def _on_shared_axes(rows: Tensor) -> Flags:
    """Flag the columns that lie mostly on the leading axes, and are but a small part of them."""
    axes, deviations = principal_axes(rows, MOST_AUTO // 2)
    variances, n_columns = deviations.square(), rows.shape[1]
    noise = max(1 - float(variances.sum()) / n_columns, 0.0)
    leading = variances > max(0.25, 2 * noise * (1 + (n_columns / len(rows)) ** 0.5) ** 2)
    squares = axes[:, leading].square()
    leverages = squares.sum(1)
    is_small = leverages < min(OWN_SHARE, 8 * float(leverages.median()))
    return np.asarray(is_small & (squares @ variances[leading] > OWN_SHARE))


def _in_a_signal(rows: Tensor) -> Flags:
    """Flag the long runs of columns that follow their neighbours, as a noisy spectrum's do."""
    follows = np.pad((rows[:, 1:] * rows[:, :-1]).mean(0).numpy() > NEIGHBOURLY, 1)
    follows = follows[1:] | follows[:-1]
    runs = ndimage.uniform_filter1d(follows.astype(np.float64), SIGNAL, mode="constant")
    return np.asarray(follows & (ndimage.maximum_filter1d(runs, 2 * SIGNAL) > 0.9))
