"""Nearest neighbours, and the variances of the patches that they make."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import squared_distances

ANCHORS_AT_ONCE = 512


@dataclass(frozen=True)
class Neighbours:
    """The neighbours of the first few points, the anchors, nearest first."""

    points: Tensor
    """(points, ambient), centred, all different and in a random order."""
    distances: Tensor
    """(anchors, neighbours)."""
    indices: Tensor


def find_neighbours(points: Tensor, n_anchors: int, most: int) -> Neighbours:
    """Search in double precision: on a curve, single precision cannot tell neighbours apart."""
    points = points.double()
    points = points - points.mean(0)
    nearest = [
        squared_distances(anchors, points).topk(min(most + 1, len(points)), largest=False)
        for anchors in points[:n_anchors].split(ANCHORS_AT_ONCE)
    ]
    squares, indices = (torch.cat(parts)[:, 1:] for parts in zip(*nearest, strict=True))
    rounding = 1e-14 * float(points.norm()) ** 2 / len(points) + 1e-200
    return Neighbours(points, squares.clamp_min(rounding).sqrt(), indices)


def variances(centred: Tensor) -> Tensor:
    """Return the variance along each principal axis, largest first.

    Shapes: (..., points, ambient) -> (..., the lesser of points and ambient).
    """
    flat = centred if centred.shape[-2] <= centred.shape[-1] else centred.mT
    squares: Tensor = torch.linalg.eigvalsh(flat @ flat.mT)
    return squares.flip(-1).clamp_min(0) / centred.shape[-2]
