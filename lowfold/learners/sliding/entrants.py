"""The sliding networks that race, and how they are trained."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from lowfold.arrays import Integers
from lowfold.learners.neural import NOISELESS, Entrant, NetworkConfiguration
from lowfold.learners.protocol import LearningProblem
from lowfold.learners.sizing import NetworkSize
from lowfold.learners.sliding.network import SlidingInitialiser
from lowfold.representations.ordered import CellShape, OrderedCells
from lowfold.training.trainer import Regulariser, Schedule

RATE = 0.04
BATCH, LEAST_BATCH = 32, 8
"""A row holds many windows, so many small steps learn more than a few large ones."""
BATCH_POSITIONS = 2**17
"""Long signals get smaller batches, which bounds the memory of a step."""
HEAD_WIDTH = 128
"""Of the dense layers: one, and a second where other columns must combine with the patterns."""
REGULARISER = Regulariser(0.3)
MOST_SHIFT, SHIFT_SHARE = 4, 1 / 16
"""A signal is moved by up to so many cells and this share of its length, and a grid by one."""
HANDICAP, MISTAKES = 1.1, 3
"""Validation has the same positions as training, so it cannot see what a network loses by relying
on them. One that does must be this much better, and among classes by so many mistakes too. So must
a grid's columns read as a signal."""


@dataclass(frozen=True, kw_only=True)
class SlidingConfiguration(NetworkConfiguration):
    shapes: tuple[CellShape, ...]
    shifted: bool
    """Whether each batch is moved by a few cells."""

    @property
    def batch(self) -> int:
        n_positions = sum(shape.height * shape.width for shape in self.shapes)
        return min(max(BATCH_POSITIONS // n_positions, LEAST_BATCH), BATCH)

    def schedule(self, steps: float, many_rows: bool, n_inputs: int) -> Schedule:
        shifts = shifts_of(self.shapes, n_inputs) if self.shifted else None
        return Schedule(round(steps), RATE, self.batch, self.precise, shifts)


def sliding_entrants(problem: LearningProblem, readings: Sequence[OrderedCells]) -> list[Entrant]:
    """First come those blind to where a pattern lies, then one that knows roughly or exactly."""

    def entrant(cells: OrderedCells, *, located: bool, shifted: bool) -> Entrant:
        configuration = SlidingConfiguration(
            problem.setting,
            SlidingInitialiser(cells.shapes, located),
            NetworkSize(1 + cells.has_others, HEAD_WIDTH),
            REGULARISER,
            problem.ranked[0].error < NOISELESS,
            shapes=cells.shapes,
            shifted=shifted,
        )
        return Entrant(cells, configuration, (REGULARISER,))

    blind = [entrant(cells, located=False, shifted=True) for cells in readings]
    located = [entrant(readings[0], located=True, shifted=shifted) for shifted in (True, False)]
    # A sure mistake has a squared error of one in two of the outputs.
    surcharge = MISTAKES * 2 / problem.sample.n_outputs * problem.setting.classifies
    others = (*blind[1:], *located)
    return [blind[0], *(replace(one, handicap=HANDICAP, surcharge=surcharge) for one in others)]


def shifts_of(shapes: Sequence[CellShape], n_inputs: int) -> Integers:
    """Return the inputs that take each one's place, for each shift. The border is repeated."""
    reach = np.arange(-MOST_SHIFT, MOST_SHIFT + 1)
    shifts, start = np.tile(np.arange(n_inputs), (len(reach), 1)), 0
    for shape in shapes:
        block = slice(start, start := start + shape.n_inputs)
        most = min(max(round(shape.width * SHIFT_SHARE), 1), MOST_SHIFT)
        moves = [(0, round(step * most / MOST_SHIFT)) for step in reach]
        if shape.height > 1:
            moves = list(product((-1, 0, 1), (-1, 0, 1)))
        for inputs, (down, across) in zip(shifts[:, block], moves, strict=True):
            lines = inputs.reshape(shape.sides).take(np.arange(shape.height) + down, 0, mode="clip")
            inputs[:] = lines.take(np.arange(shape.width) + across, 1, mode="clip").ravel()
    return shifts
