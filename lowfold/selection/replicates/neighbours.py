"""Nearest rows in time that grows with the rows alone, and the gap that sets a few apart."""

from collections.abc import Iterator

import numpy as np
import torch

from lowfold.arrays import Floats, Integers, squared_distances
from lowfold.selection.replicates.pairs import MOST_ROWS
from lowfold.selection.replicates.views import View, heights

NEIGHBOURS = 64
"""Enough to see past the largest group."""
BLOCK_CELLS = 2**21
"""Cells or distances held at once in double precision."""
LEAST_GAP = 1.25
"""The least ratio of the first outsider's distance to the last sibling's. In many dimensions
smaller ratios are significant too, but real data has them wherever its density changes."""
LEAST_SURPRISE = 5.5
"""Minus the log of the probability that independent rows would leave such a gap. It grows with
the log of the gap's rank, as there are more ranks to choose from."""


def nearest(view: View, anchors: Integers, among: Integers, most: int) -> tuple[Floats, Integers]:
    """Return the distances and the rows nearest to each anchor: (anchors, most) twice.

    `among` is in rising order.
    """
    points = view.points(anchors).double()
    step = max(BLOCK_CELLS // max(len(anchors), view.rows.shape[1]), most + 1)
    squares, rows = points.new_empty(len(anchors), 0), torch.empty(len(anchors), 0).long()
    for start in range(0, len(among), step):
        block = among[start : start + step]
        distances = squared_distances(points, view.points(block).double())
        own = np.searchsorted(block, anchors).clip(max=len(block) - 1)
        inside = np.flatnonzero(block[own] == anchors)
        distances[inside, own[inside]] = torch.inf
        best = distances.topk(min(most, len(block)), largest=False)
        rows = torch.cat([rows, torch.from_numpy(block)[best.indices]], dim=1)
        squares, kept = torch.cat([squares, best.values], dim=1).topk(most, largest=False)
        rows = rows.gather(1, kept)
    rounding = 1e-13 * len(view.kept)
    return (squares + rounding).sqrt().numpy(), rows.numpy()


def count_siblings(distances: Floats) -> Integers:
    """Return how many neighbours come before a gap that chance would not leave, or zero.

    For independent rows of any smooth density, k log(r[k+1] / r[k]) is exponential with a rate
    that is the local dimension, independently for each k (Levina and Bickel, 2004). So one such
    term over the mean of the next few has an F distribution, whatever the dimension.

    Shapes: (anchors, neighbours) -> (anchors,).
    """
    gaps = np.diff(np.log(distances), axis=1)
    n_gaps = gaps.shape[1]
    terms = gaps * np.arange(1, n_gaps + 1)
    totals = terms.cumsum(1)
    ranks = np.arange(min(MOST_ROWS, 2 * n_gaps // 3))
    ends = np.minimum(3 * ranks + 16, n_gaps - 1)
    beyond = (totals[:, ends] - totals[:, ranks]).clip(min=1e-9)
    surprise = (ends - ranks) * np.log1p(terms[:, ranks] / beyond)
    gaps = gaps[:, ranks]
    surprising = surprise > LEAST_SURPRISE + np.log1p(ranks)
    gaps = np.where(surprising & (gaps > np.log(LEAST_GAP)), gaps, 0)
    return np.where(gaps.any(1), gaps.argmax(1) + 1, 0)


def cells(view: View, rows: Integers, most: int, random: np.random.Generator) -> Iterator[Integers]:
    """Halve the rows by random planes until no cell has over `most`. Near rows seldom part."""
    if len(rows) <= most:
        yield rows
        return
    # Across the line between two rows, where the rows spread widely and the noise does not.
    first, second = view.points(random.choice(rows, 2, replace=False))
    order = np.argpartition(heights(view, rows, first - second).numpy(), len(rows) // 2)
    for half in np.array_split(rows[order], 2):
        yield from cells(view, np.sort(half), most, random)
