"""Whole dimensions from local PCA, where a patch's variances drop after its tangent plane."""

import math

import torch

from lowfold.geometry.neighbours import Neighbours, variances

CLEAR_GAP = 2.5
"""The ratio of consecutive local variances that marks the edge of a tangent plane."""
WINDOW = 1.3
"""A gap counts only within this factor of the neighbours' estimate: a long, narrow sheet has one
after its first axis too."""
ROWS_A_DIM = 12
"""In smaller patches, chance opens gaps among the tangent plane's own axes."""
LARGEST_PATCH = 128
"""Wider patches are thinned to about this many rows, unless their dimension needs more."""
N_PATCHES = 32


def gap_near(neighbours: Neighbours, estimate: float, ambient: int, scale: int) -> int | None:
    """Return the first gap near an estimate that was read at `scale` neighbours."""
    nearest = max(round(estimate), 1)
    lowest = min(math.ceil(estimate / WINDOW), nearest)
    highest = min(max(int(estimate * WINDOW), nearest), ambient)
    return _first_gap(neighbours, lowest, highest, max(ROWS_A_DIM * max(nearest, 2), scale))


def gap_below(neighbours: Neighbours, estimate: float, ambient: int) -> int | None:
    """Return the first gap of the widest patches, given the estimate at their scale.

    Noise in many columns adds to every distance, but only a little to each axis's variance, so a
    plane shows in the variances long before it shows in the distances.
    """
    highest = min(math.ceil(estimate), ambient)
    return _first_gap(neighbours, 1, highest, neighbours.indices.shape[1])


def _first_gap(neighbours: Neighbours, lowest: int, highest: int, size: int) -> int | None:
    size = min(size, neighbours.indices.shape[1])
    highest = min(highest, size // 3)
    if highest < lowest:
        return None
    step = max(size // max(LARGEST_PATCH, ROWS_A_DIM * highest), 1)
    spectra = []
    for indices in neighbours.indices[:N_PATCHES, :size:step]:
        patch = neighbours.points[indices]
        spectrum = variances(patch - patch.mean(0))
        spectra.append(spectrum / spectrum.sum())
    shares = [*torch.stack(spectra).nanmean(0).tolist(), *[0.0] * (highest + 1)]
    gaps = (dim for dim in range(lowest, highest + 1) if shares[dim - 1] > CLEAR_GAP * shares[dim])
    return next(gaps, None)
