"""Doubly robust scores (Eq. 6.7), and intervals for their means. All are in units of utility."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Averager, Interval

LEAST_PROPENSITY = 0.005


@dataclass(frozen=True)
class Scores:
    """A rule's score on each row is `direct` + `weights` × the row's residual."""

    direct: Floats
    weights: Floats
    binning_bias: Floats
    """By the reward model, what an interval's doses add to the reward of its middle one."""
    chosen: Integers
    unsupported: Floats
    """One where the log has no rewards for the action chosen."""
    squared_weight: Floats
    """The squared weight to be expected on the row, before its action is drawn."""

    def __sub__(self, other: "Scores") -> "Scores":
        differ = self.chosen != other.chosen
        return Scores(
            self.direct - other.direct,
            self.weights - other.weights,
            self.binning_bias - other.binning_bias,
            self.chosen,
            np.maximum(self.unsupported, other.unsupported) * differ,
            (self.squared_weight + other.squared_weight) * differ,
        )


@dataclass(frozen=True)
class Nuisances:
    """What the nuisance models, which never saw a row, say about it."""

    actions: Integers
    expected: Floats
    """(rows, actions)."""
    expected_as_logged: Floats
    residuals: Floats
    """Zero where the reward is missing."""
    noise: Floats
    """The residual's variance under the row's action."""
    inverse_observed: Floats
    """One over the probability of having a reward, or zero where it is missing."""
    recorded: Flags
    """(rows, actions): whether such a row's reward is ever there."""
    propensities: Floats
    """(rows, actions), estimated."""
    inverse_propensity: Floats
    """One over the logged action's propensity, clipped."""
    clipped: Flags
    supported: Flags
    """(rows, actions)."""
    groups: Integers
    folds: Integers
    confounded: Floats
    """How far the residual may be raised by what a text says and the models missed."""

    def __len__(self) -> int:
        return len(self.actions)

    def take(self, rows: Integers) -> Self:
        return replace(self, **{f.name: getattr(self, f.name)[rows] for f in fields(self)})

    def of(self, chosen: Integers | int, expected: Floats | None = None) -> Scores:
        """Score a rule. `expected` is for doses that are not their intervals' middles."""
        rows, chosen = np.arange(len(self)), np.broadcast_to(chosen, len(self))
        direct = self.expected[rows, chosen] if expected is None else expected
        weights = (self.actions == chosen) * self.inverse_propensity * self.inverse_observed
        known = self.supported[rows, chosen] & self.recorded[rows, chosen]
        binning_bias = weights * (self.expected_as_logged - direct)
        squared_weight = known / np.maximum(self.propensities[rows, chosen], LEAST_PROPENSITY)
        return Scores(direct, weights, binning_bias, chosen, (~known).astype(float), squared_weight)

    def of_mix(self, shares: Floats, logged: float) -> Scores:
        """Score giving actions at random in these shares, and the logged one to the rest."""
        rows = np.arange(len(self))
        weights = shares[self.actions] * self.inverse_propensity * self.inverse_observed
        return Scores(
            direct=self.expected @ shares + logged * self.expected_as_logged,
            weights=weights + logged * self.inverse_observed,
            binning_bias=weights * (self.expected_as_logged - self.expected[rows, self.actions]),
            chosen=np.full(len(self), -1),
            unsupported=~(self.supported & self.recorded) @ shares
            + logged * ~self.recorded[rows, self.actions],
            squared_weight=np.zeros(len(self)),
        )

    def of_logging(self) -> Scores:
        return self.of_mix(np.zeros(self.expected.shape[1]), 1.0)

    def priced(self, prices: Floats) -> Self:
        """Charge each action a price, on top of its cost."""
        as_logged = self.expected_as_logged - prices[self.actions]
        return replace(self, expected=self.expected - prices, expected_as_logged=as_logged)

    def values(self, scores: Scores) -> Floats:
        return scores.direct + scores.weights * self.residuals


class ValueEstimator:
    """Turns scores into estimates and bounds."""

    def __init__(self, nuisances: Nuisances, confidence: float) -> None:
        self.nuisances, self.confidence = nuisances, confidence
        self.rows = Averager(np.ones(len(nuisances)), nuisances.groups, confidence)

    def mean(self, scores: Scores) -> float:
        return self.rows.mean(self.nuisances.values(scores))

    def error(self, scores: Scores) -> float:
        values = self.nuisances.values(scores)
        return self.error_of(values, scores.weights, scores.squared_weight.sum())

    def error_of(self, values: Floats, weights: Floats, expected_square: float) -> float:
        """Return the standard error, which is no less than the rewards' noise alone implies.

        With rare rewards, the rows that agree with a rule may have none, and so show no spread.
        With a rare action, no row may agree at all, and so none can show the model to be wrong.
        """
        noise = self.nuisances.noise
        by_noise = max(np.square(weights) @ noise, expected_square * noise.mean())
        by_noise += self._covariance * max(self.rows.pair_products(weights), 0)
        return max(self.rows.standard_error(values), float(by_noise) ** 0.5 / len(noise))

    def allowance(self, scores: Scores) -> float:
        """Allow for a dose's interval, for a text, and for rows where only the model speaks."""
        return (
            abs(self.rows.mean(scores.binning_bias))
            + abs(self.rows.mean(scores.weights * self.nuisances.confounded))
            + float(scores.unsupported.mean()) * self.spread
        )

    def interval(self, scores: Scores) -> Interval:
        margin = self.rows.critical_value * self.error(scores) + self.allowance(scores)
        return Interval(mean := self.mean(scores), mean - margin, mean + margin)

    def critical_value(self, n_bounds: int = 1) -> float:
        """Student's t for this many one-sided bounds to hold at once."""
        freedom = max(self.rows.n_effective - 1, 1)
        return float(special.stdtrit(freedom, 1 - (1 - self.confidence) / n_bounds))

    def upper(self, scores: Scores, n_bounds: int = 1) -> float:
        margin = self.critical_value(n_bounds) * self.error(scores) + self.allowance(scores)
        return self.mean(scores) + margin

    @cached_property
    def _covariance(self) -> float:
        """Of two residuals in one group. An action's few groups may happen to lie close."""
        n_pairs = self.rows.pair_products((self.nuisances.inverse_observed > 0).astype(float))
        return max(self.rows.pair_products(self.nuisances.residuals), 0) / max(n_pairs, 1)

    @cached_property
    def spread(self) -> float:
        return float(np.sqrt(self.nuisances.expected_as_logged.var() + self.nuisances.noise.mean()))


def residual_noise(actions: Integers, residuals: Floats, observed: Flags) -> Floats:
    """Return each action's variance, drawn to the pooled one the more as large rewards are rare."""
    squares = np.square(residuals[observed])
    pooled = squares.mean() + 1e-300
    prior_rows = 3 * np.square(squares / pooled).mean() + 1
    totals, counts = (np.bincount(actions, weights) for weights in (np.square(residuals), observed))
    return np.asarray((totals + prior_rows * pooled) / (counts + prior_rows))[actions]
