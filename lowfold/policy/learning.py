"""Stage 2: start from the softmax of the rewards, raise the doubly robust value, meet the caps."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, in_batches
from lowfold.control import Control
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.neural import RATE, fold_scores
from lowfold.learners.sizing import NetworkSize
from lowfold.policy.presets import PRESETS
from lowfold.policy.rule import Correction, Rule
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import Study
from lowfold.storage import for_serving, with_tensors
from lowfold.training.trainer import N_CHECKS, Regulariser, Schedule, train

LEAST_STANDARD_ERRORS = 2.0
"""The correction is kept only if, out of fold, it gains this many standard errors. The scores are
far noisier than the rewards, so a smaller gain is usually luck."""
N_VALIDATIONS = 4
MOST_ROWS = 50_000
DITHER = 1e-3
MOST_ROUNDS = 300


def learn_rule(study: Study, learn: Integers, temperature: float | None, control: Control) -> Rule:
    objective, scaling = study.objective, study.scaling
    # Theorem 6.2 cools the softmax as fast as the rewards' error falls.
    temperature = temperature or float(
        study.log.reward.scale * scaling.n_rows ** (-scaling.regression_rate / 2)
    )
    rule = Rule(
        actions=study.actions,
        reward=study.log.reward,
        rewards=study.rewards.blend,
        logging=study.logging,
        sign=objective.sign,
        costs=torch.from_numpy(objective.costs),
        temperature=temperature,
        correction=None if control.late() else train_correction(study, learn, temperature, control),
        offsets=torch.zeros(len(objective.costs), dtype=torch.float64),
        dither=DITHER * bool((objective.caps < 1).any()),
    )
    return with_tensors(rule, Tensor.cpu)


def applied(rule: Rule, study: Study, rows: Integers) -> tuple[Rule, Integers]:
    """Return the rule with offsets that meet the caps on these rows, and what it gives them."""
    data = study.log.data
    logits = for_serving(rule).all_logits(data.rows[rows], data.feature_hashes[rows])
    offsets = torch.from_numpy(meet_caps(logits.numpy(), study.objective.caps))
    return replace(rule, offsets=offsets), (logits + offsets).argmax(1).numpy()


def meet_caps(logits: Floats, caps: Floats) -> Floats:
    """Lower each crowded action's offset until the rows that gain least from it have left.

    Rows with no other supported action cannot leave, so a cap may stay unmet.
    """
    # An action capped at nothing must stay shut on rows that are yet to come.
    offsets, room = np.where(caps > 0, 0.0, -1e9), np.floor(caps * len(logits) + 1e-9).astype(int)
    # Caps that add up to one leave no slack, so rounding must not take room away.
    room += (room.sum() < len(logits)) * (caps > 0)
    for _ in range(MOST_ROUNDS):
        before = offsets.copy()
        counts = np.bincount((logits + offsets).argmax(1), minlength=len(caps))
        for action in np.flatnonzero(counts > room):
            shifted = logits + offsets
            leads = shifted[:, action] - np.delete(shifted, action, axis=1).max(1)
            leads = -np.sort(-leads)
            stays = max(room[action], np.isposinf(leads).sum())
            if stays < len(leads) and leads[stays] >= 0:
                above = leads[:stays][(leads[:stays] > leads[stays]) & np.isfinite(leads[:stays])]
                step = (above[-1] - leads[stays]) / 2 if len(above) else 1e-6
                offsets[action] -= leads[stays] + step
        if (offsets == before).all():
            break
    return offsets


def train_correction(
    study: Study, learn: Integers, temperature: float, control: Control
) -> Correction | None:
    """Train a network on Eq. 6.8's value, and keep it at the point where it validates best."""
    rows = np.sort(control.random("climb").permutation(learn)[:MOST_ROWS])
    nuisances, transform = study.nuisances.take(rows), study.rewards.trial.leading_transform
    estimator, n_actions = ValueEstimator(nuisances, 0.95), nuisances.expected.shape[1]
    values = np.stack([nuisances.values(nuisances.of(a)) for a in range(n_actions)], axis=1)
    values -= values.mean(1, keepdims=True)
    gains = torch.from_numpy(values / (values.std() + 1e-300)).float().to(control.device)
    start = (nuisances.expected - nuisances.expected.max(1, keepdims=True)) / temperature
    start = np.where(nuisances.supported, start, -np.inf)
    offsets = torch.from_numpy(start).float().to(control.device)
    sample = replace(study.log.data.sample(rows, control), targets=gains)
    best: tuple[float, Feedforward | None] = (0.0, None)
    n_checks = 0

    def loss(outputs: Tensor, picked: Tensor) -> Tensor:
        return -((outputs + offsets[picked]).softmax(2) * gains[picked]).sum(2)

    def watch(networks: Feedforward, step: int, done: float) -> None:
        nonlocal best, n_checks
        n_checks += 1
        if n_checks % (N_CHECKS // N_VALIDATIONS) == 0:
            chosen = (fold_scores(networks, transform, sample) + offsets).argmax(1).cpu().numpy()
            gain = nuisances.of(chosen) - nuisances.of(start.argmax(1))
            if estimator.mean(gain) > max(LEAST_STANDARD_ERRORS * estimator.error(gain), best[0]):
                best = (estimator.mean(gain), with_tensors(networks, Tensor.clone))

    inputs, folds = in_batches(transform, sample.rows), sample.folds.cpu().numpy()
    learnt = [np.flatnonzero(folds != fold) for fold in range(sample.n_folds)]
    random = control.random("correction")
    networks = new_feedforward(len(learnt), inputs.shape[1], NetworkSize(2, 32), n_actions, random)
    steps = PRESETS[control.effort].correction_steps_per_root_row * len(rows) ** 0.5
    schedule = Schedule(max(round(steps), 40), RATE)
    regularisers = [Regulariser(0.1, 0.2)] * len(learnt)
    train(networks, inputs, learnt, regularisers, loss, schedule, control, watch=watch)
    return None if best[1] is None else Correction(transform, best[1])
