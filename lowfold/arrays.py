"""Array types, and the numerical routines that several estimators share."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

BATCH_ROWS = 2048
"""Rows passed through a model at once: enough to fill the cores, few enough to stay in cache."""


def in_batches(
    function: Callable[[Tensor], Tensor], rows: Tensor, size: int = BATCH_ROWS
) -> Tensor:
    """Apply a row-wise function without holding its intermediate values for all rows."""
    first = function(rows[:size])
    if len(rows) <= size:
        return first
    results = first.new_empty(len(rows), *first.shape[1:])
    results[:size] = first
    for start in range(size, len(rows), size):
        results[start : start + size] = function(rows[start : start + size])
    return results


def spread_rows(n_rows: int, most: int) -> Tensor:
    """Return up to `most` row numbers, drawn evenly whatever order the rows are in."""
    if n_rows <= most:
        return torch.arange(n_rows)
    return torch.from_numpy(np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False)))


def squared_distances(rows: Tensor, centres: Tensor) -> Tensor:
    """Shapes: (rows, columns), (centres, columns) -> (rows, centres)."""
    distances = torch.addmm(centres.square().sum(1), rows, centres.T, alpha=-2)
    return distances.add_(rows.square().sum(1, keepdim=True)).clamp_min_(0)


def norms(vectors: Tensor) -> Tensor:
    """Return Euclidean norms along the last axis, even where the squares over- or underflow."""
    if not vectors.shape[-1]:
        return vectors.sum(-1)
    largest = vectors.abs().amax(-1, keepdim=True)
    scaled = largest * (vectors / largest).norm(dim=-1, keepdim=True)
    return torch.where((largest > 0) & largest.isfinite(), scaled, largest)[..., 0]


def principal_axes(centred: Tensor, rank: int) -> tuple[Tensor, Tensor]:
    """Return the leading principal axes, and the standard deviation along each.

    Shapes: (rows, columns) -> (columns, at most rank), (at most rank,).
    """
    sketch = rank + 12
    reduced = centred
    if min(centred.shape) > sketch:
        generator = torch.Generator().manual_seed(0)
        probe = torch.randn(len(centred), sketch, generator=generator).to(centred)
        for _ in range(2):
            probe = torch.linalg.qr(centred @ torch.linalg.qr(centred.T @ probe).Q).Q
        reduced = probe.T @ centred
    _, singular, axes = torch.linalg.svd(reduced, full_matrices=False)
    deviations = singular[:rank] / len(centred) ** 0.5
    # Below this, an axis holds only the rounding error of single precision.
    kept = deviations > 3e-6 * deviations[:1]
    return axes[:rank][kept].T, deviations[kept]


def descend(
    error: Callable[[float], float], start: float, step: float, bounds: tuple[float, float]
) -> float:
    """Step from `start` while the error falls by a thousandth or more, and return where it ends."""
    best, least = start, error(start)
    for move in (step, -step):
        while bounds[0] <= best + move <= bounds[1]:
            tried = error(best + move)
            if not (tried < 0.999 * least or (least == torch.inf and move > 0)):
                break
            best, least = best + move, tried
        if best != start:
            break
    return best
