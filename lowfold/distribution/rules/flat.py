"""Which columns lie in a small subspace. Generating in it keeps their many relations at once."""

import numpy as np
import torch

from lowfold.arrays import principal_axes
from lowfold.distribution.rules.survey import Survey
from lowfold.distribution.subspace import MOST_AUTO, is_flat

FEWEST_COLUMNS = 10
"""Fewer that move together are prices, dates or totals, and not a spectrum."""
OWN_SHARE = 0.3
"""A column that has more of its direction to itself, on the leading axes, is an ordinary one."""
ROWS = 400


def subspace_columns(survey: Survey) -> tuple[bool, set[str]]:
    """Return whether the number columns are flat, and those that make them so if they are many."""
    flags = set(survey.binary)
    names = [n for n in survey.numbers if survey.types[n] != "datetime" and n not in flags]
    if len(names) < 2:
        return False, set()
    rows = torch.from_numpy(survey.matrix(names, survey.sample[:ROWS]))
    rows = (rows - rows.nanmean(0)).nan_to_num()
    rows = (rows / rows.std(0).clamp_min(1e-300)).float()
    if not is_flat(rows):
        return False, set()
    axes, deviations = principal_axes(rows, MOST_AUTO // 2)
    leverages = axes[:, deviations > 0.5].square().sum(1).numpy()
    inside = {names[j] for j in np.flatnonzero(leverages < OWN_SHARE)}
    return True, inside if len(inside) >= FEWEST_COLUMNS else set()
