"""The few coordinates in which generator and critic meet, however many columns there are."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import principal_axes, spread_rows
from lowfold.distribution.generator import Space, normal
from lowfold.distribution.subspace import ROUNDING, STATISTICS_ROWS

SPARE_AXES = 8
"""Axes beyond the lift's own that it may turn towards. The rest hold too little of the rows."""


@dataclass(frozen=True)
class CriticSpace:
    """The lift's axes, and then the principal axes of what it leaves out.

    Divided by their scales, and up to a constant, they are the critic's V. The thesis's V has only
    as many columns as U, and learns. One that turned fast enough to see what U leaves out kept
    losing sight of the rest, so here it spans both and the critic's first layer chooses.
    """

    space: Space
    axes: Tensor
    """(inputs, coordinates), with orthonormal columns."""
    scales: Tensor
    """(coordinates,): the length that the critic sees as one on each axis."""
    noise: Tensor | None
    """(coordinates, coordinates): turns normal draws into the generator's noise on these axes."""

    def real(self, rows: Tensor) -> Tensor:
        return (rows - self.space.mean) @ self.axes / self.scales

    def generated(self, points: Tensor, lift: Tensor, random: np.random.Generator) -> Tensor:
        """Shapes: (rows, latent), (coordinates, latent) -> (rows, coordinates)."""
        lifted = points * self.space.scales @ lift.T
        if self.noise is not None:
            lifted = lifted + normal(random, *lifted.shape).to(lifted) @ self.noise
        return lifted / self.scales


def find_critic_space(space: Space, rows: Tensor) -> CriticSpace:
    centred = rows[spread_rows(len(rows), STATISTICS_ROWS)] - space.mean
    axes, left_out = space.lift, centred - centred @ space.lift @ space.lift.T
    if left_out.norm() > ROUNDING * centred.norm():
        spare, deviations = principal_axes(left_out, min(SPARE_AXES, len(axes) - axes.shape[1]))
        spare = spare[:, deviations > ROUNDING * centred.norm() / len(centred) ** 0.5]
        spare = torch.linalg.qr(spare - axes @ (axes.T @ spare)).Q
        axes = torch.cat([axes, spare], dim=1)
    scales = torch.cat([space.scales, space.scales[-1:].expand(axes.shape[1] - len(space.scales))])
    noise = torch.linalg.qr(space.noise[:, None] * axes).R if space.noise.any() else None
    return CriticSpace(space, axes, scales, noise)
