"""Stage 1 of Algorithms 1 and 2: fit rewards and propensities, and score every row."""

from dataclasses import dataclass, replace

import numpy as np
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.geometry.metric import fit_metric
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.policy.actions import Actions, Arms, every_mask, n_intervals
from lowfold.policy.goal import Goal, PolicyObjective, objective_of
from lowfold.policy.log import Log, first_actions, require_two_actions
from lowfold.policy.nuisances.calibration import calibrated
from lowfold.policy.nuisances.pooled import MOST_POOLED, Pool
from lowfold.policy.nuisances.propensities import Logging, Propensities, fit_propensities
from lowfold.policy.nuisances.rewards import (
    CrossFit,
    Observation,
    fit_observation,
    fit_rewards,
    rewards_of,
    settle_intervals,
)
from lowfold.policy.presets import PRESETS
from lowfold.policy.scores import Nuisances, residual_noise


@dataclass(frozen=True)
class Study:
    log: Log
    actions: Actions
    objective: PolicyObjective
    geometry: GeometrySummary
    rewards: CrossFit
    logging: Logging
    nuisances: Nuisances
    """From the rows that teach the rule, and no others: for learning, and for ranking rows."""
    pooled: Nuisances
    """From every row but a row's own group, and so steadier: for valuing what is already fixed."""

    @property
    def scaling(self) -> Scaling:
        return self.rewards.setting.scaling

    def points(self, rows: Integers) -> Tensor:
        """Return these rows in the geometry's metric: a representation could hide its errors."""
        return self.log.data.rows[rows] * fit_metric(self.log.data.encoder).weights.float()


def study_log(
    log: Log,
    goal: Goal,
    learn: Integers,
    options: Options,
    control: Control,
    settled: Actions | None = None,
) -> Study:
    """Only the rows `learn` teach the models. `settled` actions are those of another study."""
    geometry = summarise(log.data.encoder, log.data.rows, options.confidence, control.device)
    scaling = options.scaling(len(log.rewards), geometry)
    actions = settled or first_actions(log, n_intervals(scaling))
    require_two_actions(log, actions)
    objective_of(log, actions, goal)
    # Named actions do not wait for the rewards, so a log with no overlap is refused sooner.
    early = isinstance(actions, Arms)

    def logging(start: float) -> Propensities:
        part = control.part(start, start + 0.25, "learning how actions were chosen").as_one_stage()
        return fit_propensities(log, actions, learn, scaling, part)

    propensities = logging(0.0) if early else None
    start = 0.25 * early
    final = len(learn) < len(log.rewards) and PRESETS[control.effort].refits_rewards
    part = control.part(start, start + 0.7, "learning the rewards").as_one_stage()
    rewards = fit_rewards(log, actions, learn, scaling, part, final)
    actions = settled or settle_intervals(log, actions, rewards)
    propensities, objective = propensities or logging(0.7), objective_of(log, actions, goal)
    part = control.part(0.95, 1.0, "weighting for missing rewards").as_one_stage()
    observation = fit_observation(log, actions, learn, scaling, part)

    def nuisances(heads: Tensor, propensities: Propensities, observation: Observation) -> Nuisances:
        return _nuisances(log, actions, objective, heads, rewards.folds, propensities, observation)

    searched = nuisances(rewards.scores, propensities, observation)
    if isinstance(actions, Arms) and len(learn) < len(log.rewards):
        rewards = calibrated(log, objective, rewards, searched, learn)
        searched = nuisances(rewards.scores, propensities, observation)
    pooled = searched
    if len(log.rewards) <= MOST_POOLED:
        pool = Pool(log, actions)
        if log.roles.propensity is None:
            propensities = pool.propensities(propensities)
        if not log.observed.all():
            marks = observation.share.outputs(log.observed[:, None].astype(np.float64))
            scores = pool.heads(marks, np.ones(len(marks)), observation.scores)
            observation = replace(observation, scores=scores)
        weighted = nuisances(rewards.scores, propensities, observation)
        weights = weighted.inverse_propensity * weighted.inverse_observed
        heads = pool.heads(log.reward.outputs(log.rewards[:, None]), weights, rewards.scores)
        pooled = nuisances(heads, propensities, observation)
    return Study(log, actions, objective, geometry, rewards, propensities.model, searched, pooled)


def _nuisances(
    log: Log,
    actions: Actions,
    objective: PolicyObjective,
    heads: Tensor,
    folds: Integers,
    propensities: Propensities,
    observation: Observation,
) -> Nuisances:
    given = actions.find(log.logged)
    observed = rewards_of(observation.share, observation.scores, actions, log.logged)
    as_logged = rewards_of(log.reward, heads, actions, log.logged)
    residuals = objective.sign * (log.rewards - as_logged) * log.observed
    floors = propensities.model.floors.numpy()[given]
    return Nuisances(
        actions=given,
        expected=objective.sign * log.reward.decode(heads @ every_mask(actions).T).numpy()
        - objective.costs,
        expected_as_logged=objective.sign * as_logged - objective.costs[given],
        residuals=residuals,
        noise=residual_noise(given, residuals, log.observed),
        inverse_observed=log.observed / observed,
        recorded=observation.recorded,
        propensities=propensities.every.numpy(),
        inverse_propensity=1 / np.maximum(propensities.logged, floors),
        clipped=propensities.logged < floors,
        supported=propensities.supported,
        groups=log.data.groups,
        folds=folds,
        confounded=np.zeros(len(given)),
    )
