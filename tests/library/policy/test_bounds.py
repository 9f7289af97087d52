from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lowfold.control import Control
from lowfold.policy.learning import train_correction
from lowfold.policy.limits.constraints import Limits
from lowfold.policy.log import read_log
from lowfold.policy.results.gains import confounding, qini
from lowfold.policy.results.regret import local_regret, optimal_regret
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.roles import LogRoles
from lowfold.policy.scores import ValueEstimator
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from tests.library.policy.logs import BEST_VALUE, means, nuisances, offers
from tests.library.tables import DEVICE


def points(frame):
    return torch.tensor(frame[["u", "v"]].to_numpy())


@pytest.mark.parametrize(
    ("bad_rewards", "bad_propensities"),
    [(False, False), (True, False), (False, True), (True, True)],
)
def test_the_value_is_right_unless_both_models_are_spoilt(bad_rewards, bad_propensities):
    log = offers(40_000)
    expected = np.zeros((len(log), 2)) if bad_rewards else None
    modelled = nuisances(log, expected, np.full(len(log), 0.5) if bad_propensities else None)
    value = ValueEstimator(modelled, 0.99).interval(modelled.of(means(log).argmax(1)))
    assert value.upper - value.lower < 0.15
    assert (value.lower <= BEST_VALUE <= value.upper) != (bad_rewards and bad_propensities)


def test_regret_bounds_cover_the_true_regret_under_a_wrong_reward_model():
    covered = []
    for seed in range(40):
        log = offers(1500, seed)
        # The model misses that the ad's worth depends on u, and so never shows it.
        modelled = nuisances(log, means(log)[:, 1:] + [-0.2, 0])
        estimator, chosen = ValueEstimator(modelled, 0.95), np.ones(len(log), int)
        halves = (log.u > 0).to_numpy().astype(int)
        local = local_regret(estimator, modelled.of(chosen), chosen, halves).upper
        optimal = optimal_regret(estimator, modelled.of(chosen), points(log)).upper
        covered.append([0.4 <= local < 0.6, BEST_VALUE <= optimal < 2])
    assert (np.mean(covered, axis=0) >= 0.9).all()


def test_the_bound_against_the_optimum_is_small_for_a_good_policy_and_null_in_many_dimensions():
    log = offers(4000)
    modelled = nuisances(log)
    estimator, rule = ValueEstimator(modelled, 0.95), modelled.of(means(log).argmax(1))
    assert 0 < optimal_regret(estimator, rule, points(log)).upper < BEST_VALUE / 4
    wide = torch.cat(
        [points(log), torch.tensor(np.random.default_rng(0).normal(size=(4000, 28)))], 1
    )
    assert optimal_regret(estimator, rule, wide).upper is None


def test_an_interval_stays_open_when_no_agreeing_row_has_a_rare_reward():
    log = offers(2000)
    log["spend"] = ((log.offer == "none") & (np.arange(2000) % 100 == 0)).astype(float)
    modelled = nuisances(log, np.zeros((2000, 2)))
    assert ValueEstimator(modelled, 0.95).interval(modelled.of(0)).upper > 0.002


def test_confounding_of_the_stated_strength_erases_the_gain():
    log = offers(20_000)
    modelled = nuisances(log)
    valuation, rule = (
        Valuation(modelled, np.arange(20_000), 0.95),
        modelled.of(means(log).argmax(1)),
    )
    estimator, odds = valuation.whole, confounding(valuation, rule, 1).against_logging
    moved = 1 + (modelled.inverse_propensity - 1) * odds ** -np.sign(modelled.residuals)
    worst = replace(modelled, inverse_propensity=moved).of(means(log).argmax(1))
    assert odds > 2
    assert estimator.mean(worst - modelled.of_logging()) == pytest.approx(0, abs=0.01)


def test_the_qini_curve_peaks_at_the_best_policy_and_ends_at_the_average_effect():
    log, test = offers(40_000), np.arange(0, 40_000, 2)
    valuation, chosen = Valuation(nuisances(log), test, 0.95), means(log).argmax(1)
    rule, share = valuation.scores(chosen), np.mean(chosen == 0)
    curve = qini(valuation, rule, means(log)[test], 1, share, beyond=True)
    peak = max(curve, key=lambda point: point.gain)
    assert (peak.share, peak.gain) == pytest.approx((0.45, BEST_VALUE), abs=0.051)
    assert (curve[0].gain, curve[-1].gain) == pytest.approx((0, -0.2), abs=0.03)


def test_climbing_the_doubly_robust_value_mends_a_wrong_reward_model_and_leaves_a_right_one():
    frame = offers(3000)
    log, rows = read_log(frame, LogRoles(("u", "v"), "offer", "spend")), np.arange(3000)
    transform = ScaledColumns().fit(Features(log.data.encoder, log.data.rows.to(DEVICE)))
    rewards = SimpleNamespace(trial=SimpleNamespace(leading_transform=transform))
    objective = SimpleNamespace(limits=Limits(("ad", "none"), np.ones(2), np.zeros(2), None))

    @torch.no_grad()
    def climbed(expected):
        study = SimpleNamespace(
            log=log, rewards=rewards, objective=objective, nuisances=nuisances(frame, expected)
        )
        return train_correction(study, rows, 0.2, Control(DEVICE, effort="fast"))

    assert climbed(means(frame)) is None
    mended = climbed(means(frame)[:, 1:] + [0, 0])
    chosen = mended.network(transform(log.data.rows.to(DEVICE))).argmax(1).cpu().numpy()
    assert np.mean(chosen == means(frame).argmax(1)) > 0.85
