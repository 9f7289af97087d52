"""The linear prediction that a mixture is placed about, and the scale on which it fits best.

A network learns a near-exact sum or product only slowly. Least squares finds one at once, on the
numbers themselves or on their logarithms.
"""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Flags, Floats
from lowfold.distribution.autoregressive.conditional import curves_at

PENALTIES = 10.0 ** np.arange(-6, 3)
FEWEST_CHECKED = 5
"""With fewer held-out cells, the heaviest penalty is taken."""
ROBUST_STEPS, MOST_PULL = 2, 3.0
"""A cell pulls the fit no harder than one that misses by so many mean errors."""
LEAST_SPREAD = 1e-4
ENDLESS = 1e3
"""The far end of the first and the last value's interval, in spreads."""


@dataclass(frozen=True)
class Location:
    curves: Floats
    """The variable's curves, with the chosen scale first."""
    slopes: Floats
    intercept: float
    spread: float
    intervals: Floats
    """(2, cells): the stretch of the scale that each cell stands for, in spreads from the fit."""


def fit_location(
    inputs: Floats, cells: Floats, learnt: Flags, curves: Floats, n_scales: int
) -> Location:
    """The cells that are not `learnt` choose the penalty. Shapes: (cells, inputs), (cells,)."""
    distinct, which = np.unique(cells, return_inverse=True)
    borders = np.r_[distinct[0], distinct[:-1] + np.diff(distinct) / 2, distinct[-1]]
    scales = curves[: 1 + n_scales]
    edges, targets = curves_at(scales, borders), curves_at(scales, cells).T
    slopes, intercepts = _ridge(inputs, targets, learnt if learnt.any() else ~learnt)
    fits = inputs @ slopes + intercepts
    spreads = np.abs(targets - fits).mean(0).clip(min=LEAST_SPREAD)
    # This is a Laplace likelihood of the cells themselves, so scales can be compared by it.
    widths = np.diff(edges)[:, which]
    inner = (widths > 0).all(0)
    best = int(np.argmin(np.log(spreads) - np.log(widths[:, inner]).sum(1) / max(inner.sum(), 1)))
    intervals = (edges[best][np.stack([which, which + 1])] - fits[:, best]) / spreads[best]
    intervals[0, cells <= curves[0, 0]], intervals[1, cells >= curves[0, -1]] = -ENDLESS, ENDLESS
    order = np.arange(len(curves))
    order[[1, 1 + best]] = 1 + best, 1
    return Location(
        curves[order], slopes[:, best], float(intercepts[best]), float(spreads[best]), intervals
    )


def _ridge(inputs: Floats, targets: Floats, learnt: Flags) -> tuple[Floats, Floats]:
    """Shapes: (rows, inputs), (rows, targets) -> (inputs, targets), (targets,)."""
    centre, means = inputs[learnt].mean(0), targets[learnt].mean(0)
    rows, wanted = inputs[learnt] - centre, targets[learnt] - means
    variances, axes = np.linalg.eigh(rows.T @ rows / len(rows))
    variances, penalty = variances.clip(min=0)[:, None], np.full(len(means), PENALTIES[-1])

    def pull(errors: Floats) -> Floats:
        return np.asarray(axes.T @ (rows.T @ errors) / len(rows))

    start = pull(wanted)
    if (~learnt).sum() >= FEWEST_CHECKED:
        checked, truth = (inputs[~learnt] - centre) @ axes, targets[~learnt] - means
        errors = [np.abs(checked @ (start / (variances + p)) - truth).mean(0) for p in PENALTIES]
        penalty = PENALTIES[np.argmin(errors, 0)]
    weights = start / (variances + penalty)
    for _ in range(ROBUST_STEPS):
        misses = wanted - rows @ (axes @ weights)
        most = MOST_PULL * np.abs(misses).mean(0)
        weights += (pull(misses.clip(-most, most)) - penalty * weights) / (variances + penalty)
    slopes = axes @ weights
    return slopes, means - centre @ slopes
