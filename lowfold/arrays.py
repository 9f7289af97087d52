"""Array types, and the numerical routines that several estimators share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

BATCH_ROWS = 2048
"""Rows passed through a model at once: enough to fill the cores, few enough to stay in cache."""
CACHED_CELLS = 2**17
COMMON_COPIES = 20
"""Rows that are repeated so often are the levels of a design, and nobody's own."""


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


class _Recomputed(torch.autograd.Function):
    """`torch.utils.checkpoint` would do, but its first call takes seconds to import a compiler."""

    @staticmethod
    def forward(
        context: Any, function: Callable[[Tensor], Tensor], rows: Tensor, size: int
    ) -> Tensor:
        context.save_for_backward(rows)
        context.function, context.size = function, size
        return in_batches(function, rows, size)

    @staticmethod
    @torch.enable_grad()
    def backward(context: Any, *gradients: Tensor) -> tuple[None, Tensor, None]:
        (rows,), size, carried = context.saved_tensors, context.size, []
        for some, later in zip(rows.split(size), gradients[0].split(size), strict=True):
            given = some.detach().requires_grad_()
            carried += torch.autograd.grad(context.function(given), given, later)
        return None, torch.cat(carried), None


in_recomputed_batches: Callable[[Callable[[Tensor], Tensor], Tensor, int], Tensor] = (
    _Recomputed.apply
)
"""As `in_batches`, but each batch runs again for its rows' gradients, so no unit is kept."""


def spread_rows(n_rows: int, most: int) -> Tensor:
    """Return up to `most` row numbers, drawn evenly whatever order the rows are in."""
    if n_rows <= most:
        return torch.arange(n_rows)
    return torch.from_numpy(np.sort(np.random.default_rng(0).choice(n_rows, most, replace=False)))


def unique_rows(rows: Tensor) -> Tensor:
    """Return the position of the first of each set of equal rows."""
    return count_copies(rows).nonzero()[:, 0]


def row_keys(rows: Tensor) -> Tensor:
    """Return a number for each row, which only equal rows share."""
    width = rows.shape[1]
    probe = torch.from_numpy(np.random.default_rng(0).random(width)).to(rows.device)
    # Unlike a product of matrices, this rounds every row alike.
    return in_batches(lambda batch: (batch * probe).sum(1), rows, CACHED_CELLS // (width + 1) + 2)


def count_copies(rows: Tensor) -> Tensor:
    """Return the size of each set of equal rows at its first row, and zero at the others."""
    _, firsts, sizes = np.unique(
        row_keys(rows).cpu().numpy(), return_index=True, return_counts=True
    )
    counts = np.zeros(len(rows), dtype=np.int64)
    counts[firsts] = sizes
    return torch.from_numpy(counts).to(rows.device)


def storable_rank(rows: Tensor) -> int:
    """Return how many principal axes of these rows a model may keep.

    All the axes of fewer rows than columns span just those rows. A part of one would then give
    the rest of it, and whole numbers could be found with no help at all.
    """
    width = rows.shape[1]
    n_unique = len(unique_rows(rows))
    is_safe = n_unique > width or len(rows) > COMMON_COPIES * n_unique
    return width if is_safe else max(n_unique // 2, 1)


def pooled(ordered: Floats) -> Floats:
    """Return sorted cells redrawn through the means of runs of three, so that none is a row's own.

    Where columns rise together, as in spectra, each one's greatest or middle cell is of one row.
    """
    starts = np.arange(0, max(len(ordered) - 2, 1), 3)
    sizes = np.diff(starts, append=len(ordered))
    # Summed as rises from a run's first cell, equal cells stay exactly as they are.
    rises = np.add.reduceat(ordered - np.repeat(ordered[starts], sizes), starts)
    places = starts + (sizes - 1) / 2
    places[0], places[-1] = 0, len(ordered) - 1
    return np.interp(np.arange(len(ordered)), places, ordered[starts] + rises / sizes)


def coarse_limit(limit: Floats, centre: Floats, scale: Floats) -> Floats:
    """Round a limit's distance from the centre to a power of √2 scales.

    Exact limits would give back each column's extremes, and so a row that holds them all.
    """
    reach = (limit - centre) / scale
    halves = np.round(2 * np.log2(np.where(reach == 0, 1.0, np.abs(reach))))
    return np.asarray(centre + np.sign(reach) * scale * np.exp2(halves / 2))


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
    if reduced.shape[1] > len(reduced):  # LAPACK takes half the time on a tall matrix.
        axes, singular, _ = torch.linalg.svd(reduced.T, full_matrices=False)
        axes = axes.T
    else:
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
