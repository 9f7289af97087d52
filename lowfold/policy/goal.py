"""What the user wants from a log."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from lowfold.arrays import Floats
from lowfold.errors import InvalidInput
from lowfold.policy.actions import Actions, Arms
from lowfold.policy.log import Log, by_action, positions
from lowfold.spelling import Label


@dataclass(frozen=True)
class Goal:
    """Inside, everything is a utility to be made large: sign × reward − cost."""

    sign: int = 1
    costs: Mapping[str, float] = field(default_factory=dict)
    max_share: Mapping[str, float] = field(default_factory=dict)
    temperature: float | None = None
    baseline: Label | None = None


@dataclass(frozen=True)
class PolicyObjective:
    """The goal, as one number for each action."""

    sign: int
    costs: Floats
    caps: Floats
    baseline: int


def objective_of(log: Log, actions: Actions, goal: Goal) -> PolicyObjective:
    caps = by_action(actions, "max_share", goal.max_share, 1.0)
    if caps.sum() < 1 - 1e-9:
        raise InvalidInput(
            "bad_max_share",
            f"`max_share` adds up to {caps.sum():g}, so some rows could get no action. Raise a "
            "share, or leave one action without a limit.",
        )
    baseline = len(actions.labels) // 2
    if goal.baseline is not None:
        baseline = int(positions(actions, "`baseline`", [goal.baseline])[0])
    elif isinstance(actions, Arms):
        baseline = int(np.bincount(actions.find(log.logged)).argmax())
    return PolicyObjective(goal.sign, by_action(actions, "costs", goal.costs, 0.0), caps, baseline)
