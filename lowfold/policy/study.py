"""Stage 1 of Algorithms 1 and 2: fit rewards and propensities, and score every row."""

from dataclasses import dataclass

import numpy as np
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import Control
from lowfold.errors import InvalidInput
from lowfold.geometry.metric import fit_metric
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.policy.actions import Actions, Arms, every_mask, n_intervals
from lowfold.policy.log import Goal, Log, by_action, positions, require_two_actions
from lowfold.policy.propensities import Logging, Propensities, fit_propensities
from lowfold.policy.rewards import (
    CrossFit,
    first_actions,
    fit_rewards,
    presence,
    rewards_of,
    settle_intervals,
)
from lowfold.policy.scores import Nuisances, residual_noise


@dataclass(frozen=True)
class Terms:
    """The goal, as one number for each action."""

    sign: int
    costs: Floats
    caps: Floats
    baseline: int


@dataclass(frozen=True)
class Study:
    log: Log
    actions: Actions
    terms: Terms
    geometry: GeometrySummary
    rewards: CrossFit
    logging: Logging
    nuisances: Nuisances

    @property
    def scaling(self) -> Scaling:
        return self.rewards.setting.scaling

    def points(self, rows: Integers) -> Tensor:
        """Return these rows in the geometry's metric: a representation could hide its errors."""
        return self.log.data.rows[rows] * fit_metric(self.log.data.encoder).weights.float()


def study_log(log: Log, goal: Goal, learn: Integers, options: Options, control: Control) -> Study:
    """Only the rows `learn` teach the models."""
    geometry = summarise(log.data.encoder, log.data.rows, options.confidence, control.device)
    scaling = options.scaling(len(log.rewards), geometry)
    actions = first_actions(log, n_intervals(scaling))
    require_two_actions(log, actions)
    _terms(log, actions, goal)
    # Named actions do not wait for the rewards, so a log with no overlap is refused sooner.
    early = isinstance(actions, Arms)

    def logging(start: float) -> Propensities:
        part = control.part(start, start + 0.25, "learning how actions were chosen").as_one_stage()
        return fit_propensities(log, actions, learn, scaling, part)

    propensities = logging(0.0) if early else None
    start, final = 0.25 * early, len(learn) < len(log.rewards) and control.effort != "fast"
    part = control.part(start, start + 0.7, "learning the rewards").as_one_stage()
    rewards = fit_rewards(log, actions, learn, scaling, part, final)
    actions = settle_intervals(log, actions, rewards)
    propensities, terms = propensities or logging(0.7), _terms(log, actions, goal)
    part = control.part(0.95, 1.0, "weighting for missing rewards").as_one_stage()
    present = presence(log, actions, learn, scaling, part)
    nuisances = _nuisances(log, actions, terms, rewards, propensities, present)
    return Study(log, actions, terms, geometry, rewards, propensities.model, nuisances)


def _terms(log: Log, actions: Actions, goal: Goal) -> Terms:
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
    return Terms(goal.sign, by_action(actions, "costs", goal.costs, 0.0), caps, baseline)


def _nuisances(
    log: Log,
    actions: Actions,
    terms: Terms,
    rewards: CrossFit,
    propensities: Propensities,
    present: tuple[Floats, Flags],
) -> Nuisances:
    given, heads = actions.find(log.logged), rewards.scores
    as_logged = rewards_of(log.reward, heads, actions, log.logged)
    residuals = terms.sign * (log.rewards - as_logged) * log.observed
    floors = propensities.model.floors.numpy()[given]
    return Nuisances(
        actions=given,
        expected=terms.sign * log.reward.decode(heads @ every_mask(actions).T).numpy()
        - terms.costs,
        expected_as_logged=terms.sign * as_logged - terms.costs[given],
        residuals=residuals,
        noise=residual_noise(given, residuals, log.observed),
        inverse_observed=log.observed / present[0],
        recorded=present[1],
        propensities=propensities.every.numpy(),
        inverse_propensity=1 / np.maximum(propensities.logged, floors),
        clipped=propensities.logged < floors,
        supported=propensities.model.supported(propensities.every).numpy(),
        groups=log.data.groups,
        folds=rewards.folds,
    )
