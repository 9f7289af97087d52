"""Number columns as a few bins each, none of which is a row's own."""

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import special
from torch import Tensor

from lowfold.arrays import Floats, Integers, coarse_limit
from lowfold.storage import stored

Sorted = NDArray[np.float32]
"""(columns, rows): each column's cells in rising order, and then infinity for each empty one."""

LEVELS = special.ndtr(np.linspace(-2.4, 2.4, 15))
"""The quantiles to cut at. They are closer in the tails, where wild cells and variance are."""
N_CUTS = len(LEVELS)
FEWEST_IN_BIN = 5
"""Independent rows. Where columns rise together, as in spectra, a bin of one would be a row."""


@stored("histograms")
class Histograms:
    """A column's bins come first. The rest have a share and a mean of zero."""

    cuts: Tensor
    """(columns, bins - 1): each bin's upper end, which it includes. The last bin's is infinite."""
    shares: Tensor
    """(columns, bins), of the cells that are not empty."""
    means: Tensor
    """(columns, bins)."""

    @property
    def mean(self) -> Floats:
        return (self.shares.double() * self.means).sum(1).numpy()


def sort_cells(scaled: Floats) -> Sorted:
    """Shapes: (rows, columns) -> (columns, rows)."""
    ordered = np.array(scaled.T, dtype=np.float32, order="C")
    np.copyto(ordered, np.inf, where=np.isnan(ordered))
    ordered.sort(axis=1)
    return ordered


def count_filled(ordered: Sorted) -> Integers:
    """Shapes: -> (columns, 1)."""
    return _rank(ordered, np.full((len(ordered), 1), np.inf), "left")


def count_bins(ordered: Sorted, cuts: Tensor) -> Integers:
    """Shapes: -> (columns, bins)."""
    filled = count_filled(ordered)
    return np.diff(np.minimum(_rank(ordered, cuts.numpy()), filled), prepend=0, append=filled)


def fit_histograms(ordered: Sorted, inflation: Floats) -> Histograms:
    """`inflation` is the number of rows that count as one, in each column."""
    filled, fewest = count_filled(ordered), np.round(FEWEST_IN_BIN * inflation).astype(int)[:, None]
    cells = np.where(np.isinf(ordered), 0, ordered)
    _blur_extremes(cells, filled)
    totals = np.zeros((len(cells), cells.shape[1] + 1))
    np.cumsum(cells, axis=1, dtype=np.float64, out=totals[:, 1:])

    def between(starts: Integers, stops: Integers) -> Floats:
        sums = _at(totals, stops) - _at(totals, starts)
        return np.asarray(sums / np.maximum(stops - starts, 1))

    # A quantile is a cell, so a cut is the mean of the cells on both sides of it.
    places, reach = _places(ordered, filled, fewest), (fewest + 1) // 2
    cuts = between(np.maximum(places - reach, 0), np.minimum(places + reach, filled))
    cuts = np.sort(cuts.astype(np.float32), axis=1)
    ranks, last = _rank(ordered, cuts), np.zeros_like(filled[:, 0])
    for k, rank in enumerate(ranks.T):
        is_kept = np.minimum(rank - last, filled[:, 0] - rank) >= fewest[:, 0]
        cuts[~is_kept, k], last = np.inf, np.where(is_kept, rank, last)
    kept = torch.from_numpy(np.sort(cuts, axis=1))
    counts = count_bins(ordered, kept)
    means = between(counts.cumsum(1) - counts, counts.cumsum(1))
    shares = counts / np.maximum(filled, 1)
    return Histograms(kept, torch.from_numpy(shares).float(), torch.from_numpy(means).float())


def join_histograms(parts: list[Histograms]) -> Histograms:
    return Histograms(*(torch.cat([vars(part)[name] for part in parts]) for name in vars(parts[0])))


def _places(ordered: Sorted, filled: Integers, fewest: Integers) -> Integers:
    """Return the ranks to cut at: after each of a few values, or else near the quantiles."""
    ends = [np.zeros_like(filled)]
    for _ in range(N_CUTS + 1):
        ends.append(np.minimum(_rank(ordered, _at(ordered, ends[-1])), filled))
    aims = np.clip(np.round(LEVELS * filled).astype(int), fewest, filled - fewest)
    before, after = (_rank(ordered, _at(ordered, aims), side) for side in ("left", "right"))
    nearest = np.where(aims - before <= after - aims, before, np.minimum(after, filled))
    return np.where(ends[-1] == filled, np.hstack(ends[1:-1]), nearest)


def _blur_extremes(cells: Sorted, filled: Integers) -> None:
    """Round a cell that stands far from all others, since its bin's mean would give it away."""
    for end, beside in ((0 * filled, np.minimum(filled - 1, 1)), (filled - 1, filled - 2)):
        cell, other = (_at(cells, at).astype(np.float64) for at in (end, beside))
        blurred = np.where(abs(cell - other) > 1, coarse_limit(cell, other, np.ones(1)), cell)
        np.put_along_axis(cells, end.clip(min=0), blurred, axis=1)


def _rank(ordered: Sorted, values: NDArray[np.floating], side: str = "right") -> Integers:
    sought = torch.from_numpy(np.ascontiguousarray(values, np.float32))
    return torch.searchsorted(torch.from_numpy(ordered), sought, side=side).numpy()


def _at(values: NDArray[np.floating], places: Integers) -> NDArray[np.floating]:
    return np.take_along_axis(values, places.clip(0, values.shape[1] - 1), axis=1)
