"""The forecast of one series."""

import numpy as np
import pytest

from lowfold.supervised.forecasting.level import Series, forecast_level

TIMES, AHEAD = np.linspace(0, 1, 48), np.array([1.1, 1.5, 4.0])


def forecast(values, waves=None):
    waves = np.empty((len(values), 0)) if waves is None else waves
    return forecast_level(Series(TIMES[-len(values) :], values, np.ones(len(values)), waves), AHEAD)


def test_a_line_is_carried_on_and_its_season_is_told_from_it():
    waves = np.column_stack([np.sin(6 * np.pi * TIMES), np.cos(6 * np.pi * TIMES)])
    found = forecast(np.random.default_rng(0).normal(50 * TIMES + waves @ [8, 0]), waves)
    assert found.levels == pytest.approx(50 * AHEAD, rel=0.05)
    assert found.season == pytest.approx([8, 0], abs=0.6)


def test_a_step_is_not_taken_for_a_trend():
    found = forecast(np.random.default_rng(0).normal(20.0 * (TIMES > 0.5)))
    assert found.levels[0] == pytest.approx(20, abs=3)
    assert np.polyfit(AHEAD, found.levels, 1)[0] < 10


def test_the_variance_of_a_random_walk_is_honest_and_grows_with_the_horizon():
    random, ratios = np.random.default_rng(0), []
    for _ in range(60):
        walk = random.normal(size=53).cumsum()
        found = forecast(random.normal(walk[:48], 0.5))
        assert (np.diff(found.variances) > 0).all()
        ratios.append((walk[-1] - found.levels[0]) ** 2 / found.variances[0])
    assert 0.6 < np.mean(ratios) < 1.6


@pytest.mark.parametrize("values", [[3.0], [3.0] * 9])
def test_a_constant_series_stays_at_its_value(values):
    found = forecast(np.array(values))
    assert (found.levels == 3).all()
    assert not found.variances.any()


def test_two_points_give_a_slope_that_is_as_unsure_as_it_is_steep():
    found, rises = forecast(np.array([1.0, 3.0])), 2 * 47 * (AHEAD - 1)
    assert found.levels == pytest.approx(3 + rises)
    assert found.variances == pytest.approx(rises**2)
