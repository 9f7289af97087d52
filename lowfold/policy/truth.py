"""A policy's true value and regret on the generated problem that it learnt."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats
from lowfold.policy.goal import Goal
from lowfold.policy.model import PolicyModel
from lowfold.policy.roles import LogRoles
from lowfold.storage import for_serving
from lowfold.synthetic.generator import Generator

FRESH_ROWS = 10_000


@dataclass(frozen=True)
class PolicyTruth:
    """Measured on fresh rows, with the problem's own noiseless rewards."""

    value: float
    """The policy's mean reward."""
    regret: float
    """How much more the best action for every row would give."""


def policy_truth(
    model: PolicyModel, roles: LogRoles, goal: Goal, generator: Generator
) -> PolicyTruth | None:
    """Return None unless the job sought the problem's own greatest reward, with no limits."""
    if (
        (roles.action, roles.reward) != ("action", "reward")
        or goal.sign < 0
        or goal.costs
        or goal.max_share
    ):
        return None
    fresh = generator.fresh(FRESH_ROWS)
    labels: Floats = np.array(model.rule.actions.labels, dtype=np.float64)
    chosen = labels[for_serving(model).decide(fresh.frame).chosen]
    value = float(generator.rewards(fresh.latent, chosen).mean())
    return PolicyTruth(value, float(generator.best_rewards(fresh.latent).mean()) - value)
