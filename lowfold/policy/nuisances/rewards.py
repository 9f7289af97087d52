"""The reward model: the supervised learners, with a shared head and heads for the action."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import Control
from lowfold.learners.options import Options, Setting
from lowfold.learners.sample import LabelledSample
from lowfold.learners.sizing import Scaling
from lowfold.losses.masked import MaskedSquaredError, masked_targets
from lowfold.policy.actions import Actions, Arms, cut_doses, every_mask
from lowfold.policy.log import Log
from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.blend import Blend
from lowfold.selection.refit import finish
from lowfold.selection.search import Trial, run_trial
from lowfold.selection.space import BUILT_IN, SearchSpace

LEAST_OBSERVED = 0.05
BINNING_LOSS = 0.05
"""Intervals are fine enough once rounding doses to them adds only this share of squared error."""
ROWS_AN_INTERVAL = 150


@dataclass(frozen=True)
class CrossFit:
    """A model learnt from some rows, with scores for every row from a fit that left it out."""

    setting: Setting
    trial: Trial
    blend: Blend
    scores: Tensor
    folds: Integers
    """Rows of one fold were scored by the same fit. Those that none learnt have fold -1."""


@dataclass(frozen=True)
class Observation:
    """A model of whether a row has its reward, with heads for the action as the reward's has."""

    share: NumberTargets
    scores: Tensor
    recorded: Flags
    """(rows, actions): whether such a row's reward is ever there."""


def cross_fit(
    log: Log,
    setting: Setting,
    sample: LabelledSample,
    learnt: Integers,
    control: Control,
    final: bool,
    space: SearchSpace = BUILT_IN,
) -> CrossFit:
    """`sample` holds the rows `learnt`. A `final` model is fitted again to them all."""
    trial = run_trial(setting, sample, control.part(0.0, 0.75 if final else 1.0), space)
    blend = trial.blend
    if final:
        part = control.part(0.75, 1.0, "training on all rows")
        blend = finish([trial], setting, sample, part)[0]
    folds = np.full(len(log.data.rows), -1)
    folds[learnt] = sample.folds.cpu().numpy()
    scores, others = torch.empty(len(folds), sample.n_outputs), np.flatnonzero(folds < 0)
    scores[learnt], scores[others] = trial.out_of_fold.cpu(), blend.scores(log.data.rows[others])
    return CrossFit(setting, trial, blend, scores, folds)


def reward_sample(log: Log, actions: Actions, rows: Integers, control: Control) -> LabelledSample:
    return _sample(log, actions, log.reward.outputs(log.rewards[:, None]), rows, control)


def fit_rewards(
    log: Log, actions: Actions, learn: Integers, scaling: Scaling, control: Control, final: bool
) -> CrossFit:
    rows = learn[log.observed[learn]]
    setting = Setting(log.data.encoder, log.reward, MaskedSquaredError(), Options(), scaling)
    return cross_fit(log, setting, reward_sample(log, actions, rows, control), rows, control, final)


def rewards_of(reward: NumberTargets, heads: Tensor, actions: Actions, cells: pd.Series) -> Floats:
    """Return each row's expected reward for its own cell's action."""
    return reward.decode((heads * actions.mask(cells)).sum(1, keepdim=True))[:, 0].numpy()


def settle_intervals(log: Log, actions: Actions, rewards: CrossFit) -> Actions:
    """Add intervals for as long as the rewards, out of fold, show that they are too coarse."""
    if isinstance(actions, Arms):
        return actions
    rows = np.flatnonzero(rewards.folds >= 0)
    logged, heads = log.logged.iloc[rows], rewards.scores[rows]

    def error(cells: pd.Series) -> float:
        return float(np.var(rewards_of(log.reward, heads, actions, cells) - log.rewards[rows]))

    for count in [round(factor * len(actions.labels)) for factor in (1.5, 2, 3)]:
        rounded = pd.Series(np.array(actions.labels)[actions.find(logged)])
        if (
            error(rounded) <= (1 + BINNING_LOSS) * error(logged)
            or len(rows) < ROWS_AN_INTERVAL * count
        ):
            break
        actions = cut_doses(log.logged, count)
    return actions


def fit_observation(
    log: Log, actions: Actions, learn: Integers, scaling: Scaling, control: Control
) -> Observation:
    rate, every = log.observed.mean(), every_mask(actions)
    marks, least = torch.from_numpy(log.observed[:, None]).double(), min(LEAST_OBSERVED, rate / 5)
    share = NumberTargets(("",), marks.mean(0), marks.std(0), *marks.new_tensor([[least], [1]]))
    heads = torch.zeros(len(marks), every.shape[1])
    if not log.observed[learn].all():
        control = replace(control.without_curve(), effort="fast")
        sample = _sample(log, actions, share.outputs(marks.numpy()), learn, control)
        setting = Setting(log.data.encoder, share, MaskedSquaredError(), Options(), scaling)
        heads = cross_fit(log, setting, sample, learn, control, final=False).scores
    return Observation(share, heads, share.decode(heads @ every.T).numpy() >= 2 * least)


def _sample(
    log: Log, actions: Actions, values: Tensor, rows: Integers, control: Control
) -> LabelledSample:
    return replace(
        log.data.sample(rows, control),
        targets=masked_targets(values[rows], actions.mask(log.logged.iloc[rows])).to(
            control.device
        ),
        loss=MaskedSquaredError(),
    )
