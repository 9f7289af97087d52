"""A row with few features or none gets what is known of the target without them."""

import numpy as np
import pytest

from lowfold.supervised.goal import Goal
from tests.library.tables import LOG_LOSS, fit, predict, wavy


@pytest.fixture(scope="module")
def regression():
    return fit(wavy(300), goal=Goal(quantiles=(0.25,)))


def test_an_empty_row_is_marked_and_its_interval_covers_any_row(regression):
    fresh = wavy(2000, seed=1)
    answers = predict(regression, fresh.assign(a=np.nan, b=np.nan, c=np.nan, d=np.nan))
    assert answers.off_manifold.all()
    assert 0.92 < fresh.y.between(answers.lower[:, 0], answers.upper[:, 0]).mean() < 0.98
    assert np.mean(fresh.y < answers.quantiles[:, 0, 0]) == pytest.approx(0.25, abs=0.06)
    assert answers.values == pytest.approx(wavy(300).y.mean(), abs=1e-5)


def test_a_mostly_empty_row_is_marked_and_widened_but_one_empty_cell_is_not(regression):
    fresh = wavy(2000, seed=1)
    mostly = predict(regression, fresh.assign(a=np.nan, b=np.nan, c=np.nan))
    one = predict(regression, fresh.assign(c=np.nan))
    assert mostly.off_manifold.all() and one.off_manifold.mean() < 0.02
    assert fresh.y.between(mostly.lower[:, 0], mostly.upper[:, 0]).mean() > 0.75
    assert np.mean(one.upper - one.lower) < 0.3 * np.mean(mostly.upper - mostly.lower)


def test_an_empty_row_gets_each_classes_share():
    frame = wavy(200).assign(y=lambda rows: np.where(rows.a.abs() < 0.3, "inner", "outer"))
    answers = predict(fit(frame, loss=LOG_LOSS), frame[:1].assign(**dict.fromkeys("abcd", np.nan)))
    assert answers.values[0, 0] == pytest.approx(np.mean(frame.y == "inner"), abs=0.01)
    assert answers.off_manifold.all()


def test_where_training_had_empty_rows_they_are_nothing_unusual():
    frame = wavy(200)[["a", "y"]]
    frame.loc[:39, ["a", "y"]] = np.c_[np.full(40, np.nan), frame.y[:40] / 10 + 5]
    answers = predict(fit(frame), frame[:1])
    assert answers.values[0, 0] == pytest.approx(5, abs=0.5) and not answers.off_manifold[0]
