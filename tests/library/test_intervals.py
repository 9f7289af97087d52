import numpy as np
import pytest

from lowfold.intervals import Averager


def plain(n_rows):
    return Averager(np.ones(n_rows), np.arange(n_rows), 0.95)


def coverage(intervals, truth):
    return np.mean([interval.lower <= truth <= interval.upper for interval in intervals])


@pytest.mark.parametrize("n_rows", [15, 200])
def test_the_interval_for_squared_errors_covers_their_mean(n_rows):
    errors = np.random.default_rng(0).normal(size=(600, n_rows))
    assert 0.92 <= coverage([plain(n_rows).positive(sample**2) for sample in errors], 1.0) <= 0.99


def test_rows_of_one_group_count_as_one_observation():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(20), 30)
    draws = random.normal(size=(400, 20))[:, groups] + 0.1 * random.normal(size=(400, 600))
    grouped = Averager(np.ones(600), groups, 0.95)
    assert coverage([grouped.signed(draw) for draw in draws], 0.0) >= 0.92
    assert coverage([plain(600).signed(draw) for draw in draws], 0.0) < 0.5


def test_a_perfect_score_still_has_doubt():
    interval = plain(50).proportion(np.ones(50))
    assert (interval.estimate, interval.upper) == pytest.approx((1, 1))
    assert interval.lower == pytest.approx(0.025 ** (1 / 50))


def test_one_observation_has_no_interval():
    assert plain(1).positive(np.ones(1)).lower is None
