"""The reach τ: the largest distance from the manifold within which a point has one nearest foot.

It is the least of ‖q − p‖² / (2 dist(q − p, T_p)) over pairs of points. Close pairs turn the
smallest error in a point or a tangent plane into a tiny reach, so points and planes come from
local quadratic fits, and only pairs further apart than a stated scale are used.
"""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import principal_axes, squared_distances
from lowfold.geometry.neighbours import Neighbours

N_ANCHORS = 500
MOST_AXES = 64
HIGHEST_DIM = 10
"""Beyond this a quadratic has more terms than a neighbourhood has rows."""
ROWS_A_TERM = (4, 16, 40)
"""Patch sizes to try in turn: small ones follow tight bends, and large ones average out noise."""
LARGEST_PATCH = 400
SIGNAL = 8.0
"""At the scale, the manifold must leave its tangent plane by this many times the fits' error."""
WIDEST_SCALE = 1.3
"""In reaches. Pairs 2τ apart cannot show a reach below τ, so the answer would be the scale's."""
STRAY_SHARE = 0.02
"""The anchors with the least reach that are passed over, so that no stray row decides it."""


@dataclass(frozen=True)
class Reach:
    """How tightly the manifold bends, or how near it comes to itself."""

    estimate: float
    """The radius of its tightest bend, or half its narrowest gap, whichever is less."""
    scale: float
    """Only rows at least this far apart were compared, so finer folds are not seen."""


@dataclass(frozen=True)
class _Fits:
    feet: Tensor
    """(anchors, ambient): each anchor, moved onto its fitted surface."""
    planes: Tensor
    """(anchors, ambient, dim), orthonormal."""
    radius: float
    error: float
    """The typical error of a foot."""


def measure_reach(neighbours: Neighbours, dim: int, length: float) -> Reach | str:
    """Return the reach in units of which a distance of one has `length`, or why there is none."""
    points = neighbours.points
    axes = principal_axes(points[:2000], MOST_AXES)[0]
    if axes.shape[1] <= dim:
        return "The rows fill a flat space, whose reach is infinite."
    n_terms = (dim + 1) * (dim + 2) // 2
    sizes = {min(per * n_terms, LARGEST_PATCH, neighbours.indices.shape[1]) for per in ROWS_A_TERM}
    if dim > HIGHEST_DIM or max(sizes) < 2 * n_terms:
        return f"There are too few rows to find tangent planes in {dim} dimensions."
    points = points @ axes
    for size in sorted(sizes):
        fits = _fit_patches(points, neighbours.indices[:N_ANCHORS, :size], dim)
        if reach := _finest_reach(fits):
            return Reach(reach.estimate * length, reach.scale * length)
    return (
        "No bend stands out from the noise at any scale: the manifold is nearly flat, or the rows "
        "are too sparse or too noisy to trace it."
    )


def _fit_patches(points: Tensor, indices: Tensor, dim: int) -> _Fits:
    """Fit each patch as a quadratic over its principal plane, whose slope corrects that plane."""
    feet, planes, radii, errors = [], [], [], []
    first, second = torch.triu_indices(dim, dim)
    for anchors in torch.arange(len(indices), device=points.device).split(50):
        offsets = points[indices[anchors]] - points[anchors, None]
        centred = offsets - offsets.mean(1, keepdim=True)
        flat = offsets @ torch.linalg.eigh(centred.mT @ centred).eigenvectors[..., -dim:]
        radius = flat.square().sum(2).mean(1).sqrt().clamp_min(1e-100)
        flat = flat / radius[:, None, None]
        terms = torch.cat([flat[..., :1] ** 0, flat, flat[..., first] * flat[..., second]], dim=2)
        solver = torch.linalg.pinv(terms.mT @ terms, hermitian=True) @ terms.mT
        coefficients = solver @ offsets
        size, n_terms = terms.shape[1:]
        variance = (offsets - terms @ coefficients).square().sum((1, 2)) / (size - n_terms)
        feet.append(points[anchors] + coefficients[:, 0])
        planes.append(torch.linalg.qr(coefficients[:, 1 : dim + 1].mT).Q)
        radii.append(radius)
        errors.append(variance.sqrt() * solver[:, 0].norm(dim=1))
    error = torch.cat(errors).quantile(0.9)
    return _Fits(torch.cat(feet), torch.cat(planes), float(torch.cat(radii).median()), float(error))


def _finest_reach(fits: _Fits) -> Reach | None:
    squares = squared_distances(fits.feet, fits.feet)
    along = fits.feet @ fits.planes - fits.feet[:, None] @ fits.planes
    heights = (squares - along.square().sum(2)).clamp_min(0).sqrt()
    reaches, widest = squares / (2 * heights), float(squares.max()) ** 0.5
    for scale in np.geomspace(fits.radius, max(widest / 2, fits.radius), 24).tolist():
        each = reaches.masked_fill(squares < scale**2, torch.inf).amin(1)
        reach = float(each.quantile(STRAY_SHARE, interpolation="lower"))
        # A plane's tilt is about the foot's error over the patch's radius.
        error = fits.error * (1 + scale / fits.radius) + 1e-6 * widest
        if scale**2 / (2 * reach) >= SIGNAL * error and scale <= WIDEST_SCALE * reach:
            return Reach(reach, scale)
    return None
