from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from lowfold.policy.conditions import Condition
from lowfold.policy.log import read_log
from lowfold.policy.results.heterogeneity import measure_heterogeneity
from lowfold.policy.roles import LogRoles
from tests.library.policy.logs import means, nuisances, offers

N_ROWS = 800


@pytest.fixture(scope="module")
def log():
    frame, random = offers(N_ROWS), np.random.default_rng(1)
    frame["shop"] = random.choice(["north", "south", "west"], N_ROWS)
    frame["age"] = np.where(random.random(N_ROWS) < 0.3, np.nan, random.integers(18, 80, N_ROWS))
    return read_log(frame, LogRoles(("u", "v", "shop", "age"), "offer", "spend"))


def measured(log, effect, estimate=0.0, noise=None, sign=1, n_test=N_ROWS // 4, **changes):
    """The action `ad` adds `effect`, and the model believes that it adds `estimate`."""
    frame, level = log.frame, means(log.frame)[:, 1]
    noise = np.random.default_rng(0).normal(0, 0.5, N_ROWS) if noise is None else noise
    frame = frame.assign(spend=level + (frame.offer == "ad") * effect + noise)
    known = replace(nuisances(frame, np.c_[level + estimate, level]), **changes)
    study = SimpleNamespace(
        log=log,
        actions=SimpleNamespace(labels=("ad", "none")),
        objective=SimpleNamespace(sign=sign, baseline=1),
        nuisances=known,
        pooled=known,
    )
    return measure_heterogeneity(study, np.arange(n_test), 0.95)


@pytest.mark.parametrize("noise", ["normal", "skewed", "shared"])
def test_a_constant_effect_is_seldom_said_to_differ(log, noise):
    groups = np.arange(N_ROWS)
    if noise == "shared":
        groups = (log.frame.v.rank() // 60 * 2 + (log.frame.offer == "ad")).to_numpy(int)
    claims = []
    for seed in range(60):
        draws = np.random.default_rng(seed).normal(size=N_ROWS)[groups]
        draws = np.exp(1.5 * draws) - np.exp(1.125) if noise == "skewed" else draws
        claims.append(measured(log, 1.0, log.frame.v, draws, groups=groups).differs)
    assert np.mean(claims) <= 0.1


@pytest.mark.parametrize(
    ("marks", "condition"),
    [
        (lambda rows: rows.shop == "west", Condition("shop", "==", "west")),
        (lambda rows: rows.age.isna(), Condition("age", "==", None)),
    ],
)
def test_the_rows_that_gain_are_named_though_the_model_missed_them(log, marks, condition):
    gaining = marks(log.frame).to_numpy(bool)
    (varying,) = measured(log, 1.0 * gaining).actions
    best, rest = varying.columns[0].best, varying.columns[0].rest
    assert (varying.action, best.condition, varying.best_third) == ("ad", condition, None)
    assert (best.share, rest.share) == pytest.approx((gaining.mean(), 1 - gaining.mean()))
    assert rest.effect.lower < 0 < rest.effect.upper < best.effect.lower < 1 < best.effect.upper


def test_where_less_is_better_the_best_rows_have_the_lowest_effect(log):
    (varying,) = measured(log, 2 * log.frame.v, 2 * log.frame.v, sign=-1).actions
    best, rest = varying.columns[0].best, varying.columns[0].rest
    assert (best.condition.column, best.condition.operator) == ("v", ">")
    assert best.effect.upper < rest.effect.lower
    assert varying.best_third.upper < 0 < varying.worst_third.lower


def test_the_model_finds_what_no_single_column_shows(log):
    effect = np.sign(log.frame.u * log.frame.v) / 2
    (varying,) = measured(log, effect, effect).actions
    assert not varying.columns and varying.worst_third.upper < 0 < varying.best_third.lower


def test_rows_that_taught_the_model_count_for_less(log):
    noise = np.random.default_rng(0).normal(0, 0.5, N_ROWS)
    luck = np.where(log.frame.offer == "ad", noise, -noise)
    flattered = 0.008 * luck + 0.04 * np.random.default_rng(1).normal(size=N_ROWS)
    assert measured(log, 0.0, flattered, noise, n_test=N_ROWS - 1).differs
    assert not measured(log, 0.0, flattered, noise, n_test=N_ROWS).differs
