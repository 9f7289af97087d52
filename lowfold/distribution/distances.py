"""Distances between two samples of points."""

import numpy as np
import ot
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from lowfold.arrays import Integers, squared_distances

MOST_PIVOTS = 10**7


def matching(starts: Tensor, ends: Tensor) -> Integers:
    """Return the end that exact optimal transport gives each start, under squared distance."""
    costs = _costs(starts, ends).numpy()
    # Taking out each end's least cost changes no match, and halves the search.
    return np.asarray(linear_sum_assignment(costs - costs.min(0))[1])


def wasserstein(first: Tensor, second: Tensor) -> float:
    """Return the exact Wasserstein-1 distance."""
    return float(ot.emd2([], [], _costs(first, second).sqrt().numpy(), numItermax=MOST_PIVOTS))


def mean_discrepancy(first: Tensor, second: Tensor) -> float:
    """Return the largest gap in means over the unit ball of a Gaussian kernel's smooth functions.

    The kernel's width is set by `second` alone, so that samples compared with it share a scale.
    """
    within = _costs(second, second)
    width = float(within.mean()) / 2 + 1e-30
    means = [
        torch.exp(-costs / width).mean()
        for costs in (_costs(first, first), within, _costs(first, second))
    ]
    return float((means[0] + means[1] - 2 * means[2]).clamp_min(0).sqrt())


def _costs(first: Tensor, second: Tensor) -> Tensor:
    centre = second.mean(0)
    return squared_distances((first - centre).double(), (second - centre).double()).cpu()
