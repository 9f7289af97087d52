"""Whether the largest of some values are cut off from the rest, and whether inputs say why."""

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, spread_rows

MOST_SHARE = 0.025
"""More extremes than this share, and than a handful, are a part of the population."""
HANDFUL = 6
GAP_CHANCE = 3e-4
"""How often a Pareto tail of any index may show a gap that counts. Lighter tails do so less."""
SMALL_TABLE = 200
WIDE_GAP = np.log(4)
MOST_CHANCE = 0.005
"""The chance allowed grows with the harm of a miss: a wider gap, up to this, or fewer rows."""
TAIL_ROWS = (6, 40)
"""The values under a gap that the tail is judged by: the fewest, and enough for a few above."""
LONE_SHARE = 0.05
"""Where more than this share of rows stand alone, as in a sparse table, it means nothing."""
CLUSTER_CHANCE = 0.01
"""How often any of the rows that are extreme at random are taken for a cluster."""
CLUSTER_COLUMNS = 12
CLUSTER_DENSITY = 10
"""Extremes are this many times as common in a cluster as in the table, or are half its rows."""
MOST_COMPARED = 20_000


def cut_off(sizes: Floats, least_gap: float, lenience: float = 1.0) -> float:
    """Return the level above which `sizes` are cut off from their own tail, or infinity.

    `sizes` are logarithms. Under a Pareto tail, the k-th spacing from the top times k is
    exponential with one mean for all k (Rényi), so a gap against the spacings under it is an F
    statistic. A gap under many values may hold a few strays: an eighth as many.
    """
    # Equal values count once: their spacing of zero would make the tail look light.
    lowered, repeats = np.unique_counts(-sizes[np.isfinite(sizes)])
    ordered, n, n_rows = -lowered, len(lowered), int(repeats.sum())
    most = max(MOST_SHARE * n_rows, min(HANDFUL, n_rows // 7))
    k = 1 + np.flatnonzero(repeats.cumsum() <= most)
    across = 1 + k // 8
    under = np.maximum(np.clip(n // 3, *TAIL_ROWS), np.minimum(3 * k, n // 3))
    if not len(k) or k[-1] + across[-1] + under[-1] > n:
        return np.inf
    sums = np.concatenate([[0], np.cumsum(-np.diff(ordered) * np.arange(1, n))])
    top, bottom = k - 1, k - 1 + across
    gap = sums[bottom] - sums[top]

    def chance_given(count: Integers) -> Floats:
        tail = sums[bottom + count] - sums[bottom]
        return np.asarray(special.betainc(count, across, tail / np.maximum(gap + tail, 1e-300)))

    # A tail that ends at a bound looks heavier from further down.
    chance = np.minimum(chance_given(under), 3 * chance_given(np.maximum(under // 3, TAIL_ROWS[0])))
    widths = ordered[top] - ordered[bottom]
    eased = max(SMALL_TABLE / n_rows, 1) * lenience
    allowed = GAP_CHANCE * eased * np.exp((widths - WIDE_GAP).clip(0, 10))
    allowed = np.minimum(allowed, MOST_CHANCE * eased**0.5) / k
    counts = np.flatnonzero((chance < allowed) & (widths > least_gap))
    if not len(counts):
        return np.inf
    return float(ordered[top[counts[-1]]] - widths[counts[-1]] / 2)


def isolation(rows: Tensor, extreme: Flags) -> Floats:
    """Return how far outside all other rows each extreme row has a cell, in its column's ranges.

    It is zero where ordinary rows often stand out as far.
    """
    ordinary = rows[torch.from_numpy(~extreme)]
    highest, lowest = (ordinary.topk(2, dim=0, largest=largest) for largest in (True, False))
    high, low = highest.values, lowest.values
    usual = torch.zeros(len(ordinary), dtype=rows.dtype)
    for ends, gap, rest in (
        (highest, high[0] - high[1], high[1] - low[0]),
        (lowest, low[1] - low[0], high[0] - low[1]),
    ):
        usual.scatter_reduce_(0, ends.indices[0], gap / rest.clamp_min(1e-6), "amax")
    limit = usual.topk(int(LONE_SHARE * len(usual)) + 2).values[-1]
    own = rows[torch.from_numpy(extreme)]
    beyond = torch.maximum(own - high[0], low[0] - own) / (high[0] - low[0]).clamp_min(1e-6)
    furthest = beyond.amax(1)
    return (furthest * (furthest > limit)).double().numpy()


def cluster(rows: Tensor, extreme: Flags) -> Flags:
    """Say of each extreme row whether others lie closer to it than chance would put them.

    Closeness is along one input, as in a rare category or a narrow peak, or along all at once.
    """
    n_extreme, others = int(extreme.sum()), np.flatnonzero(~extreme)
    others = others[spread_rows(len(others), MOST_COMPARED).numpy()]
    cells = rows[np.concatenate([np.flatnonzero(extreme), others])]
    centre, spread = cells[:n_extreme].median(0).values, cells.std(0).clamp_min(1e-6)
    offsets = (cells - centre).abs() / spread
    closer = offsets[n_extreme:].mean(0) - offsets[:n_extreme].median(0).values
    columns = closer.argsort(descending=True)[:CLUSTER_COLUMNS]
    pivot = int(offsets[:n_extreme, columns].sum(1).argmin())
    distances = ((cells - cells[pivot]) / spread).square().sum(1)
    lines = torch.cat([cells[:, columns].T, distances[None]]).numpy()
    level = CLUSTER_CHANCE / (rows.shape[1] + 1) / max(n_extreme - 1, 1)
    close = np.zeros(n_extreme, dtype=np.bool_)
    for line in lines:
        close |= _in_runs(line, n_extreme, level)
    return close


def _in_runs(line: Floats, n_extreme: int, level: float) -> Flags:
    """Scan a line, whose first values are the extreme rows', for stretches crowded with them."""
    order = np.argsort(line[:n_extreme])
    own, everyone = line[order], np.sort(line)
    rate = (n_extreme - 1) / (len(line) - 1)
    edges = np.zeros(n_extreme + 1, dtype=np.int64)
    for length in (length for length in (1, 2, 3, 5, 8, 16, 32) if length < n_extreme):
        starts, ends = np.searchsorted(own, own[:-length]), own.searchsorted(own[length:], "right")
        hits = ends - starts - 1
        tries = everyone.searchsorted(own[length:], "right") - everyone.searchsorted(own[:-length])
        crowded = special.bdtrc(hits - 1, tries - 1, rate) < level / length
        crowded &= hits >= min(CLUSTER_DENSITY * rate, (1 + rate) / 2) * (tries - 1)
        np.add.at(edges, starts[crowded], 1)
        np.add.at(edges, ends[crowded], -1)
    return (edges.cumsum()[:-1] > 0)[np.argsort(order)]
