"""Finds the sets of columns among which a sparse linear relation may hold.

A relation is a null vector of the centred table, up to each column's rounding. A table too wide,
or too full of gaps, to be factored whole is searched in runs of neighbouring columns, and among
the columns that matching pursuit picks for each.
"""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import linalg

from lowfold.arrays import Floats, Integers, principal_axes

Singles = NDArray[np.float32]

SPARE_ROWS = 16
"""Rows beyond the columns that are factored together."""
NARROW, WIDEST = 256, 2400
"""Columns that are factored in full precision, and that are screened through their Gram matrix."""
UNEXPLAINED = 0.15
"""The share of a column's variance that its rounding may be."""
STANDARD_ERRORS = 4.5
PURSUED, PURSUIT_STEPS, PURSUIT_ROWS = 128, 14, 512
"""The most promising columns, how many others are picked for each, and in how many rows."""
MOST_FACTORS, FACTOR_COLUMNS = 16, 10
"""A factor carries so many columns' worth of variance, or of what noise alone would give."""
SCREEN_PRODUCTS, FEWEST_SCREEN_ROWS, MOST_SCREENED = 2e9, 96, 24_000
"""Comparing every pair of columns takes fewer rows the more pairs there are."""


def windows(sample: Floats) -> list[Integers]:
    """Return sets of columns that are narrow enough to factor. `sample` has NaN for empty cells."""
    n_rows, n_columns = sample.shape
    everything = np.arange(n_columns)
    if n_columns <= WIDEST and _has_enough_rows(sample):
        return [everything if n_columns <= NARROW else _suspects(sample, everything)]
    width = max(min(n_rows - SPARE_ROWS, 2 * n_rows // 3, NARROW // 2), 2)
    runs = [everything[at : at + width] for at in range(0, n_columns - 1, width // 2)]
    pursued = _pursued(sample[:PURSUIT_ROWS, :MOST_SCREENED])
    sets = {tuple(_suspects(sample[: 4 * NARROW], some).tolist()) for some in (*runs, *pursued)}
    # Relations that share columns are best found at once, where none can repeat the others.
    union = np.array(sorted(set().union(*sets)), np.int64)
    if len(union) <= NARROW and _has_enough_rows(sample[:, union]):
        return [union]
    return [np.array(some, np.int64) for some in sorted(sets, key=lambda some: (len(some), some))]


def _has_enough_rows(sample: Floats) -> bool:
    return bool((~np.isnan(sample).any(1)).sum() >= sample.shape[1] + SPARE_ROWS)


def _standardised(rows: Floats) -> tuple[Floats, Floats]:
    """Return columns of length one, or of zeros, and their deviations."""
    centred = rows - rows.mean(0)
    deviations = np.sqrt(np.mean(centred**2, 0))
    deviations[(deviations == 0) | (np.ptp(rows, axis=0) == 0)] = np.inf
    return centred / (deviations * len(rows) ** 0.5), deviations


def _suspects(sample: Floats, columns: Integers) -> Integers:
    """Return the columns that the others nearly give, of as many as have enough whole rows."""
    rows = sample[:, columns]
    if (empty := np.isnan(rows)).any():
        whole = ~np.logical_or.accumulate(empty, axis=1)
        n_kept = max((whole.sum(0) > np.arange(len(columns)) + SPARE_ROWS).sum(), 1)
        rows, columns = rows[whole[:, n_kept - 1], :n_kept], columns[:n_kept]
    if len(columns) < 2:
        return columns[:0]
    units = _standardised(rows)[0]
    gram = units.T @ units
    np.fill_diagonal(gram, 1 + 1e-9)
    inverse = linalg.lapack.dtrtri(linalg.cholesky(gram, check_finite=False))[0]
    unexplained = len(rows) / (len(rows) - len(columns)) / np.square(inverse).sum(1)
    nearest = np.argsort(unexplained)[:NARROW]
    return np.sort(columns[nearest[unexplained[nearest] < UNEXPLAINED / 2]])


def _pursued(sample: Floats) -> Iterator[Integers]:
    """Yield promising columns, each with those that orthogonal matching pursuit picks for it."""
    empty = np.isnan(sample)
    means = np.where(empty, 0, sample).sum(0) / np.maximum((~empty).sum(0), 1)
    sample = np.where(empty, means, sample)
    n_columns = sample.shape[1]
    targets = np.arange(n_columns)
    if n_columns > PURSUED:
        n_rows = int(max(SCREEN_PRODUCTS / n_columns**2, FEWEST_SCREEN_ROWS))
        units = _own_parts(sample[:n_rows])
        n_steps = 2 if n_rows > FEWEST_SCREEN_ROWS else 1
        blocks = np.array_split(targets, n_columns // PURSUED)
        left = np.concatenate([_pursue(units, block, n_steps)[1] for block in blocks])
        targets = np.argsort(np.where(units.any(1), left, np.inf))[:PURSUED]
    units = _own_parts(sample)
    n_steps = min(PURSUIT_STEPS, len(sample) // 5, n_columns - 1)
    for picked in _pursue(units, targets, n_steps)[0]:
        yield np.array(list(dict.fromkeys(picked.tolist())))


def _own_parts(rows: Floats) -> Singles:
    """Take out the factors that many columns share, which changes no linear relation.

    Shapes: (rows, columns) -> (columns, rows), each of length one.
    """
    units = torch.from_numpy(_standardised(rows)[0].T.astype(np.float32, order="C"))
    axes, deviations = principal_axes(units, min(MOST_FACTORS, len(rows) // 4))
    shared = axes[
        :, deviations.square() * len(units) > FACTOR_COLUMNS * (1 + len(units) / len(rows))
    ]
    return torch.nn.functional.normalize(units - units @ shared @ shared.T, eps=1e-4).numpy()


def _pursue(units: Singles, targets: Integers, n_steps: int) -> tuple[Integers, Floats]:
    """Shapes: (columns, rows), (targets,) -> (targets, 1 + steps), and each one's variance left."""
    residuals, picked = units[targets], [targets]
    axes: list[Singles] = []
    for _ in range(n_steps):
        scores = residuals @ units.T
        np.abs(scores, out=scores)
        scores[np.arange(len(targets)), np.array(picked)] = -1
        picked.append(scores.argmax(1))
        axis = units[picked[-1]]
        for earlier in axes:
            axis = axis - earlier * (axis * earlier).sum(1, keepdims=True)
        axes.append(axis / np.maximum(np.linalg.norm(axis, axis=1, keepdims=True), 1e-6))
        residuals = residuals - axes[-1] * (residuals * axes[-1]).sum(1, keepdims=True)
    return np.array(picked).T, np.square(residuals).sum(1)


def supports(rows: Floats, noise: Floats) -> Iterator[list[int]]:
    """Yield each column that earlier ones give to within the `noise`, after the ones that it needs.

    Shapes: (rows, columns), and each column's deviation from rounding, (columns,).
    """
    rows = rows[~np.isnan(rows).any(1)][: 2 * rows.shape[1] + NARROW * 4]
    n_rows, n_columns = rows.shape
    if n_columns < 2 or n_rows <= n_columns + 2:
        return
    units, deviations = _standardised(rows)
    ridge = np.where(units.any(0), noise / deviations + 1e-14, 1.0)
    # With the noise as a ridge, a column that depends on others leaves the later ones unharmed.
    factor = np.linalg.qr(np.vstack([units, np.diag(ridge)]), mode="r")
    inverse = linalg.solve_triangular(factor, np.eye(n_columns))
    from_noise = np.square(ridge[:, None] * inverse).sum(0)
    misfit = (1 - from_noise) * n_rows / (n_rows - np.arange(n_columns))
    depends = (misfit <= 3 * from_noise) & (np.diag(factor) ** 2 < UNEXPLAINED)
    basis = np.flatnonzero(~depends & units.any(0))
    if not depends.any() or not len(basis):
        return
    weights, errors = regress(units[:, basis], units[:, depends])
    for j, needed in zip(np.flatnonzero(depends), (np.abs(weights) > errors).T, strict=True):
        if needed.any():
            yield [*basis[needed].tolist(), int(j)]


def regress(inputs: Floats, targets: Floats) -> tuple[Floats, Floats]:
    """Return least squares weights, and how far chance may move each.

    Shapes: (rows, inputs), (rows, targets), both centred -> (inputs, targets) twice.
    """
    lengths = np.linalg.norm(inputs, axis=0)[:, None] + 1e-300
    solver = np.linalg.pinv(inputs / lengths.T, rcond=1e-14) / lengths
    weights = solver @ targets
    spare = max(len(inputs) - inputs.shape[1] - 1, 1)
    deviations = np.linalg.norm(targets - inputs @ weights, axis=0) / spare**0.5
    deviations = np.maximum(deviations, 1e-13 * np.linalg.norm(targets, axis=0))
    return weights, STANDARD_ERRORS * np.outer(np.linalg.norm(solver, axis=1), deviations)
