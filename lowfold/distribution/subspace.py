"""Chooses between the two forms, and starts the lift from the principal axes."""

from typing import Literal

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, principal_axes, spread_rows, storable_rank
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
AXIS_PRICE = 7.0
"""An axis must explain this share, over the number of groups, of what held-out rows have left.
Less keeps fainter correlations, and shows more plainly who was in the table."""
FLAT = 0.03
"""Axes that leave under this share of held-out rows' variance are all kept, as a spectrum's are:
its faint axes are its detail, and trees notice when noise stands in for them."""
N_FOLDS, CHECKED_GROUPS = 8, 200
SMOOTH = 0.5
"""Neighbouring columns' noise is independent if what they have left is less correlated."""


def find_space(
    rows: Tensor, structure: Structure, latent_dim: int | None, groups: Integers | None = None
) -> tuple[Space, bool]:
    """Return the space, and whether it is the subspace form's."""
    some, width = spread_rows(len(rows), STATISTICS_ROWS), rows.shape[1]
    rows, groups = rows[some], some.numpy() if groups is None else groups[some.numpy()]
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
    dim = (latent_dim or min(spanned, MOST_AUTO)) if is_subspace else len(deviations)
    noise, turns, dim = torch.zeros_like(mean), None, min(dim, storable_rank(centred))
    if structure != "full" and latent_dim is None:
        # Towards the last axis nothing is left, so that every one would seem to explain much.
        tried = min(dim, (width + 1) // 2, MOST_AUTO)
        if (shared := _shared_axes(centred, groups, tried)) < tried:
            dim, is_subspace = shared, True
    if is_subspace or dim < len(deviations):
        axes, deviations = axes[:, :dim], deviations[:dim]
        residuals = centred - centred @ axes @ axes.T
        if residuals.std(0).norm() > ROUNDING * deviations.norm():
            noise, turns = residuals.std(0), _turns(residuals)
    # Half whitened, faint axes are learnt too, without drowning the strong ones.
    scales = deviations.sqrt() * deviations.mean().sqrt()
    return Space(mean, axes, scales, deviations / scales, noise, turns), is_subspace


def is_flat(rows: Tensor) -> bool:
    """Say whether the rows lie in a subspace of at most half their columns."""
    if rows.shape[1] < 2 or not rows.std(0).any():
        return False
    rows = rows[spread_rows(len(rows), 1000)]
    centred = rows - rows.mean(0)
    spanned = _dimension(centred, principal_axes(centred, MOST_AUTO // 2)[1])
    return 2 * spanned <= rows.shape[1] and spanned < min(MOST_AUTO // 2, len(rows) // 2)


def _shared_axes(centred: Tensor, groups: Integers, most: int) -> int:
    """Count the leading axes that are worth what they give away, by cross-validation.

    Each axis bends towards the rows that it was found from, and takes up about 1/n more of what
    they have left than it would of a stranger's. Enough axes tell the two apart without fail.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    n_groups = int(groups.max()) + 1
    if most < 2 or n_groups < 2:
        return most
    taken, total = centred.new_zeros(most, dtype=torch.float64), 0.0
    for fold in range(min(N_FOLDS * CHECKED_GROUPS // n_groups + 1, N_FOLDS, n_groups)):
        is_held = torch.from_numpy(groups % N_FOLDS == fold).to(centred.device)
        mean = centred[~is_held].mean(0)
        axes, held = principal_axes(centred[~is_held] - mean, most)[0], centred[is_held] - mean
        taken[: axes.shape[1]] += (held @ axes).square().sum(0)
        total += float(held.square().sum())
    left = total - taken.cumsum(0)
    if left[-1] <= FLAT * total:
        return most
    prices = AXIS_PRICE / n_groups * torch.arange(most).to(left)
    return int((left.log() + prices).argmin()) + 1


def _turns(residuals: Tensor) -> Tensor | None:
    """Set neighbouring inputs as many right angles apart as what they have left is."""
    cosines = torch.cosine_similarity(residuals[:, :-1], residuals[:, 1:], dim=0, eps=1e-20)
    if not (cosines > SMOOTH).any():
        return None
    steps = torch.where(cosines > SMOOTH, cosines.clamp_max(1).arccos() / (torch.pi / 2), 2.0)
    return torch.nn.functional.pad(steps.cumsum(0), (1, 0))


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
