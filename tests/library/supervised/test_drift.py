"""Which dates a target is found to move with."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.drift import alarms
from benchmarks.drifting import DRIFTING, STEADY, TimeProblem
from lowfold.control import Control
from lowfold.losses.squared import SquaredError
from lowfold.supervised.dataset import Roles
from lowfold.supervised.forecasting.timeline import time_inputs, usable_times
from lowfold.supervised.preparation import prepare


def dates(days):
    return pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")


def drifts(**columns):
    frame = pd.DataFrame(columns)
    return alarms(TimeProblem(frame, frame, np.nan), Control(effort="fast"))


@pytest.mark.parametrize("name", [*DRIFTING, *STEADY])
def test_drift_is_found_where_there_is_one_and_not_in_seasons_or_shared_noise(name):
    problem = (DRIFTING | STEADY)[name](np.random.default_rng(0))
    assert alarms(problem, Control(effort="fast")) == (name in DRIFTING)


def test_a_small_drift_is_found_under_a_large_effect():
    days, (a, noise) = np.arange(300), np.random.default_rng(0).normal(size=(2, 300))
    assert drifts(date=dates(days), a=a, target=50 * a + days / 100 + noise)


def test_an_effect_that_turns_round_is_a_drift_though_the_level_stays():
    days, (a, noise) = np.arange(300), np.random.default_rng(0).normal(size=(2, 300))
    assert drifts(date=dates(days), a=a, target=(days / 150 - 1) * a + noise)


def test_a_birth_is_known_by_its_name_or_by_a_later_date_beside_it():
    random = np.random.default_rng(0)
    age, visit = random.integers(7000, 30_000, 300), random.integers(700, size=300)
    born, target = dates(visit - age), random.normal(age / 3000)
    assert drifts(day=born, target=target)
    assert not drifts(date_of_birth=born, target=target)
    assert not drifts(day=born, visit=dates(visit), target=target)


def test_columns_that_repeat_the_date_are_held_with_it_and_a_trending_price_is_not():
    days, noise = np.arange(900), np.random.default_rng(0).normal(size=900)
    when = dates(days)
    frame = pd.DataFrame({"date": when, "sent": dates(days + days % 5), "year": when.year})
    frame = frame.assign(month=when.month, price=days / 50 + noise, target=noise)
    data = prepare(frame, Roles(tuple(frame.columns[:-1]), ("target",)), SquaredError())
    inputs = time_inputs(data, "date", usable_times(data, "date"))
    names = np.array(data.encoder.columns)[data.encoder.sources]
    assert names[inputs.trend].tolist() == ["date", "sent", "year"]
    assert names[inputs.season].tolist() == ["month", "date", "date", "sent", "sent"]
