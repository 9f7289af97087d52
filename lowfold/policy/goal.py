"""What the user wants from a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.policy.actions import Actions, Arms
from lowfold.policy.limits.constraints import Limits
from lowfold.policy.log import FEWEST_AN_ACTION, Log, by_action, positions
from lowfold.spelling import Label


@dataclass(frozen=True)
class Goal:
    """Inside, everything is a utility to be made large: sign × reward − cost."""

    sign: int = 1
    costs: Mapping[str, float] = field(default_factory=dict)
    max_share: Mapping[str, float] = field(default_factory=dict)
    budget: float | None = None
    temperature: float | None = None
    baseline: Label | None = None
    extrapolates: bool = False
    """Whether the rule may give an action to rows on which the log does not support it."""

    def limits(self, actions: Actions, counts: Integers | None = None) -> Limits:
        """`counts` are of each action's rewards. Raises `InvalidInput` if limits cannot hold."""
        caps = by_action(actions, "max_share", self.max_share, 1.0)
        costs = by_action(actions, "costs", self.costs, 0.0)
        rare = () if counts is None else np.flatnonzero(counts < FEWEST_AN_ACTION).tolist()
        limits = Limits(actions.labels, caps, costs, self.budget, tuple(rare))
        limits.require_feasible()
        return limits


@dataclass(frozen=True)
class PolicyObjective:
    """The goal, in terms of the log's actions."""

    sign: int
    limits: Limits
    baseline: int
    extrapolates: bool

    @property
    def costs(self) -> Floats:
        return self.limits.costs


def objective_of(log: Log, actions: Actions, goal: Goal) -> PolicyObjective:
    baseline = len(actions.labels) // 2
    if goal.baseline is not None:
        baseline = int(positions(actions, "`baseline`", [goal.baseline])[0])
    elif isinstance(actions, Arms):
        baseline = int(np.bincount(actions.find(log.logged)).argmax())
    limits = goal.limits(actions, log.counts(actions))
    return PolicyObjective(goal.sign, limits, baseline, goal.extrapolates)
