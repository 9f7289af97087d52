"""Searches the columns for the cuts that part an action's scores most clearly."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lowfold.arrays import Flags, Floats, spread_rows
from lowfold.policy.conditions import Condition, readable_cells, readable_inputs, sides
from lowfold.policy.effects import Contrast, contrast
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import Study

CUT_LEVELS = (0.1, 0.3, 0.5, 0.7, 0.9)
"""Each further cut of a column may fit a border better, and raises the bar for all."""
SCANNED_CELLS, FEWEST_SCANNED = 4_000_000, 1000
"""The search reads only so many cells, or rows. It may then miss a cut that all rows would show."""
MOST_ACTIONS, MOST_COLUMNS = 5, 3
"""The actions that get cuts, and the cuts that each gets."""
EMPTY_CELL = 1e9
"""Above every encoded number, so that a cut can part the empty cells from the rest."""


@dataclass(frozen=True, eq=False)
class Cut:
    conditions: tuple[Condition, Condition]
    left: Flags
    """Marks the rows of the log that meet the first condition. The others meet the second."""


def clearest_cuts(study: Study, actions: list[int]) -> tuple[list[list[Cut]], int]:
    """Return each action's clearest cuts, of different columns, and how many there are in all."""
    log, every = study.log, np.arange(len(study.pooled))
    if not len(positions := readable_inputs(log.data.encoder)):
        return [[] for _ in actions], 0
    most = max(SCANNED_CELLS // max(len(positions), len(actions)), FEWEST_SCANNED)
    some = spread_rows(len(every), most).numpy()
    estimator = ValueEstimator(study.pooled.take(some), 0.95)
    contrasts = [contrast(estimator, action, study.objective.baseline) for action in actions]
    cells = np.nan_to_num(readable_cells(log, some), nan=EMPTY_CELL)
    thresholds, sources = _thresholds(cells), np.array(log.data.encoder.sources)[positions]

    def clearest(strengths: Floats) -> Iterator[Cut]:
        order = np.argsort(-strengths.max(0), kind="stable")
        firsts = np.sort(np.unique(sources[order], return_index=True)[1])
        for i in order[firsts[:MOST_COLUMNS]]:
            if strengths[:, i].any():
                threshold = thresholds[strengths[:, i].argmax(), i]
                low, high, left = sides(log, every, positions[i], threshold)
                yield Cut((low, high), left)

    by_action = _strengths(cells, thresholds, contrasts)
    leading = np.argsort(-by_action.max((1, 2)))[:MOST_ACTIONS]
    cuts = [list(clearest(by_action[i])) if i in leading else [] for i in range(len(actions))]
    return cuts, int(np.isfinite(thresholds).sum())


def _thresholds(cells: NDArray[np.float32]) -> Floats:
    """Return different cuts of each column, each between two values, and infinity for the rest.

    Shapes: (rows, columns) -> (cuts, columns).
    """
    ordered = np.sort(cells[spread_rows(len(cells), FEWEST_SCANNED).numpy()], axis=0)
    columns, last = np.arange(cells.shape[1]), len(ordered) - 1
    # A cut at the greatest value would leave nothing above it.
    top = (ordered < ordered[-1]).sum(0)
    counts = [np.minimum((ordered <= ordered[round(q * last)]).sum(0), top) for q in CUT_LEVELS]
    cuts = np.array([(ordered[n - 1, columns] + ordered[n, columns]) / 2 for n in counts])
    return np.where(np.diff(counts, axis=0, prepend=0) > 0, cuts, np.inf)


def _strengths(cells: NDArray[np.float32], thresholds: Floats, contrasts: list[Contrast]) -> Floats:
    """Return the squared difference of each cut's two sides, over its variance for single rows.

    Shapes: (actions, cuts, columns).
    """
    deviations = np.array([rows.supported * (rows.values - rows.average) for rows in contrasts])
    deviations /= deviations.std(1, keepdims=True) + 1e-300
    terms = np.array([[rows.supported for rows in contrasts], deviations, deviations**2], "f")
    stacked = terms.reshape(-1, len(cells))
    above = np.stack([stacked @ (cells > cuts).astype("f") for cuts in thresholds], axis=1)
    counts, sums, squares = above.reshape(3, len(contrasts), *thresholds.shape)
    n_rows, _, all_squares = terms.sum(2)[..., None, None]
    share = counts / np.maximum(n_rows, 1)
    pooled = share * (1 - share) * all_squares
    variance = np.maximum((1 - share) ** 2 * squares + share**2 * (all_squares - squares), pooled)
    return np.asarray(np.square(sums) / np.where(pooled > 0, variance, np.inf))
