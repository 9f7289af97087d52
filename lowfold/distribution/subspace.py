"""Chooses between the two forms, and starts the lift from the principal axes."""

from typing import Literal

import torch
from torch import Tensor

from lowfold.arrays import principal_axes, spread_rows, storable_rank
from lowfold.distribution.generator import Space
from lowfold.errors import InvalidInput

Structure = Literal["auto", "subspace", "full"]

LEFT_OUT = 1e-4
"""The share of the variance that a subspace may miss. A spectrum's detail is about this faint."""
GAP = 8.0
"""A fall by this factor in variance, onto a flat floor of any size, ends the subspace."""
MOST_AUTO = 128
WIDEST_AUTO_FULL = 400
WIDEST_FULL = 2048
STATISTICS_ROWS = 8192
ROUNDING = 1e-5
"""What a subspace leaves out is only rounding error under this share of the rows' length."""


def find_space(rows: Tensor, structure: Structure, latent_dim: int | None) -> tuple[Space, bool]:
    """Return the space, and whether it is the subspace form's."""
    rows, width = rows[spread_rows(len(rows), STATISTICS_ROWS)], rows.shape[1]
    if structure == "full" and width > WIDEST_FULL:
        raise InvalidInput(
            "too_wide_for_full",
            f'The columns make {width:,} inputs, and the `structure` "full" takes '
            f'{WIDEST_FULL:,}. Use "subspace".',
        )
    mean = rows.mean(0)
    centred = rows - mean
    may_be_full = structure == "full" or width <= WIDEST_AUTO_FULL
    rank = max(width if may_be_full else MOST_AUTO, latent_dim or 0)
    axes, deviations = principal_axes(centred, rank)
    spanned = _dimension(centred, deviations)
    is_subspace = structure == "subspace" or (
        structure == "auto" and (latent_dim is not None or not may_be_full or 2 * spanned <= width)
    )
    noise, most = torch.zeros_like(mean), storable_rank(centred)
    if is_subspace or most < len(deviations):
        dim = min((latent_dim or min(spanned, MOST_AUTO)) if is_subspace else most, most)
        axes, deviations = axes[:, :dim], deviations[:dim]
        noise = (centred - centred @ axes @ axes.T).std(0)
        noise *= noise.norm() > ROUNDING * deviations.norm()
    # Half whitened, faint axes are learnt too, without drowning the strong ones.
    scales = deviations.sqrt() * deviations.mean().sqrt()
    return Space(mean, axes, scales, deviations / scales, noise), is_subspace


def is_flat(rows: Tensor) -> bool:
    """Say whether the rows lie in a subspace of at most half their columns."""
    if rows.shape[1] < 2 or not rows.std(0).any():
        return False
    rows = rows[spread_rows(len(rows), 1000)]
    centred = rows - rows.mean(0)
    spanned = _dimension(centred, principal_axes(centred, MOST_AUTO // 2)[1])
    return 2 * spanned <= rows.shape[1] and spanned < min(MOST_AUTO // 2, len(rows) // 2)


def _dimension(centred: Tensor, deviations: Tensor) -> int:
    (n_rows, width), variances = centred.shape, deviations.square()
    total = float(centred.square().mean(0).sum())
    left = (total - variances.cumsum(0)).clamp_min(0)
    others = (width - 1 - torch.arange(len(variances), device=left.device)).clamp_min(1)
    following = torch.nn.functional.pad(variances[1:], (0, 1))
    # Pure noise spreads its variances up to Marchenko and Pastur's edge.
    flat = following <= 3 * left / others * (1 + (width / n_rows) ** 0.5) ** 2
    ends = (left <= LEFT_OUT * total) | ((variances >= GAP * following) & flat & (others >= 8))
    ends[-1] = True
    return int(ends.nonzero()[0]) + 1
