"""How a column's cells are rounded, where some may be rounder than others."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import optimize

from lowfold.arrays import Flags, Floats
from lowfold.storage import stored

Step = tuple[int, int]
"""A fraction of whole numbers. With 0.1 as a factor, a rounded cell could miss its decimal."""

DECIMAL_STEPS: tuple[Step, ...] = tuple(
    (digit * 10 ** max(power, 0), 10 ** max(-power, 0))
    for power in range(-10, 7)
    for digit in (1, 5)
)
CLOCK_STEPS: tuple[Step, ...] = ((1, 1000), *((n, 1) for n in (1, 60, 300, 900, 1800, 3600)))
"""In seconds."""
LEAST_SHARE, CLEAR_ERRORS = 0.02, 4.0
"""A grid is kept if it has so many more of the real cells than the others put on it."""
ENDING_SHARE, ENDING_PEAK, FEWEST_ENDED = 0.04, 4.0, 10
"""An ending such as .99 has that share of the cells, so many times its due, on so many values."""
MOST_COUNT, MOST_SINGLE_COUNT = 2.0**52, 2.0**23
"""The steps that a double, and a single, can tell apart."""
SIXTIETHS = 60
"""Tried after the decimals. It holds thirds, twelfths, and minutes as hours."""


@stored("grid_step")
class Grid:
    """The numbers (offset + k × multiple) / divisor."""

    multiple: int
    divisor: int
    share: float
    """Of the cells that are rounded to it, or to a grid that is listed after it."""
    offset: int = 0
    is_single: bool = False
    """Whether they were once kept in single precision, where 10.23 is 10.229999542."""

    def nearest(self, cells: Floats) -> Floats:
        counts = np.round((cells * self.divisor - self.offset) / self.multiple)
        cells = (counts * self.multiple + self.offset) / self.divisor
        return _as_single(cells) if self.is_single else cells

    def holds(self, cells: Floats) -> Flags:
        return np.asarray(self.nearest(cells) == cells)


def finest_grid(cells: Floats, steps: Sequence[Step]) -> Grid | None:
    """Return the coarsest grid that holds every cell, such as halves, or prices that end in .99."""
    most = float(np.abs(cells).max())
    for divisor in (*sorted({divisor for _, divisor in steps}), SIXTIETHS):
        if most >= MOST_COUNT / divisor:
            continue
        counts = np.round(cells * divisor)
        is_double = (np.abs(counts / divisor - cells) <= min(1e-13 * most, 1e-3 / divisor)).all()
        may_be_single = most < MOST_SINGLE_COUNT / divisor
        if is_double or (may_be_single and (_as_single(counts / divisor) == cells).all()):
            whole = np.unique(counts.astype(np.int64))
            first = int(whole[0]) if len(whole) >= FEWEST_ENDED else 0
            multiple = int(np.gcd.reduce(whole - first)) or 1
            return Grid(multiple, divisor, 1.0, first % multiple, not is_double)
    return None


def _as_single(cells: Floats) -> Floats:
    return cells.astype(np.float32).astype(np.float64)


def heaped_grids(
    real: Floats, generated: Floats, finest: Grid | None, steps: Sequence[Step]
) -> tuple[Grid, ...]:
    """Return the grids that `real` is heaped on and `generated` is not.

    Rounding to fives also puts cells on tens, so all the shares are fitted together.
    """
    limits, always = (generated.min(), generated.max()), np.zeros(len(generated))
    grids = list(_candidates(real, finest, steps))
    wanted, chance = _shares_on(grids, real), _shares_on(grids, generated)
    clear = np.maximum(LEAST_SHARE, CLEAR_ERRORS * np.sqrt(wanted * (1 - wanted) / len(real)))
    some = np.flatnonzero(wanted - chance > clear)
    grids, excess, chance = [grids[i] for i in some], (wanted - chance)[some], chance[some]
    if not grids:
        return ()
    rounded = (heaped(generated, [grid], always, *limits) for grid in grids)
    gains = np.stack([_shares_on(grids, cells) - chance for cells in rounded], 1)
    used = np.flatnonzero(optimize.nnls(gains, excess)[0] > clear[some] / 2)
    if not len(used):
        return ()
    shares = optimize.nnls(gains[:, used], excess)[0][::-1].cumsum()[::-1]
    shares /= max(shares[0], 1.0)
    return tuple(replace(grids[i], share=float(s)) for i, s in zip(used, shares, strict=True))


def _shares_on(grids: Sequence[Grid], cells: Floats) -> Floats:
    return np.array([grid.holds(cells).mean() for grid in grids])


def _candidates(real: Floats, finest: Grid | None, steps: Sequence[Step]) -> Iterator[Grid]:
    """Yield the round numbers and the common endings that lie on the finest grid."""
    if not finest:
        most = float(np.abs(real).max())
        yield from (Grid(m, d, 0.0) for m, d in steps if most < MOST_COUNT / d)
        return
    counts = np.round(real * finest.divisor).astype(np.int64)
    for multiple, divisor in steps:
        size, rest = divmod(multiple * finest.divisor, divisor)
        if rest or size % finest.multiple or not finest.multiple < size < MOST_COUNT:
            continue
        endings, n_cells = np.unique(counts % size, return_counts=True)
        least = max(ENDING_SHARE, ENDING_PEAK * finest.multiple / size) * len(real)
        for ending in endings[(n_cells >= least) | (endings == 0)].tolist():
            if not ending or len(np.unique(counts[counts % size == ending])) >= FEWEST_ENDED:
                yield replace(finest, multiple=size, offset=ending)


def heaped(
    cells: Floats, grids: Sequence[Grid], draws: Floats, least: float, most: float
) -> Floats:
    """Round each cell to the last grid that its uniform draw picks, if it stays in range."""
    result = cells
    for grid in grids:
        nearest = grid.nearest(cells)
        fits = (draws <= grid.share) & (nearest >= least) & (nearest <= most)
        result = np.where(fits, nearest, result)
    return result
