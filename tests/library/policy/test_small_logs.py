from dataclasses import replace

import numpy as np
import pytest
import torch

from benchmarks.policy_small import EFFECT, confounded, least_squares, trial
from lowfold.control import Control
from lowfold.learners.options import Options
from lowfold.policy.goal import Goal
from lowfold.policy.log import read_log
from lowfold.policy.nuisances.bases import bases_of
from lowfold.policy.nuisances.evidence import credence, mixed
from lowfold.policy.nuisances.left_out import fit_left_out
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import study_log


@torch.no_grad()
def studied(log, seed=0):
    learn = np.arange(len(log.rewards) * 3 // 4)
    return study_log(log, Goal(), learn, Options(), Control(seed=seed, effort="fast"))


def effect(study):
    """Return the estimate and its standard error."""
    estimator, scores = ValueEstimator(study.pooled, 0.95), study.pooled.of(1) - study.pooled.of(0)
    return estimator.mean(scores), estimator.error(scores)


@pytest.fixture(scope="module")
def small():
    return studied(read_log(*trial(300, 0)))


def test_a_small_trial_is_as_precise_as_least_squares(small):
    assert 1.96 * effect(small)[1] < 1.1 * least_squares(*trial(300, 0))[1]
    assert small.pooled.propensities.min() > 0.2


def test_neither_the_seed_nor_the_order_of_the_rows_moves_an_effect(small):
    frame, roles = trial(300, 0)
    other = studied(read_log(frame.sample(frac=1, random_state=1, ignore_index=True), roles), 1)
    estimate, error = effect(small)
    assert effect(other)[0] == pytest.approx(estimate, abs=0.02 * error)


def test_held_out_rewards_reach_the_pooled_models_and_not_those_that_teach_the_rule(small):
    rewards = small.log.rewards.copy()
    rewards[225:] += 5
    changed = studied(replace(small.log, rewards=rewards))
    assert np.array_equal(changed.nuisances.expected, small.nuisances.expected)
    assert (changed.pooled.expected - small.pooled.expected).mean() > 1


@pytest.mark.parametrize("shape", ["curved", "product"])
def test_confounding_that_least_squares_misses_is_removed(shape):
    log = confounded(shape, 500, 0)
    estimate, error = effect(studied(read_log(*log)))
    assert abs(estimate - EFFECT) < 2.5 * error < least_squares(*log)[0] - EFFECT


@pytest.mark.parametrize("size", [1, 3, 30])
def test_the_closed_form_is_the_fit_without_the_group(size):
    random = np.random.default_rng(size)
    design, groups = random.normal(size=(120, 6)), random.permutation(120) // size
    responses = design[:, [1]] + design[:, [4]] + random.normal(size=(120, 1))
    ridge = fit_left_out([design[:, :1], design[:, 1:]], responses, groups)
    precision = np.linalg.pinv(ridge.pulls) @ design
    own, others = design[groups == 2], groups != 2
    refitted = np.linalg.solve(precision - own.T @ own, design[others].T @ responses[others])
    assert np.allclose(ridge.coefficients_without(0)[~others], refitted.T)
    assert np.allclose(ridge.residuals[~others], responses[~others] - own @ refitted)


def test_a_block_of_noise_is_shrunk_and_one_of_signal_is_not():
    random = np.random.default_rng(0)
    signal, noise = random.normal(size=(300, 3)), random.normal(size=(300, 60)) / 8
    responses = signal.sum(1, keepdims=True) + random.normal(size=(300, 1))
    ridge = fit_left_out([np.ones((300, 1)), signal, noise], responses, np.arange(300))
    assert np.allclose(ridge.coefficients[1:4], 1, atol=0.2)
    assert ridge.residuals.var() < 1.05 * (responses[:, 0] - signal.sum(1)).var()


def test_screening_finds_a_pair_with_no_main_effect_and_nothing_in_noise():
    random = np.random.default_rng(0)
    cells, noise = random.normal(size=(400, 30)), random.normal(size=400)
    rows, product = torch.from_numpy(cells).float(), cells[:, 3] * cells[:, 17]
    assert len(bases_of(rows, noise, np.arange(400))) == 2
    design = np.hstack(bases_of(rows, product + noise, np.arange(400)))
    fit = np.linalg.lstsq(design, product - product.mean(), rcond=1e-6)[0]
    assert (product - design @ fit).var() < 0.05 * product.var()


@pytest.mark.parametrize(
    ("weak", "strength"), [(lambda x: np.cos(3 * x), 0), (np.abs, 8)], ids=["wave", "hidden"]
)
def test_screening_finds_a_curve_with_several_turns_or_behind_a_stronger_column(weak, strength):
    random = np.random.default_rng(1)
    cells, noise = random.normal(size=(400, 10)), random.normal(size=400)
    curve, rows = weak(cells[:, 3]), torch.from_numpy(cells).float()
    design = np.hstack(bases_of(rows, curve + strength * cells[:, 7] + noise, np.arange(400)))
    fit = np.linalg.lstsq(design, curve - curve.mean(), rcond=1e-6)[0]
    assert (curve - design @ fit).var() < 0.05 * curve.var()


def test_credence_rises_without_a_jump_and_counts_groups():
    noise, rows = np.tile([-1.0, 1.0], 200), np.arange(400)
    by_gain = np.array([credence(noise + gain, rows, 0.0) for gain in np.linspace(0, 0.2, 41)])
    assert by_gain[0] == 0 and by_gain[-1] == 1 and np.abs(np.diff(by_gain)).max() < 0.1
    assert credence(np.sort(noise) + 0.2, rows // 40, 0.0) == 0


def test_a_searched_model_has_a_say_only_where_it_is_clearly_better():
    truth, noise, luck = np.random.default_rng(0).normal(size=(3, 400))

    def mix(steady, other):
        return mixed(steady, other, lambda s: (s - truth - noise) ** 2, np.arange(400), 0.01)

    assert np.array_equal(mix(truth, truth + 0.3 * luck), truth)
    assert np.allclose(mix(np.zeros(400), truth), truth, atol=0.4)
