"""Made-up rows that lie among the real ones, for a model that must store points.

Each is a random convex mix of a row and some of its neighbours, with a little noise.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import (
    Integers,
    count_copies,
    in_batches,
    spread_rows,
    squared_distances,
    unique_rows,
)
from lowfold.preprocessing.hashing import hash_rows, hashed_draws

N_MIXED = 5
"""The rows in a mix. More hide each one better, but draw the mix further from them all."""
WEIGHTS = (1.0, 3.0)
"""Each weight is drawn from this range, so that no row is over 3/7 of its mix."""
NEIGHBOURS = 32
SEPARATION = 0.3
"""The rows of a mix are this far apart, as a share of the radius that would hold an eighth of the
neighbours. Replicates are closer, and a mix of them would be their sample."""
CLEARANCE = 0.4
"""The least distance of a mix from its first row, as a share of that to its second."""
JITTER = 0.1
"""Noise on each coordinate, in deviations of the rows mixed. Exact mixes would be equations that
could be solved for the rows."""
BLUR = 0.3
"""The deviation of the noise on a rounded column, in its steps. Less leaves the sums legible."""
SPARSE = 0.9
"""A column is sparse if this share of its cells have one value."""
STEP_ROWS = 256
BATCH_CELLS = 2**22

Source = tuple[Tensor, Callable[[Tensor], Tensor]]
"""Rows to mix in the points' place, and the transform that made the points of them."""


def mixed_points(
    points: Tensor, anchors: Tensor, source: Source | None = None, skipped: int = 0
) -> Tensor:
    """Return a made-up point near each of the `anchors`, passing over its `skipped` nearest.

    Shapes: (rows, coordinates), (anchors,) -> (anchors, coordinates).
    """
    rows, transform = source or (points, lambda mixes: mixes)
    copies = count_copies(points)
    steps, is_sparse = _rounding(rows[spread_rows(len(rows), STEP_ROWS)])
    others = copies.nonzero()[:, 0]
    candidates, n_near = points[others], min(NEIGHBOURS, len(others))
    ranks = [0, *range(1 + skipped, n_near), *range(1, min(1 + skipped, n_near))]

    def mix(some: Tensor) -> Tensor:
        distances = squared_distances(points[some], candidates)
        members = _apart(points, others[distances.topk(n_near, largest=False).indices[:, ranks]])
        # Seeded by which rows are mixed, the draws repeat from fit to fit and yet are secret.
        seeds = hash_rows(members.double().cpu().numpy())
        # A rare flag that only one of the rows has would link the mixes that hold that row. But
        # a row that many repeat is nobody's own, and may be all that there is of its flag.
        trimmed = is_sparse & (copies[members[:, :1]] < N_MIXED)
        mixes, near = transform(_mix(rows[members], trimmed, steps, seeds)), points[members]
        spread = (near - near.mean(1, keepdim=True)).square_().mean(1).sqrt_()
        return _cleared(mixes + JITTER * spread * _noise(seeds + 1, spread), near)

    widest = max(NEIGHBOURS * points.shape[1], N_MIXED * rows.shape[1], len(others))
    return in_batches(mix, anchors.to(points.device), max(BATCH_CELLS // widest, 1))


def clear_of_rows(centres: Tensor, points: Tensor) -> Tensor:
    """Put a mix in the place of each centre that is nearer than it to one of the points.

    The mean of a cell of one row, or of one sample's replicates, is that row.
    """
    distances, nearest = squared_distances(centres, points).min(1)
    mixes = mixed_points(points, nearest)
    too_near = distances < (mixes - points[nearest]).square().sum(1)
    return mixes.where(too_near[:, None], centres)


def _apart(points: Tensor, near: Tensor) -> Tensor:
    """Take the first of each line of `near`, and then the next that are apart from those taken.

    Shapes: (rows, coordinates), (anchors, neighbours) -> (anchors, `N_MIXED`).
    """
    offsets = points[near].sub_(points[near[:, :1]])
    lengths = torch.linalg.vector_norm(offsets, dim=2).square()
    ordered = lengths.sort(1).values
    inner, outer = ordered[:, [3 * near.shape[1] // 4]], ordered[:, -1:]
    # That radius is extrapolated from the outer quarter, since the nearest may all be replicates:
    # seven steps to three quarters of the rows come to an eighth.
    enough = SEPARATION**2 * outer * (inner / outer.clamp_min(1e-30)) ** 7
    gaps, taken = lengths, [near[:, :1]]
    lines = torch.arange(len(near), device=near.device)[:, None]
    for _ in range(N_MIXED - 1):
        # Where none is far enough, this takes the farthest.
        chosen = gaps.minimum(enough).argmax(1, keepdim=True)
        taken.append(near[lines, chosen])
        products = (offsets[lines, chosen] @ offsets.mT)[:, 0]
        gaps = gaps.minimum(lengths + lengths[lines, chosen] - 2 * products)
    return torch.cat(taken, dim=1)


def _cleared(mixes: Tensor, near: Tensor) -> Tensor:
    """Push each mix out from its first row, on which neighbours to either side would balance.

    Shapes: (mixes, coordinates), (mixes, `N_MIXED`, coordinates) -> (mixes, coordinates).
    """
    offsets, least = mixes - near[:, 0], CLEARANCE * (near[:, 1] - near[:, 0]).norm(dim=1)
    stretch: Tensor = (least / offsets.norm(dim=1).clamp_min(1e-30)).clamp_min(1)
    return near[:, 0] + stretch[:, None] * offsets


def _rounding(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return each column's least step, or zero unless values recur, and whether it is sparse."""
    ordered = np.sort(rows[unique_rows(rows)].cpu().numpy(), axis=0)
    gaps = np.diff(ordered, axis=0)
    least = gaps.min(0, where=gaps > 0, initial=np.inf)
    steps = np.where((gaps == 0).sum(0) > len(gaps) // 8, least, 0)
    is_sparse = (ordered == ordered[len(ordered) // 2]).mean(0) >= SPARSE
    return torch.from_numpy(steps).to(rows), torch.from_numpy(is_sparse).to(rows.device)


def _mix(cells: Tensor, trimmed: Tensor, steps: Tensor, seeds: Integers) -> Tensor:
    """Where `trimmed`, the least and greatest cells are first drawn in to the next.

    Shapes: (mixes, `N_MIXED`, columns), (mixes, columns), (columns,), (mixes,) -> (mixes, columns).
    """
    least, most = WEIGHTS
    weights = most - (most - least) * np.sort(hashed_draws(seeds, N_MIXED))
    shares = torch.from_numpy(weights / weights.sum(1, keepdims=True)).to(cells)[:, None]
    mixes, rounded = (shares @ cells)[:, 0], steps.nonzero()[:, 0]
    if not len(rounded):
        return mixes
    cells, trimmed, steps = cells[..., rounded], trimmed[:, None, rounded], steps[rounded]
    ordered = cells.sort(1).values
    low = ordered[:, 1:2].where(trimmed, ordered[:, :1])
    high = ordered[:, -2:-1].where(trimmed, ordered[:, -1:])
    # An exact mix of whole steps is a sum of weights, which tells which row had what.
    blur = BLUR * (high - low)[:, 0].minimum(steps)
    mixes[:, rounded] = (shares @ cells.clamp(low, high))[:, 0] + blur * _noise(seeds + 2, blur)
    return mixes


def _noise(seeds: Integers, like: Tensor) -> Tensor:
    """Return uniform draws with a mean of zero and a deviation of one."""
    return torch.from_numpy(hashed_draws(seeds, like.shape[1])).to(like).sub_(0.5).mul_(12**0.5)
