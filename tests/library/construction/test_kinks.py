import numpy as np
import pandas as pd
import pytest

from tests.library.construction.test_construct import build, fresh_error


def creased(n_rows, seed=0):
    """The larger of two surfaces, which meet along a closed curve."""
    a, b = np.random.default_rng(seed).uniform(-1, 1, (2, n_rows))
    return pd.DataFrame({"a": a, "b": b, "target": np.maximum(a * a + b * b, 0.5 + 0.2 * a * b)})


def test_a_convresnet_follows_a_kink_that_polynomials_cannot():
    kinked, smooth = (build(creased(3000), 0.01, network=n) for n in ("convresnet", "feedforward"))
    assert fresh_error(kinked, fresh := creased(5000, 1)) <= 0.01 < fresh_error(smooth, fresh)
    assert kinked.accuracy.epsilon_met and kinked.weights_gap < 1e-9


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_no_kink_is_seen_in_a_smooth_target_or_in_noise(noise):
    frame = creased(800).eval("target = sin(3 * a) * cos(2 * b)")
    frame["target"] += np.random.default_rng(1).normal(0, noise, len(frame))
    assert build(frame, 0.01, network="convresnet").model.approximant.polynomials.signs is None
