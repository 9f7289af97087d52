"""Turns the generator's outputs into cells of each column's own type, range and frequencies.

The generator settles how columns go together. Each column's own distribution is then matched to
the training rows' by a monotone map, which keeps spikes and bounds that no network would.
"""

from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats
from lowfold.distribution.rules.cells import typed
from lowfold.storage import stored

NumberKind = Literal["number", "integer", "boolean", "datetime"]

DAY = 86_400.0


@stored("phase")
class Phase:
    """A date's place in the week or the day, which its rank among dates is too coarse to give."""

    source: int
    """The output that holds its sine. The next holds its cosine."""
    period: float
    start: float
    """Turns are counted from here, where the fewest dates are."""
    knots: Tensor
    """(2, knots): generated turns, and the real ones that they become."""

    def turns(self, outputs: Floats) -> Floats:
        angles = np.arctan2(outputs[:, self.source], outputs[:, self.source + 1])
        return np.asarray((angles / (2 * np.pi) - self.start) % 1)

    def shifts(self, days: Floats, outputs: Floats) -> Floats:
        """Return how far each date is from the nearest with its generated phase."""
        given, real = self.knots.numpy()
        wanted = real[np.searchsorted(given, self.turns(outputs)).clip(max=len(real) - 1)]
        return np.asarray(
            ((wanted + self.start - days / self.period + 0.5) % 1 - 0.5) * self.period
        )


@stored("number_column")
class NumberColumn:
    name: str
    kind: NumberKind
    source: int
    knots: Tensor | None = None
    """(2, knots): outputs, and the values that they become, unless the outputs are the cells
    already. A date counts days."""
    snaps: bool = False
    """Whether a cell must be one of the knots' values, because the column has so few."""
    steps: float = 0.0
    """Cells are whole numbers of these in one unit, or anything if it is zero."""
    phases: tuple[Phase, ...] = ()
    gap_source: int | None = None
    gap_level: float = 1.0
    """A cell is empty where that output, or else a uniform draw, is above this."""

    def cells(self, outputs: Floats, random: np.random.Generator) -> pd.Series:
        if self.knots is None:
            cells = outputs[:, self.source].copy()
        else:
            cells = self._mapped(outputs, *self.knots.numpy())
        cells[self._empty(outputs, random)] = np.nan
        return pd.Series(typed(cells, self.kind))

    def _mapped(self, outputs: Floats, given: Floats, values: Floats) -> Floats:
        if self.snaps:
            which = np.searchsorted(given, outputs[:, self.source]).clip(max=len(given) - 1)
            return np.asarray(values[which])
        cells, first, last = np.interp(outputs[:, self.source], given, values), *values[[0, -1]]
        for phase in self.phases:
            cells = cells + phase.shifts(cells, outputs)
            cells = cells + phase.period * (cells < first) - phase.period * (cells > last)
        cells = cells.clip(first, last)
        # The real extremes are on the grid, so this stays inside them.
        return np.asarray(np.round(cells * self.steps) / self.steps if self.steps else cells)

    def _empty(self, outputs: Floats, random: np.random.Generator) -> Flags:
        if self.gap_source is not None:
            return outputs[:, self.gap_source] > self.gap_level
        if self.gap_level >= 1:
            return np.zeros(len(outputs), dtype=np.bool_)
        return random.random(len(outputs)) > self.gap_level


@stored("category_column")
class CategoryColumn:
    name: str
    levels: tuple[str | None, ...]
    source: int
    offsets: Tensor | None = None
    """Added to the levels' outputs, so that each wins as often as it should. Without them, one
    output is the level's position."""

    def cells(self, outputs: Floats, random: np.random.Generator) -> pd.Series:
        if self.offsets is None:
            positions = outputs[:, self.source].astype(np.int64)
        else:
            scores = outputs[:, self.source : self.source + len(self.levels)]
            positions = (scores + self.offsets.numpy()).argmax(1)
        return pd.Series(pd.array(list(self.levels), dtype="string")[positions])


GeneratedColumn = NumberColumn | CategoryColumn


def decode(
    columns: tuple[GeneratedColumn, ...], outputs: Tensor, random: np.random.Generator
) -> pd.DataFrame:
    values = np.asfortranarray(outputs.to("cpu", torch.float64).numpy())
    return pd.DataFrame({column.name: column.cells(values, random) for column in columns})
