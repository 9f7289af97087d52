"""Kernel ridge on many centres in single precision, in which its normal equations would fail.

As in Rudi, Carratino and Rosasco's FALKON, conjugate gradients solve them, preconditioned by the
centres' own kernel matrix.
"""

import torch
from torch import Tensor

from lowfold.learners.ridge import solve_factored

N_STEPS = 20
"""Further steps fit the rows more closely, and fresh rows no better."""
LEAST_SHIFT = 2e-6
"""For each centre: what keeps the preconditioner clear of rounding."""


def solve_ridge(
    to_centres: Tensor, among_centres: Tensor, responses: Tensor, weights: Tensor, penalty: float
) -> Tensor:
    """Return each centre's coefficients. `among_centres` is overwritten.

    Shapes: (rows, centres), (centres, centres), (rows, outputs), (rows,) -> (centres, outputs).
    """
    shift = max(penalty, LEAST_SHIFT * len(among_centres))
    among_centres.diagonal().add_(shift)
    factor = torch.linalg.cholesky(among_centres.mT)

    def solved(vectors: Tensor) -> Tensor:
        return solve_factored(factor, vectors.T).T

    def dot(left: Tensor, right: Tensor) -> Tensor:
        return (left * right).sum(1, keepdim=True)

    # With the outputs first, the products with `to_centres` are four times as fast.
    misfit = responses.T.contiguous()
    coefficients = direction = misfit.new_zeros(len(misfit), len(factor))
    # The penalty's gradient at the coefficients, and its change along the direction.
    shrinkage = shrinking = coefficients
    last_size = misfit.new_ones(len(misfit), 1)
    for _ in range(N_STEPS):
        downhill = (weights * misfit) @ to_centres - shrinkage
        twice = solved(once := solved(downhill))
        size = dot(once, once).clamp_min(1e-30)
        direction = twice + size / last_size * direction
        shrinking = penalty * (once - shift * twice) + size / last_size * shrinking
        moved, last_size = direction.contiguous() @ to_centres.T, size
        # An exact line search on the rows' own misfit: rounding can slow it, but not turn it.
        curvature = dot(weights * moved, moved) + dot(direction, shrinking).abs()
        step = dot(direction, downhill) / curvature.clamp_min(1e-30)
        coefficients, misfit = coefficients + step * direction, misfit - step * moved
        shrinkage = shrinkage + step * shrinking
    return coefficients.T.contiguous()
