"""Stage 2: start from the softmax of the rewards, raise the doubly robust value, meet limits."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, in_batches
from lowfold.control import Control
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.neural import RATE, fold_scores
from lowfold.learners.sizing import NetworkSize
from lowfold.policy.limits.prices import Pricing, price_actions, rough_prices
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
"""As a share of the default temperature."""


@dataclass(frozen=True)
class AppliedRule:
    """A rule whose offsets meet the limits on the log, and what it gives the log's rows."""

    rule: Rule
    logits: Floats
    """Before the offsets."""
    chosen: Integers
    beyond: Flags
    """Where the log does not support the action chosen."""
    pricing: Pricing


def learn_rule(study: Study, learn: Integers, temperature: float | None, control: Control) -> Rule:
    objective, scaling, limits = study.objective, study.scaling, study.objective.limits
    # Theorem 6.2 cools the softmax as fast as the rewards' error falls.
    default = float(study.log.reward.scale * scaling.n_rows ** (-scaling.regression_rate / 2))
    temperature = temperature or default
    has_room = limits.room(len(study.nuisances)) > 0
    rule = Rule(
        actions=study.actions,
        reward=study.log.reward,
        rewards=study.rewards.blend,
        logging=study.logging,
        sign=objective.sign,
        costs=torch.from_numpy(objective.costs),
        temperature=temperature,
        correction=None if control.late() else train_correction(study, learn, temperature, control),
        offsets=torch.from_numpy(np.where(has_room, 0.0, -np.inf)),
        dither=DITHER * default / temperature * bool(limits.exist or np.ptp(limits.costs)),
        extrapolates=objective.extrapolates,
    )
    return with_tensors(rule, Tensor.cpu)


def apply_rule(rule: Rule, study: Study) -> AppliedRule:
    """Raises `InvalidInput` if the limits cannot all hold on the log."""
    data, limits = study.log.data, study.objective.limits
    hashes = data.feature_hashes
    logits, supported = for_serving(rule).decide_all(data.rows, hashes)
    pricing = price_actions(logits, hashes, limits, rule.dither)
    chosen = (logits + pricing.offsets).argmax(1)
    # An action that no row of the log can afford must stay shut on rows that are yet to come.
    offsets = np.where(limits.open(len(chosen)), pricing.offsets, -np.inf)
    rule = replace(rule, offsets=rule.offsets + torch.from_numpy(offsets))
    beyond = ~supported[np.arange(len(chosen)), chosen]
    return AppliedRule(rule, logits, chosen, beyond, pricing.times(rule.temperature))


def train_correction(
    study: Study, learn: Integers, temperature: float, control: Control
) -> Correction | None:
    """Train a network on Eq. 6.8's value, and keep it at the point where it validates best.

    Under limits each action is charged its price, so that the network mends the borders that count.
    """
    rows = np.sort(control.random("climb").permutation(learn)[:MOST_ROWS])
    nuisances, transform = study.nuisances.take(rows), study.rewards.trial.leading_transform
    utilities = np.where(nuisances.supported, nuisances.expected, -np.inf)
    nuisances = nuisances.priced(rough_prices(utilities, study.objective.limits))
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
