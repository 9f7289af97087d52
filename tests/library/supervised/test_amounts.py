"""Whole fits to amounts and counts, and to the median."""

import numpy as np
import pandas as pd
import pytest

from lowfold.export.models import to_onnx
from lowfold.learners.options import Options
from lowfold.storage import pack
from lowfold.training.constraints import Constraints
from tests.export.runtime import Exported
from tests.library.tables import ONE_FIT_ROWS, fit, predict, wavy


def sales(n_rows, seed):
    """A power of a skewed column, times noise. Returns the table and each row's mean."""
    size, mood, noise = np.random.default_rng(seed).normal(size=(3, n_rows))
    mean = np.exp(6 + 1.1 * size + 0.6 * np.tanh(2 * mood))
    amounts = mean * np.exp(0.25 * noise - 0.25**2 / 2)
    return pd.DataFrame({"staff": np.exp(4 + 1.6 * size), "mood": mood, "y": amounts}), mean


@pytest.fixture(scope="module")
def fitted():
    return fit(sales(700, 0)[0], loss="auto")


def test_amounts_are_right_at_both_ends_and_in_the_mean(fitted):
    fresh, mean = sales(4000, 1)
    values, order = predict(fitted, fresh).values[:, 0], mean.argsort()
    assert np.median(np.abs(values / mean - 1)[order[:1000]]) < 0.07
    assert values[order[-200:]].mean() == pytest.approx(mean[order[-200:]].mean(), rel=0.1)
    assert values.mean() == pytest.approx(mean.mean(), rel=0.05)


def test_amounts_far_from_the_table_are_positive_bounded_and_exported(fitted):
    far = pd.DataFrame({"staff": [-1e9, 0, 1e12, np.nan, 50], "mood": [-1e6, -50, 1e6, 0, 0]})
    answer = predict(fitted, far)
    assert answer.values.min() > 0 and answer.lower.min() >= 0
    assert answer.values.max() < 20 * sales(700, 0)[0].y.max()
    exported = Exported(to_onnx(*pack(fitted.model), "regression", "any")).predict(far)
    np.testing.assert_allclose(exported["value"], answer.values, rtol=1e-7)


def test_gradients_pass_through_the_logarithm_and_the_link(fitted):
    rows = sales(5, 2)[0]
    answer, moved = predict(fitted, rows, gradients=True), rows.assign(staff=rows.staff + 1e-5)
    slopes = (predict(fitted, moved).values - answer.values) / 1e-5
    np.testing.assert_allclose(answer.gradients[:, :, 0], slopes, rtol=1e-3)


def test_the_bounds_on_value_and_slope_are_of_the_count_and_not_its_logarithm():
    frame = wavy(ONE_FIT_ROWS)
    frame["y"] = np.random.default_rng(0).poisson(30 * np.exp(frame.a))
    limits = Options(constraints=Constraints(output_bound=60))
    counts = fit(frame, loss="poisson", options=limits)
    answer = predict(counts, frame, gradients=True)
    steepest = np.linalg.norm(answer.gradients[:, 0], axis=1).max()
    assert 55 < answer.values.max() <= 60
    assert 0.7 * steepest < counts.lipschitz.lower <= steepest * 1.001 <= counts.lipschitz.upper


def test_absolute_error_gives_the_median_where_the_mean_is_elsewhere():
    frame = wavy(900, noise=0)
    spread = 0.6 + 0.5 * frame.c
    noisy = frame.assign(y=frame.y + spread * np.random.default_rng(0).exponential(size=900))
    misses = predict(fit(noisy, loss="absolute"), frame).values[:, 0] - frame.y - spread * np.log(2)
    assert abs(misses.mean()) < 0.06 and misses.abs().mean() < 0.15
