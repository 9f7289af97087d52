"""Basis functions of the features that depend on no seed and on no order of the rows."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, Integers, principal_axes
from lowfold.intervals import Averager

MOST_AXES = 48
"""Of each basis. More fit finer detail, at the cube of the cost."""
ROWS_AN_AXIS = 8
"""Fewer rows than this for each function of a kernel could not tell them apart."""
MOST_PAIRED = 100
"""The columns whose products are screened."""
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
    columns, weights = _screen(centred, responses, groups)
    if len(columns):
        cells = stats.zscore(centred[:, columns].double().numpy())
        bases += [
            _curves(cells, weights),
            *(_kernel(cells * weights, k) for k in (_smooth, _rough)),
        ]
    return [basis for basis in bases if basis.size]


def _screen(centred: Tensor, responses: Floats, groups: Integers) -> tuple[Integers, Floats]:
    """Return the columns that clearly move the responses, alone or in a pair, and their weights.

    A row's own response has a say here, so the bar is one that noise seldom clears.
    """
    rows, deviations = Averager(np.ones(len(groups)), groups, 0.95), responses - responses.mean()
    if not deviations.any():
        return np.empty(0, dtype=np.int64), np.empty(0)
    design_effect = len(groups) * rows.standard_error(deviations) ** 2 / deviations.var()
    spreads = centred.norm(dim=0) / len(centred) ** 0.5 + 1e-6
    alone = (torch.from_numpy(deviations).float() @ centred / spreads).abs()
    columns = alone.argsort(descending=True)[:MOST_PAIRED]
    bounded = (centred[:, columns] / spreads[columns]).tanh().double().numpy()
    terms = np.column_stack([bounded - bounded.mean(0), np.ones(len(bounded))])
    scaled = terms * deviations[:, None]
    squared_z = (scaled.T @ terms) ** 2 / (np.square(scaled).T @ np.square(terms) + 1e-9)
    bar = 2 + 2 * np.log(centred.shape[1] + len(columns) ** 2 / 2)
    excess = squared_z[:-1].max(1) / max(design_effect, 1) - bar
    kept = np.argsort(-excess)[: min((excess > 0).sum(), MOST_SCREENED)]
    shares = np.sqrt(excess[kept])
    return columns.numpy()[kept], np.sqrt(shares / shares.sum())


def _curves(cells: Floats, weights: Floats) -> Floats:
    """Return each column itself and cosines of its ranks, which a long tail cannot stretch."""
    ranks = (stats.rankdata(cells, axis=0) - 0.5) / len(cells)
    waves = [np.cos(np.pi * k * ranks) / k for k in range(1, CURVE_DEGREE + 1)]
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
