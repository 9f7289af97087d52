"""Matches each variable's own distribution to the table's, inside the chain of draws.

Small errors add up along a row. Mended afterwards, a cell would no longer be the one that the later
cells were drawn from.
"""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.distribution.autoregressive.conditional import (
    CONTINUOUS,
    Conditional,
    ContinuousPart,
    picked,
)
from lowfold.distribution.autoregressive.rounding import finest_grid, heaped_grids
from lowfold.distribution.autoregressive.targets import Target

ROUNDS = 4
IMPOSSIBLE = -1e4
"""A logit whose exponential is zero."""
FEWEST_DRAWS = 100
"""With fewer in the continuous state, the latent draws of all rows stand in."""


def matched(
    target: Target, conditional: Conditional, logits: Tensor, latent: Floats, draws: Floats
) -> tuple[Conditional, Tensor]:
    """Return the conditional and its logits, once its draws have the real cells' frequencies."""
    wanted = torch.from_numpy(target.shares).to(logits)
    offsets = torch.where(wanted > 0, 0.0, IMPOSSIBLE)
    for _ in range(ROUNDS):
        given = (logits + offsets[:, None]).softmax(0).mean(1)
        offsets += ((wanted + 1e-12) / (given + 1e-12)).log()
    logits, network = logits + offsets[:, None], conditional.network
    last = network.biases[-1].clone()
    last[0, 0, : len(offsets)] += offsets
    network, part = replace(network, biases=(*network.biases[:-1], last)), conditional.continuous
    if part:
        drawn = picked(logits, draws[0]) == CONTINUOUS
        part = _matched_part(target, part, latent[drawn] if drawn.sum() >= FEWEST_DRAWS else latent)
    return replace(conditional, network=network, continuous=part), logits


def _matched_part(target: Target, part: ContinuousPart, latent: Floats) -> ContinuousPart:
    assert target.margin
    knots, steps = target.margin.knots(latent), target.variable.steps
    if target.margin.snaps:
        return replace(part, knots=torch.from_numpy(knots), snaps=True)
    real, cells = target.variable.cells[target.continuous], np.interp(latent, *knots)
    if grid := finest_grid(real, steps):
        least, most = grid.nearest(knots[1, [0, -1]])
        knots[1], cells = np.r_[least, knots[1, 1:-1].clip(least, most), most], grid.nearest(cells)
    heaps = heaped_grids(real, cells, grid, steps)
    return replace(part, knots=torch.from_numpy(knots), grid=grid, heaps=heaps)
