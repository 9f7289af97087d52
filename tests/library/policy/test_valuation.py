from dataclasses import astuple, replace

import numpy as np
import pytest

from lowfold.policy.results.valuation import Valuation
from tests.library.policy.logs import BEST_VALUE, means, nuisances, offers


def valuation_of(log, **models):
    return Valuation(nuisances(log, **models), np.arange(0, len(log), 4), 0.95)


def test_a_rule_that_is_one_action_has_that_actions_value_and_interval():
    valuation = valuation_of(offers(8000))
    own = valuation.whole.interval(valuation.whole.nuisances.of(1))
    rule = valuation.scores(np.ones(8000, int))
    assert astuple(valuation.interval(rule)) == pytest.approx(astuple(own))
    assert astuple(valuation.interval(rule, valuation.always(1))) == (0, 0, 0)


def test_a_lead_is_the_difference_of_two_values():
    log = offers(1000)
    valuation = valuation_of(log)
    rule, whole = valuation.scores(means(log).argmax(1)), valuation.whole
    for rival, scores in (
        (valuation.logging, whole.nuisances.of_logging()),
        (valuation.always(0), whole.nuisances.of(0)),
    ):
        difference = valuation.interval(rule).estimate - whole.mean(scores)
        assert valuation.interval(rule, rival).estimate == pytest.approx(difference)


def test_the_value_is_unbiased_and_its_error_is_right_and_less_than_the_held_out_rows_alone():
    estimates, errors, alone = [], [], []
    for seed in range(200):
        log = offers(600, seed)
        valuation = valuation_of(log, expected=means(log) / 2)
        rule = valuation.scores(means(log).argmax(1))
        estimates.append(valuation.interval(rule).estimate)
        errors.append(valuation.lead(rule).error)
        alone.append(valuation.held_out.mean(rule))
    assert np.mean(estimates) == pytest.approx(BEST_VALUE, abs=0.03)
    assert np.mean(errors) == pytest.approx(np.std(estimates), rel=0.15)
    assert np.std(estimates) < 0.8 * np.std(alone)


def test_the_luckiest_of_many_equal_actions_is_not_called_a_gain():
    n_rows, n_actions, claims = 1200, 12, []
    shape, learn = (n_rows, n_actions), np.arange(n_rows) % 4 > 0
    trial = replace(
        nuisances(offers(n_rows)),
        expected=np.zeros(shape),
        expected_as_logged=np.zeros(n_rows),
        noise=np.ones(n_rows),
        propensities=np.full(shape, 1 / n_actions),
        inverse_propensity=np.full(n_rows, float(n_actions)),
        supported=np.ones(shape, bool),
        recorded=np.ones(shape, bool),
    )
    for seed in range(200):
        random = np.random.default_rng(seed)
        given, rewards = random.integers(n_actions, size=n_rows), random.normal(size=n_rows)
        drawn = replace(trial, actions=given, residuals=rewards)
        valuation = Valuation(drawn, np.flatnonzero(~learn), 0.95)
        luckiest = np.full(n_rows, np.bincount(given[learn], rewards[learn]).argmax())
        claims.append(valuation.interval(valuation.scores(luckiest), valuation.logging).lower > 0)
    assert np.mean(claims) <= 0.05
