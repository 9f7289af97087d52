"""What a rule uses of its limits, and what the best rule would be worth at other budgets."""

from dataclasses import dataclass, replace

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.intervals import Interval
from lowfold.policy.limits.prices import least_cost, price_actions
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.rounding import rounded_for
from lowfold.policy.study import Study
from lowfold.spelling import Label

N_BUDGETS = 9


@dataclass(frozen=True)
class Cap:
    """One entry of `max_share`."""

    action: Label
    """The action."""
    max_share: float
    """The greatest share of rows that may get it."""
    share: float
    """The share of the log's rows that the policy gives it."""


@dataclass(frozen=True)
class LimitsUsed:
    """What the policy uses of its limits, on the log's rows."""

    cost: float
    """Its average cost for a row."""
    budget: float | None
    """The most that this may be."""
    caps: list[Cap]
    """The capped actions."""
    logging_within: bool
    """Whether the logged actions meet the limits. If not, `gain` is not a like comparison."""


@dataclass(frozen=True)
class BudgetPoint:
    """The rule that the same models give at one budget, within the same caps."""

    budget: float
    """The most that it may cost for a row."""
    cost: float
    """What it does cost."""
    value: Interval
    """Its mean reward, after costs."""


def limits_used(study: Study, chosen: Integers) -> LimitsUsed | None:
    if not (limits := study.objective.limits).exist:
        return None
    shares = limits.shares(chosen)
    caps = zip(limits.labels, limits.caps.tolist(), shares.tolist(), strict=True)
    return LimitsUsed(
        float(shares @ limits.costs),
        limits.budget,
        [Cap(*entry) for entry in caps if entry[1] < 1],
        limits.allow(limits.shares(study.nuisances.actions)),
    )


def budget_curve(
    study: Study,
    valuation: Valuation,
    logits: Floats,
    dither: float,
    chosen: Integers,
    control: Control,
) -> list[BudgetPoint] | None:
    """Run from the least that can be spent to where more would not be. `chosen` is the policy.

    `logits` are free of any budget. Returns None if there is nothing to choose between.
    """
    limits, hashes = study.objective.limits, study.log.data.feature_hashes
    if not np.ptp(limits.costs):
        return None

    def point(budget: float | None, given: Integers) -> BudgetPoint:
        cost = float(limits.shares(given) @ limits.costs)
        value = valuation.interval(valuation.scores(given)).affine(study.objective.sign)
        return BudgetPoint(cost if budget is None else budget, cost, value)

    def best(budget: float | None) -> list[BudgetPoint]:
        try:
            pricing = price_actions(logits, hashes, replace(limits, budget=budget), dither)
        except InvalidInput:  # Rows with equal features may leave no rule at the least cost.
            return []
        return [point(budget, (logits + pricing.offsets).argmax(1))]

    own = point(limits.budget, chosen)
    top = next(iter(best(None)), own) if limits.budget is not None else own
    least = least_cost(np.isfinite(logits), limits)
    budgets, step = np.linspace(least, top.cost, N_BUDGETS, retstep=True)
    points = [own, top] if top.cost > own.budget else [own]
    # People will type these in. The least is exact, since no rule could meet a lower one.
    between = [rounded_for(budget, top.cost - least) for budget in budgets[1:-1].tolist()]
    for budget in sorted({least, *between}):
        near = step / 2 if budget > least else 0
        if min(abs(budget - other.budget) for other in points) > near and not control.late():
            points += best(budget)
    return sorted(points, key=lambda entry: entry.budget) if len(points) > 1 else None
