from dataclasses import replace

import numpy as np
import pytest

from lowfold.policy.nuisances.calibration import level_moves, trusted_spread
from lowfold.policy.scores import ValueEstimator
from tests.library.policy.logs import means, nuisances, offers


def trial(seed, effect, modelled):
    """Both arguments give each row's effect: the true one, and the model's."""
    frame = offers(1000, seed)
    frame["spend"] += (frame.offer == "ad") * (effect(frame) - 2 * frame.u + 0.2)
    level = means(frame)[:, 1]
    return nuisances(frame, np.c_[level + modelled(frame), level])


def moves(known):
    averages = known.expected.mean(0)
    return level_moves(ValueEstimator(known, 0.95), averages, averages)


def test_effects_keep_their_spread_only_where_the_scores_show_it():
    def kept(effect):
        logs = (trial(seed, effect, lambda rows: 0.5 * rows.v) for seed in range(20))
        return np.mean([trusted_spread(ValueEstimator(known, 0.95)) for known in logs])

    assert 0 < kept(lambda rows: 0.3) < 0.3 and kept(lambda rows: 0.5 * rows.v) > 0.98


def test_a_shrunken_effect_is_restored():
    treated, untreated = moves(trial(0, lambda rows: 1.0, lambda rows: 0.6))
    assert treated - untreated == pytest.approx(0.4, abs=0.08)


def test_the_luckiest_of_many_equal_actions_is_not_made_to_look_best():
    known, random = trial(0, lambda rows: 0.0, lambda rows: 0.0), np.random.default_rng(0)
    every = np.ones((len(known), 31))
    known = replace(
        known,
        actions=random.integers(30, size=len(known)),
        expected=0 * every,
        propensities=every / 30,
        inverse_propensity=np.full(len(known), 30.0),
        supported=every > 0,
        recorded=every > 0,
    )
    luck = np.bincount(known.actions, known.residuals) / np.bincount(known.actions)
    assert np.abs(moves(known)).max() < 0.4 * np.abs(luck).max() and moves(known)[30] == 0
