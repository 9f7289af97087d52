"""How a column's cells are rounded, where some may be rounder than others."""

from collections.abc import Sequence

import numpy as np

from lowfold.arrays import Flags, Floats
from lowfold.storage import stored

Step = tuple[int, int]
"""A fraction of whole numbers. With 0.1 as a factor, a rounded cell could miss its decimal."""

DECIMAL_STEPS: tuple[Step, ...] = tuple(
    (digit * 10 ** max(power, 0), 10 ** max(-power, 0))
    for power in range(-6, 7)
    for digit in (1, 5)
)
CLOCK_STEPS: tuple[Step, ...] = ((1, 1000), *((n, 1) for n in (1, 60, 300, 900, 1800, 3600)))
"""In seconds. As among the decimal ones, each divides the next."""
LEAST_SHARE, CLEAR_ERRORS = 0.02, 4.0
"""A step is kept for so many more of the real cells than the finer steps put on it."""
MOST_COUNT = 2.0**52


@stored("grid_step")
class Grid:
    multiple: int
    divisor: int
    share: float
    """Of the cells that are rounded at least as coarsely."""

    def nearest(self, cells: Floats) -> Floats:
        counts = np.round(cells * (self.divisor / self.multiple))
        return np.asarray(counts * self.multiple / self.divisor)

    def holds(self, cells: Floats) -> Flags:
        return np.asarray(self.nearest(cells) == cells)


def finest_grid(cells: Floats, steps: Sequence[Step]) -> Grid | None:
    """Return the coarsest grid that holds every cell, such as halves or thousands."""
    for divisor in sorted({divisor for _, divisor in steps}):
        counts = np.round(cells * divisor)
        if np.abs(counts).max() > MOST_COUNT:
            break
        if np.allclose(counts / divisor, cells, rtol=1e-13, atol=0):
            return Grid(int(np.gcd.reduce(counts.astype(np.int64))) or 1, divisor, 1.0)
    return None


def heaped_grids(
    real: Floats, generated: Floats, finest: Grid | None, steps: Sequence[Step]
) -> tuple[Grid, ...]:
    """Return the grids, from fine to coarse, that `real` is heaped on and `generated` is not."""
    grids: list[Grid] = []
    for multiple, divisor in reversed(steps):
        grid = Grid(multiple, divisor, 0.0)
        if finest and (multiple * finest.divisor) % (finest.multiple * divisor):
            continue
        wanted, chance = grid.holds(real).mean(), grid.holds(generated).mean()
        coarser = grids[-1].share if grids else 0.0
        error = CLEAR_ERRORS * (wanted * (1 - wanted) / len(real)) ** 0.5
        if wanted - coarser - (1 - coarser) * chance > max(LEAST_SHARE, error):
            grids.append(Grid(multiple, divisor, float((wanted - chance) / (1 - chance))))
    return tuple(reversed(grids))


def heaped(
    cells: Floats, grids: Sequence[Grid], draws: Floats, least: float, most: float
) -> Floats:
    """Round each cell to the coarsest grid that its uniform draw picks, if it stays in range."""
    result = cells
    for grid in grids:
        nearest = grid.nearest(cells)
        fits = (draws <= grid.share) & (nearest >= least) & (nearest <= most)
        result = np.where(fits, nearest, result)
    return result
