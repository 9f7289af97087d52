"""How much a rule may be losing to others that meet the same limits."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers
from lowfold.policy.actions import Doses
from lowfold.policy.limits.prices import Pricing
from lowfold.policy.results import regret
from lowfold.policy.results.valuation import Mix, Valuation
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import Study
from lowfold.spelling import Label

Kind = Literal["action", "logging", "random"]


@dataclass(frozen=True)
class Reference:
    """How much better another rule is than the policy. Below zero, the policy is the better."""

    reference: Label
    """A fixed action, `logging`, or `random`: the policy's own shares, given to rows at random."""
    kind: Kind
    """Which of the three, in case an action has such a name."""
    estimate: float
    """The regret: that rule's value less the policy's."""
    upper: float
    """Its upper bound. The upper bounds of all references hold at once."""
    lower: float | None = None
    """Its lower bound. So do these."""


@dataclass(frozen=True)
class Regret:
    """How much the policy may be losing, for each row, to rules within the same limits."""

    references: list[Reference]
    """Against the logging policy and each fixed action that has a value, if they meet the limits.
    Under limits, also against `random`."""
    local: regret.LocalRegret
    """Against rules that override it cell by cell."""
    optimal: regret.OptimalRegret
    """Against the best possible policy."""


def measure_regret(
    study: Study,
    valuation: Valuation,
    chosen: Integers,
    expected: Floats | None,
    valued: list[int],
    pricing: Pricing | None,
) -> Regret:
    """`pricing` is in units of utility, and `valued` lists the fixed actions that have a value."""
    rule, rivals = valuation.scores(chosen, expected), _rivals(study, valuation, chosen, valued)
    references, critical = [], valuation.whole.critical_value(max(len(rivals), 2))
    for label, kind, mix in rivals:
        lead = valuation.lead(rule, mix).within(critical).affine(-1)
        assert lead.upper is not None
        references.append(Reference(label, kind, lead.estimate, lead.upper, lead.lower))
    least = max((reference.estimate for reference in references), default=0.0)
    return Regret(references, *_bounds(study, valuation, chosen, expected, pricing, least))


def _rivals(
    study: Study, valuation: Valuation, chosen: Integers, valued: list[int]
) -> list[tuple[Label, Kind, Mix]]:
    labels, limits = study.actions.labels, study.objective.limits
    rivals: list[tuple[Label, Kind, Mix]] = [
        (labels[action], "action", always)
        for action in valued
        if limits.allow((always := valuation.always(action)).shares)
    ]
    if limits.allow(limits.shares(study.nuisances.actions)):
        rivals.append(("logging", "logging", valuation.logging))
    shares = limits.shares(chosen[valuation.judged])
    if limits.exist and shares.max() < 1 and {*np.flatnonzero(shares).tolist()} <= {*valued}:
        rivals.append(("random", "random", Mix(shares)))
    return rivals


def _bounds(
    study: Study,
    valuation: Valuation,
    chosen: Integers,
    expected: Floats | None,
    pricing: Pricing | None,
    least: float,
) -> tuple[regret.LocalRegret, regret.OptimalRegret]:
    """A rule within the limits pays no more at their prices than they allow. So its lead is at most
    its lead after paying, plus whatever the policy leaves unspent. Neither bound is under `least`.
    """
    test, confidence = valuation.test, valuation.whole.confidence
    prices, unspent = np.zeros(len(study.actions.labels)), 0.0
    if pricing:
        prices, paid = pricing.prices, valuation.whole.rows.critical_value / len(chosen) ** 0.5
        unspent = pricing.allowed - prices[chosen].mean() + paid * prices[chosen].std()
        unspent = max(float(unspent), 0) * len(chosen) / len(valuation.whole.nuisances)
    direct = None if expected is None else expected[test] - prices[chosen[test]]
    points = study.points(test)
    cells = regret.find_cells(points, study.scaling)
    estimator = ValueEstimator(valuation.held_out.nuisances.priced(prices), confidence)
    rule = estimator.nuisances.of(chosen[test], direct)
    local = regret.local_regret(estimator, rule, chosen[test], cells)
    local = regret.LocalRegret(max(local.upper + unspent, least), local.n_cells)
    # This one measures the errors of the reward model that never saw these rows.
    estimator = ValueEstimator(study.nuisances.take(test).priced(prices), confidence)
    rule = estimator.nuisances.of(chosen[test], direct)
    optimal = regret.optimal_regret(estimator, rule, points, _between_doses(study, test) + unspent)
    if optimal.upper is not None and optimal.upper < local.upper:
        optimal = regret.OptimalRegret(local.upper, optimal.assumes)
    return local, optimal


def _between_doses(study: Study, test: Integers) -> float:
    """Return twice what the reward model expects from doses between the intervals' middles."""
    if not isinstance(doses := study.actions, Doses):
        return 0.0
    fine = np.linspace(doses.edges[:-1], doses.edges[1:], 5).ravel()
    heads = study.rewards.scores[test]
    best = [
        (
            study.objective.sign * study.log.reward.decode(heads @ doses.mask(pd.Series(grid)).T)
        ).amax(1)
        for grid in (np.r_[fine, doses.labels], doses.labels)
    ]
    return 2 * float((best[0] - best[1]).mean())
