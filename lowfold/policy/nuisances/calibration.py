"""Holds the reward model's differences between named actions to the doubly robust scores.

The model is fitted to the rewards, of which those differences are a small part. So their averages
keep some of its shrinkage and of any confounding, and their changes from row to row keep some
noise, which would make a rule with needless exceptions.
"""

from dataclasses import replace

import numpy as np
import torch

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.policy.actions import Arms, every_mask
from lowfold.policy.goal import PolicyObjective
from lowfold.policy.log import Log
from lowfold.policy.nuisances.rewards import CrossFit
from lowfold.policy.scores import Nuisances, ValueEstimator, residual_noise

HALF_TRUSTED = 1.5
"""Effects that vary by this many standard errors keep half their spread. More gives simpler rules,
and misses more of a weak difference."""
MOST_AVERAGED = 2000
"""The rows over which the model's own averages are taken. More only cost time."""


def calibrated(
    log: Log,
    objective: PolicyObjective,
    rewards: CrossFit,
    nuisances: Nuisances,
    rows: Integers,
    *,
    shrink: bool = True,
) -> CrossFit:
    """Only `rows` have a say. Without `shrink`, only the actions' averages change."""
    arms, sign = Arms(objective.limits.labels), objective.sign
    taken = nuisances.take(rows)
    noise = residual_noise(taken.actions, taken.residuals, taken.inverse_observed > 0)
    estimator = ValueEstimator(replace(taken, noise=noise), 0.95)
    some = rows[spread_rows(len(rows), MOST_AVERAGED).numpy()]
    served = rewards.blend.scores(log.data.rows[some])
    fitted = sign * log.reward.decode(served @ every_mask(arms).T).mean(0).numpy()
    moves = level_moves(estimator, nuisances.expected[some].mean(0) + objective.costs, fitted)
    shifts = (sign * torch.from_numpy(moves) / log.reward.scale).to(served)
    # The first head is the actions' mean, and each of the others one action's difference from it.
    factors = served.new_tensor([1.0] + [trusted_spread(estimator) if shrink else 1.0] * len(moves))
    offset = (1 - factors) * served.mean(0) + torch.cat([shifts.mean()[None], shifts])
    blend = rewards.blend
    blend = replace(
        blend,
        components=tuple(
            replace(part, weight=part.weight * factors.to(part.weight)) for part in blend.components
        ),
        offset=blend.offset * factors.to(blend.offset) + offset.to(blend.offset),
    )
    return replace(rewards, blend=blend, scores=rewards.scores * factors + offset)


def trusted_spread(estimator: ValueEstimator) -> float:
    """Return the share to keep of how the effects vary, by how clearly the scores vary with them.

    It is never zero, since under a cap even a doubtful order of the rows is better than none.
    """
    nuisances = estimator.nuisances
    varying = nuisances.expected - nuisances.expected.mean(1, keepdims=True)
    varying -= varying.mean(0)
    as_logged = varying[np.arange(len(varying)), nuisances.actions]
    weights = as_logged * nuisances.inverse_propensity * nuisances.inverse_observed
    products = np.square(varying).sum(1) + weights * nuisances.residuals
    evidence = max(products.mean() / (estimator.rows.standard_error(products) + 1e-300), 1.0)
    return float(1 / (1 + (HALF_TRUSTED / evidence) ** 4))


def level_moves(estimator: ValueEstimator, out_of_fold: Floats, served: Floats) -> Floats:
    """Return how far to move each action from the served model's average to the scores' average.

    It goes as much of the way as the actions differ beyond their noise. Among many that do alike,
    going all the way would only make the luckiest look best.
    """
    nuisances, values = estimator.nuisances, served.copy()
    variances = np.full(len(served), np.inf)
    for action in np.unique(nuisances.actions[nuisances.inverse_observed > 0]):
        weights = nuisances.of(action).weights
        weights /= weights.mean()
        miss = np.mean(weights * nuisances.residuals)
        values[action] = out_of_fold[action] + miss
        error = estimator.error_of(weights * (nuisances.residuals - miss), weights, 0)
        variances[action] = error**2 + 1e-300
    if (seen := np.isfinite(variances)).sum() < 2:
        return np.zeros(len(served))
    between = max(values[seen].var(ddof=1) - variances[seen].mean(), 0)
    return np.asarray((values - served) * between / (between + variances))
