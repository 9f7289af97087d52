"""Each row's effects against the baseline, with intervals for the rows that are predicted alike.

No interval for one row can be had without assumptions. One for the average effect of the rows with
a like estimate can: it is a local linear regression of held-out doubly robust scores on the
estimate, a smooth form of Chernozhukov, Demirer, Duflo and Fernández-Val's sorted group effects.
"""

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
LEVELS = (0.01, 0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
"""The quantiles of the estimates at which an interval is measured. Lines join them."""
REACH = 3.0
"""The outermost lines go on for this many times the distance between the outermost quantiles."""
WINDOW, WINDOW_RATE = 4.0, 0.4
"""Of n effective rows, the share WINDOW × n^-WINDOW_RATE count as alike. A wider window gives a
narrower interval, but misses more of a bend. At this rate that bias fades before the noise."""
RESOLUTION = 1e-4
"""Estimates that differ by less than this share of their range and the noise are tied."""
FEWEST_HELD_OUT = 10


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
            unsupported=scores.unsupported * (factors != 0),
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
    nuisances: Nuisances, objective: PolicyObjective, test: Integers, confidence: float
) -> EffectBands:
    """On the rows `test`, `nuisances.expected` is from the model that is served."""
    learn = np.delete(np.arange(len(nuisances)), test)
    estimators = [ValueEstimator(nuisances.take(rows), confidence) for rows in (test, learn)]
    baseline, bands, measured = objective.baseline, [], []
    for action in np.delete(np.arange(len(objective.costs)), baseline):
        held_out, learnt = (contrast(rows, action, baseline) for rows in estimators)
        rows = held_out.supported
        measured.append(bool(rows.sum() >= FEWEST_HELD_OUT) and held_out.compares(rows))
        bands.append(_band(held_out, learnt) if measured[-1] else np.zeros((3, len(LEVELS) + 2)))
    table = np.stack(bands, axis=2)
    if objective.sign < 0:
        table = -table[[0, 2, 1], ::-1]
    knots, lower, upper = torch.from_numpy(table)
    return EffectBands(baseline, knots, lower, upper, torch.tensor(measured))


def _band(held_out: Contrast, learnt: Contrast) -> Floats:
    """Return the knots, and at each the two ends less the knot. Shapes: (3, knots).

    The learning rows cannot judge the model, but they do measure the average effect. Where the
    held-out rows' average differs from theirs, that is chance, and serves as a control variate.
    """
    estimator, estimates = held_out.estimator, held_out.scores.direct
    own, theirs = (rows.averaging(rows.supported) for rows in (held_out, learnt))
    average, gap = held_out.average, learnt.average - held_out.average
    anchor_error = learnt.estimator.error(learnt.scaled(theirs, learnt.average))
    gap_variance = estimator.error(held_out.scaled(own, average)) ** 2 + anchor_error**2
    # The covariance is the one to be expected, so that the residuals do not choose their weights.
    covariances = own * held_out.scores.squared_weight * estimator.nuisances.noise.mean()
    pulls = covariances / (len(own) ** 2 * gap_variance + 1e-300) * learnt.supported.any()

    band = []
    for knot, factors in _local_lines(held_out):
        pull = float(np.clip(factors @ pulls, 0, 1))
        errors = held_out.scaled(factors - pull * own, estimates)
        errors = replace(errors, direct=-pull * own * (estimates - average))
        centre = estimator.mean(errors) + pull * gap
        error = float(np.hypot(estimator.error(errors), pull * anchor_error))
        margin = estimator.rows.critical_value * error + estimator.allowance(errors)
        band.append((knot, centre - margin, centre + margin))
    return np.array(band).T


def _local_lines(rows: Contrast) -> list[tuple[float, Floats]]:
    """Return each knot, with factors whose mean product with a column is its local line there."""
    estimates, supported = rows.scores.direct, rows.supported
    noise = rows.estimator.nuisances.noise.mean() ** 0.5
    step = RESOLUTION * (np.ptp(estimates[supported]) + noise) + 1e-100
    estimates = step * np.round(estimates / step)
    ordered = np.sort(estimates[supported])

    def quantile(level: float) -> float:
        return float(ordered[round(level * (len(ordered) - 1))])

    # Each row of a trial of two equal arms has a squared weight of four.
    n_effective = 4 * len(ordered) / max(rows.scores.squared_weight[supported].mean(), 4)
    width = min(WINDOW * n_effective**-WINDOW_RATE, 1.0)
    knots = [quantile(level) for level in LEVELS]
    reach = REACH * (knots[-1] - knots[0])
    lines = []
    for knot in [knots[0] - reach, *knots, knots[-1] + reach]:
        rank = (ordered.searchsorted(knot) + ordered.searchsorted(knot, "right")) / 2
        start = np.clip(rank / len(ordered) - width / 2, 0, 1 - width)
        inside = (estimates >= quantile(start)) & (estimates <= quantile(start + width)) & supported
        middle, variance = estimates[inside].mean(), estimates[inside].var() + step**2
        tilt = 1 + (estimates - middle) * (knot - middle) / variance
        lines.append((knot, rows.averaging(inside) * tilt))
    return lines
