"""Puts a rule's value on the same footing as those of the fixed actions, so that figures add up.

A fixed action is valued on every row, but a learnt rule only on rows that it never saw. So the rule
is valued as the mix of fixed actions that is nearest to it, on every row, plus its difference from
that mix on the held-out rows. A rule that is one fixed action then has that action's value.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.intervals import Interval
from lowfold.policy.scores import LEAST_PROPENSITY, Nuisances, Scores, ValueEstimator

CLOSE = 3.0
"""Two actions within this many standard errors may owe their order to luck."""


@dataclass(frozen=True)
class Mix:
    """Gives each action to a share of the rows at random, and the logged action to `logged`."""

    shares: Floats
    logged: float = 0.0

    def __sub__(self, other: "Mix") -> "Mix":
        return Mix(self.shares - other.shares, self.logged - other.logged)


@dataclass(frozen=True)
class Lead:
    """A rule's value, or what it has over a rival's."""

    values: Floats
    """For each row. They average to the estimate."""
    error: float
    allowance: float
    optimism: float
    """How far the rule may look too good for having chosen the actions that were lucky."""

    def within(self, critical_value: float) -> Interval:
        estimate, margin = float(self.values.mean()), critical_value * self.error + self.allowance
        return Interval(estimate, estimate - margin - self.optimism, estimate + margin)


class Valuation:
    """Values rules that never saw the rows `test`. Only the rows marked `judged` count."""

    def __init__(
        self, nuisances: Nuisances, test: Integers, confidence: float, judged: Flags | None = None
    ) -> None:
        self.test = self._places = test
        self.judged = np.ones(len(nuisances), dtype=np.bool_) if judged is None else judged
        if not (judged := self.judged).all():
            self.test = test[judged[test]]
            self._places = (np.cumsum(judged) - 1)[self.test]
            nuisances = nuisances.take(np.flatnonzero(judged))
        self.whole = ValueEstimator(nuisances, confidence)
        self.held_out = ValueEstimator(nuisances.take(self._places), confidence)
        self._n_actions = nuisances.expected.shape[1]
        self._squared_weights = (nuisances.supported & nuisances.recorded) / np.maximum(
            nuisances.propensities, LEAST_PROPENSITY
        )

    @property
    def logging(self) -> Mix:
        return Mix(np.zeros(self._n_actions), 1.0)

    def always(self, action: int) -> Mix:
        return Mix(np.eye(self._n_actions)[action])

    def scores(self, chosen: Integers, expected: Floats | None = None) -> Scores:
        """Score the held-out rows. Both arguments have a cell for each row of the log."""
        direct = None if expected is None else expected[self.test]
        return self.held_out.nuisances.of(chosen[self.test], direct)

    def interval(self, rule: Scores, rival: Mix | None = None) -> Interval:
        return self.lead(rule, rival).within(self.whole.rows.critical_value)

    def lead(self, rule: Scores, rival: Mix | None = None) -> Lead:
        """Return the rule's value, less the rival's if there is one."""
        rival, anchor = rival or Mix(np.zeros(self._n_actions)), self._nearest(rule)
        whole, held_out = self.whole.nuisances, self.held_out.nuisances
        shared = whole.of_mix(**vars(anchor - rival))
        own = rule - held_out.of_mix(**vars(anchor))
        values, weights, differences = whole.values(shared), shared.weights, held_out.values(own)
        factor = len(whole) / len(held_out)
        values += differences.mean()
        values[self._places] += factor * (differences - differences.mean())
        weights[self._places] += factor * own.weights
        error = self.whole.error_of(values, weights, self._expected_square(rule, anchor, rival))
        # Both allowances are for the rows where the two differ.
        differ = 1 - rival.shares[rule.chosen]
        unsupported = np.maximum(rule.unsupported, held_out.of_mix(**vars(rival)).unsupported)
        bias = shared.binning_bias.mean() + own.binning_bias.mean()
        allowance = abs(bias) + np.mean(unsupported * differ) * self.held_out.spread
        allowance += abs(np.mean(weights * whole.confounded))
        optimism = (self._luck * np.maximum((anchor - rival).shares, 0)).max() if factor > 1 else 0
        return Lead(values, error, float(allowance), float(optimism))

    def _nearest(self, rule: Scores) -> Mix:
        """Return the mix whose weights differ least from the rule's, whatever the rewards."""
        squares = 1 / np.maximum(self.held_out.nuisances.propensities, LEAST_PROPENSITY)
        shares = np.average(rule.chosen[:, None] == np.arange(self._n_actions), 0, squares)
        return Mix(shares, 1 - shares.sum())

    def _expected_square(self, rule: Scores, anchor: Mix, rival: Mix) -> float:
        """Return the sum of the squared weights to be expected, before the actions are drawn."""
        factor = len(self.whole.nuisances) / len(self.test)
        held_out = self._squared_weights[self._places].sum(0)
        learnt = np.maximum(self._squared_weights.sum(0) - held_out, 0)
        given = np.bincount(rule.chosen, rule.squared_weight, self._n_actions)
        others = (1 - factor) * anchor.shares - rival.shares
        return float(
            learnt @ np.square((anchor - rival).shares)
            + np.maximum(held_out - given, 0) @ np.square(others)
            + given @ np.square(others + factor)
        )

    @cached_property
    def _luck(self) -> Floats:
        """Return how much further down each action's interval reaches for having been picked.

        It is Bonferroni's correction, for the actions that are too close to it to tell apart.
        """
        whole, logging = self.whole, self.whole.nuisances.of_logging()
        leads = (whole.nuisances.of(action) - logging for action in range(self._n_actions))
        means, errors = np.array([(whole.mean(lead), whole.error(lead)) for lead in leads]).T
        close = np.abs(means - means[:, None]) <= CLOSE * np.hypot(errors, errors[:, None])
        critical = np.array([whole.critical_value(2 * int(count)) for count in close.sum(1)])
        return np.asarray((critical - whole.critical_value(2)) * errors)
