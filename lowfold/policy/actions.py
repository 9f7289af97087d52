"""What a policy chooses among: named actions, or intervals of a dose."""

from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.learners.sizing import Scaling
from lowfold.policy.rounding import is_typed, rounded_for
from lowfold.preprocessing.categories import EMPTY, UNSEEN, Levels
from lowfold.spelling import Label
from lowfold.storage import stored

FEWEST_INTERVALS = 8
"""With fewer, an interval's average reward is too far from the reward at its middle."""
DEGREE = 6
DECAY = 0.65
"""Each further degree of the dose's polynomial starts this much smaller, so curves stay smooth."""
N_KNOTS = 33


@stored("arms")
class Arms:
    labels: tuple[Label, ...]

    @cached_property
    def _levels(self) -> Levels:
        return Levels(self.labels)

    def find(self, cells: pd.Series) -> Integers:
        """Return each cell's position among the labels, or a negative number."""
        return self._levels.find(cells)

    def mask(self, cells: pd.Series) -> Tensor:
        """Return how each cell's reward is made of the reward model's heads. (cells, heads).

        The first head is what all actions share, so every row helps to learn it.
        """
        contrasts = torch.eye(len(self.labels))[self.find(cells)] - 1 / len(self.labels)
        return torch.nn.functional.pad(contrasts, (1, 0), value=1.0)


@stored("doses")
class Doses:
    """Intervals that hold equal numbers of logged doses, each acted on at its middle one."""

    labels: tuple[float, ...]
    edges: tuple[float, ...]
    knots: tuple[float, ...]
    """Evenly spaced quantiles of the logged doses."""

    def find(self, cells: pd.Series) -> Integers:
        doses = _numbers(cells)
        inside = (doses >= self.edges[0]) & (doses <= self.edges[-1])
        outside = np.where(np.isnan(doses), EMPTY, UNSEEN)
        return np.where(inside, np.searchsorted(self.edges[1:-1], doses), outside)

    def mask(self, cells: pd.Series) -> Tensor:
        """Return Legendre polynomials of a position halfway between a dose's value and its rank.

        By value alone, doses on a logarithmic scale would crowd into one corner.
        """
        knots, first = np.unique(self.knots, return_index=True)
        places = (knots - knots[0]) / np.ptp(knots) + first / first[-1] - 1
        terms = np.polynomial.legendre.legvander(np.interp(_numbers(cells), knots, places), DEGREE)
        degrees = np.arange(DEGREE + 1)
        return torch.from_numpy(terms * (2 * degrees + 1) ** 0.5 * DECAY**degrees).float()


Actions = Arms | Doses


def every_mask(actions: Actions) -> Tensor:
    """Shapes: (actions, heads)."""
    return actions.mask(pd.Series(list(actions.labels)))


def n_intervals(scaling: Scaling) -> int:
    """Theorem 6.3's V ~ n^(2α/(7(2α+d))). With a constant of one it would nearly always be two."""
    return max(
        round(4.5 * float(scaling.n_rows ** (scaling.regression_rate / 7))), FEWEST_INTERVALS
    )


def cut_doses(cells: pd.Series, count: int) -> Doses:
    def quantiles(doses: Floats, n_pieces: int) -> Floats:
        return np.quantile(doses, np.linspace(0, 1, n_pieces + 1), method="inverted_cdf")

    doses = _numbers(cells)
    # An interval holds its upper edge. One that would end at the top ends just below it instead.
    cuts = np.unique(np.minimum(quantiles(doses, count)[1:-1], doses[doses < doses.max()].max()))
    intervals = np.searchsorted(cuts, doses)
    pieces = [doses[intervals == i] for i in range(len(cuts) + 1)]
    middles = [float(quantiles(piece, 2)[1]) for piece in pieces]
    if not all(map(is_typed, middles)):
        middles = list(map(_short_dose, middles, pieces))
    return Doses(
        tuple(np.array(middles, dtype=np.int64 if cells.dtype.kind in "iu" else float).tolist()),
        (float(doses.min()), *cuts.tolist(), float(doses.max())),
        tuple(quantiles(doses, N_KNOTS - 1).tolist()),
    )


def _short_dose(middle: float, doses: Floats) -> float:
    """Round a dose from a log that is not rounded, if it then stays within its interval."""
    short = rounded_for(middle, float(np.ptp(doses)))
    return short if doses.min() <= short <= doses.max() else middle


def _numbers(cells: pd.Series) -> Floats:
    return cells.to_numpy(np.float64, na_value=np.nan)
