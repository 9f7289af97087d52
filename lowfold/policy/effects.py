"""Each row's effects against the baseline, with intervals for the rows that are predicted alike.

No interval for one row can be had without assumptions. One for the average effect of the rows with
a like estimate can: it is a local linear regression of held-out doubly robust scores on the
estimate, a smooth form of Chernozhukov, Demirer, Duflo and Fernández-Val's sorted group effects.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.policy.goal import PolicyObjective
from lowfold.policy.scores import Nuisances, Scores, ValueEstimator
from lowfold.storage import stored
from lowfold.supervised.calibration.error_curves import interpolate

PARTS = ("estimate", "lower", "upper")
LEVELS, N_BETWEEN = (0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99), 6
"""An interval is measured at these quantiles of the estimates, and at so many even steps between
the outermost. Lines join them."""
N_KNOTS = len(LEVELS) + N_BETWEEN + 2
REACH = 3.0
"""The outermost lines go on for this many times the distance between the outermost quantiles."""
WINDOW_RATE = 0.2
"""The share signal^-WINDOW_RATE of the rows count as alike, within that share of the estimates'
range. More give a narrower interval, but miss more of a bend."""
RESOLUTION = 1e-4
"""Estimates that differ by less than this share of their range and the noise are tied."""
FEWEST_HELD_OUT = 10
FEWEST_ALIKE = 30
"""Where estimates are sparse, a window widens to this many rows, so that it can show a line."""


@stored("effect_bands")
class EffectBands:
    """The last axis of each tensor is for the actions other than the baseline."""

    baseline: int
    knots: Tensor
    """(knots, actions): estimates, rising."""
    lower: Tensor
    """(knots, actions): the interval's end less the estimate."""
    upper: Tensor
    measured: Tensor
    """(actions,): whether the held-out rows could give an interval."""

    @property
    def others(self) -> list[int]:
        return [action for action in range(len(self.measured) + 1) if action != self.baseline]

    def __call__(self, values: Tensor, supported: Tensor) -> Tensor:
        """Return the `PARTS` of each effect. The ends are NaN where the log cannot speak.

        `values` are rewards after costs. Shapes: (rows, actions) -> (rows, actions - 1, 3).
        """
        estimates = values[:, self.others] - values[:, [self.baseline]]
        known = supported[:, self.others] & supported[:, [self.baseline]] & self.measured
        lower = interpolate(estimates, self.knots, self.lower).clamp(max=0)
        upper = interpolate(estimates, self.knots, self.upper).clamp(min=0)
        ends = ((estimates + end).masked_fill(~known, torch.nan) for end in (lower, upper))
        return torch.stack([estimates, *ends], dim=2)


@dataclass(frozen=True)
class Contrast:
    """One action against the baseline, on some rows of a log."""

    estimator: ValueEstimator
    scores: Scores
    supported: Flags
    """Where the propensities allow both."""

    @cached_property
    def values(self) -> Floats:
        return self.estimator.nuisances.values(self.scores)

    @cached_property
    def average(self) -> float:
        """The effect over the supported rows."""
        return float((self.averaging(self.supported) * self.values).mean())

    @property
    def error_of_average(self) -> float:
        return self.estimator.error(self.scaled(self.averaging(self.supported), self.average))

    def averaging(self, rows: Flags) -> Floats:
        """Return the factors that turn a mean over all rows into one over these."""
        return rows / max(float(rows.mean()), 1e-300)

    def scaled(self, factors: Floats, centre: Floats | float) -> Scores:
        """Return the scores less `centre`, times `factors`."""
        scores = self.scores
        return replace(
            scores,
            direct=factors * (scores.direct - centre),
            weights=factors * scores.weights,
            binning_bias=factors * scores.binning_bias,
            unsupported=np.abs(factors) * scores.unsupported,
            squared_weight=np.square(factors) * scores.squared_weight,
        )

    def compares(self, rows: Flags) -> bool:
        """Tell whether these rows hold rewards of both actions, from more than one group."""
        weights, groups = self.scores.weights[rows], self.estimator.nuisances.groups[rows]
        return bool((weights > 0).any() and (weights < 0).any() and np.ptp(groups) > 0)


def contrast(estimator: ValueEstimator, action: int, baseline: int) -> Contrast:
    nuisances = estimator.nuisances
    supported = nuisances.supported[:, action] & nuisances.supported[:, baseline]
    return Contrast(estimator, nuisances.of(action) - nuisances.of(baseline), supported)


def fit_effect_bands(
    nuisances: Nuisances,
    objective: PolicyObjective,
    test: Integers,
    confidence: float,
    served: Floats,
) -> EffectBands:
    """`served` is each row's utilities by the model that is served, which never saw `test`."""
    learn = np.delete(np.arange(len(nuisances)), test)
    estimators = [ValueEstimator(nuisances.take(rows), confidence) for rows in (test, learn)]
    baseline, measured = objective.baseline, []
    others = [action for action in range(served.shape[1]) if action != baseline]
    table = np.zeros((3, N_KNOTS, len(others)))
    for i, action in enumerate(others):
        held_out, learnt = (contrast(rows, action, baseline) for rows in estimators)
        rows = held_out.supported
        measured.append(bool(rows.sum() >= FEWEST_HELD_OUT) and held_out.compares(rows))
        if measured[-1]:
            table[..., i] = _band(served[test, action] - served[test, baseline], held_out, learnt)
    if objective.sign < 0:
        table = -table[[0, 2, 1], ::-1]
    knots, lower, upper = map(torch.tensor, table)
    return EffectBands(baseline, knots, lower, upper, torch.tensor(measured))


def _band(estimates: Floats, held_out: Contrast, learnt: Contrast) -> Floats:
    """Return the knots, and at each the two ends less the knot. Shapes: (3, knots).

    The learning rows cannot judge the model, but they do measure the average effect. Where the
    held-out rows' average differs from theirs, that is chance, and serves as a control variate.
    """
    estimator, average = held_out.estimator, held_out.average
    mean = held_out.averaging(held_out.supported)
    learnt_error, n_learnt = learnt.error_of_average, learnt.supported.sum()
    # The part of that difference which the estimates explain says nothing of their misses.
    explained = estimator.rows.standard_error(mean * (estimates - (mean * estimates).mean()))
    chance = max(1 - (explained / (held_out.error_of_average + 1e-300)) ** 2, 0)
    pulls = mean * held_out.scores.squared_weight
    pulls *= chance * n_learnt / (n_learnt + held_out.supported.sum()) / (pulls @ mean + 1e-300)

    band = []
    for knot, factors in _local_lines(estimates, held_out):
        pull = float(np.clip(factors @ pulls, 0, 1))
        misses = held_out.scaled(factors - pull * mean, estimates)
        misses = replace(misses, direct=misses.direct - pull * mean * (estimates - average))
        centre = estimator.mean(misses) + pull * (learnt.average - average)
        error = float(np.hypot(estimator.error(misses), pull * learnt_error))
        margin = estimator.rows.critical_value * error + estimator.allowance(misses)
        band.append((knot, centre - margin, centre + margin))
    return np.array(band).T


def _local_lines(estimates: Floats, rows: Contrast) -> Iterator[tuple[float, Floats]]:
    """Yield each knot, with factors whose mean product with a column is its local line there."""
    supported, noise = rows.supported, rows.estimator.nuisances.noise.mean() ** 0.5
    step = RESOLUTION * (np.ptp(estimates[supported]) + noise) + 1e-100
    estimates = step * np.round(estimates / step)
    ordered = np.sort(estimates[supported])
    # A bend can matter only as far as the estimates' spread stands out from the scores' noise.
    score_noise = noise * rows.scores.squared_weight[supported].mean() ** 0.5 + step
    signal = len(ordered) * np.var(ordered / score_noise)
    width = max(float(signal), 1.0) ** -WINDOW_RATE

    def quantile(level: float) -> float:
        return float(ordered[round(level * (len(ordered) - 1))])

    def window(rank: float, share: float) -> tuple[float, float]:
        start = float(np.clip(rank - share / 2, 0, 1 - share))
        return quantile(start), quantile(start + share)

    low, high = quantile(LEVELS[0]), quantile(LEVELS[-1])
    between = ordered[ordered.searchsorted(np.linspace(low, high, N_BETWEEN + 2)[1:-1])]
    knots, reach = sorted([*map(quantile, LEVELS), *between]), REACH * (high - low)
    for knot in [low - reach, *knots, high + reach]:
        at = np.clip(knot, low, high)
        rank = (ordered.searchsorted(at) + ordered.searchsorted(at, "right")) / 2 / len(ordered)
        # Where estimates are sparse, a share of the rows would reach to quite different ones.
        near = at + np.array([-1, 1]) * (width * (high - low) / 2 + abs(knot - at))
        start, stop = np.clip(near, *window(rank, width))
        least, most = window(rank, min(FEWEST_ALIKE / len(ordered), width))
        inside = supported & (estimates >= min(start, least)) & (estimates <= max(stop, most))
        middle, variance = estimates[inside].mean(), estimates[inside].var() + step**2
        yield knot, rows.averaging(inside) * (1 + (estimates - middle) * (knot - middle) / variance)
