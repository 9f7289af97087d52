"""Basis functions of the features that depend on no seed and on no order of the rows."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, Integers, principal_axes
from lowfold.policy.nuisances.left_out import fit_left_out
from lowfold.policy.nuisances.screening import rank_cosines, screen

MOST_AXES = 48
"""Of each basis. More fit finer detail, at the cube of the cost."""
ROWS_AN_AXIS = 8
"""Fewer rows than this for each function of a kernel could not tell them apart."""
MOST_SCREENED = 16
CURVE_DEGREE = 12


def bases_of(rows: Tensor, responses: Floats, groups: Integers) -> list[Floats]:
    """Return a linear and a kernel basis, then curves and two kernels of the screened columns.

    Each is centred, has a total variance of one, and has its widest axes first.
    Shapes: (rows, inputs), (rows,), (rows,) -> (rows, axes) each.
    """
    centred = rows - rows.mean(0)
    linear = _leading(centred)
    bases = [linear, _kernel(linear, _smooth)]
    evidence = screen(centred, responses, groups)
    if evidence.any():
        # A strong column hides weaker ones, and those can confound just as much.
        blocks = [np.ones((len(rows), 1)), _curves(*_screened(centred, evidence))]
        left = fit_left_out(blocks, responses[:, None], groups).residuals[:, 0]
        evidence = np.maximum(evidence, screen(centred, left, groups))
        cells, weights = _screened(centred, evidence)
        bases += [
            _curves(cells, weights),
            *(_kernel(cells * weights, k) for k in (_smooth, _rough)),
        ]
    return [basis for basis in bases if basis.size]


def _screened(centred: Tensor, evidence: Floats) -> tuple[Floats, Floats]:
    """Return the columns with the most evidence, standardised, and their weights."""
    kept = np.argsort(-evidence)[: min(np.count_nonzero(evidence), MOST_SCREENED)]
    weights = np.sqrt(evidence[kept] / evidence[kept].sum())
    return stats.zscore(centred[:, kept].double().numpy()), weights


def _curves(cells: Floats, weights: Floats) -> Floats:
    """Return each column itself and cosines of its ranks, the faster ones damped."""
    waves = [wave / k for k, wave in enumerate(rank_cosines(cells, CURVE_DEGREE), start=1)]
    curves = np.hstack([curve * weights for curve in (cells, *waves)])
    return _leading(torch.from_numpy(curves - curves.mean(0)))


def _smooth(squared_distances: Floats) -> Floats:
    return np.exp(-squared_distances / 2)


def _rough(squared_distances: Floats) -> Floats:
    """Laplace's kernel, which can follow a step."""
    return np.exp(-np.sqrt(squared_distances) / 2)


def _kernel(points: Floats, kernel: Callable[[Floats], Floats]) -> Floats:
    """Factor a kernel by pivoted Cholesky. The points have a total variance of one."""
    factor = np.zeros((min(MOST_AXES, len(points) // ROWS_AN_AXIS), len(points)))
    squares, left = np.square(points).sum(1), np.ones(len(points))
    # Left to itself, pivoting would spend the first functions on outliers.
    density = _smooth(squares)
    for step in range(len(factor)):
        pivot = (left * density).argmax()
        if left[pivot] < 1e-6:
            break
        column = kernel((squares + squares[pivot] - 2 * points @ points[pivot]).clip(min=0))
        factor[step] = (column - factor[:step, pivot] @ factor[:step]) / left[pivot] ** 0.5
        left -= np.square(factor[step])
    return _leading(torch.from_numpy(factor.T - factor.mean(1)))


def _leading(centred: Tensor) -> Floats:
    # Transposed, so that the sketch is of the columns and the rows' order does not matter.
    axes, deviations = principal_axes(centred.T, MOST_AXES)
    scaled: Tensor = axes * deviations / deviations.norm() * len(centred) ** 0.5
    return scaled.double().numpy()
