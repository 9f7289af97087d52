import numpy as np
import pandas as pd
import pytest

from tests.library.tables import fit, predict, rmse


def amounts(n_rows, seed, noise):
    """`y` rises with `count`, and every other one of the set amounts in `fee` adds to it."""
    random = np.random.default_rng(seed)
    count, code = random.integers(10, size=n_rows), random.integers(1, 31, size=n_rows)
    code *= random.random(n_rows) < 0.3
    frame = pd.DataFrame({"count": count, "fee": 100 * code, "other": random.normal(size=n_rows)})
    return frame.assign(y=count + 4 * (code % 2) + noise * random.normal(size=n_rows))


@pytest.fixture(scope="module")
def fitted():
    return fit(amounts(1500, 0, noise=0.5))


def test_single_amounts_of_a_column_that_is_mostly_zero_are_told_apart(fitted):
    assert fitted.model.blend.components[0].family == "additive"
    assert rmse(fitted, amounts(500, 1, noise=0)) < 0.3


def test_rows_beyond_the_last_knots_get_no_wild_values(fitted):
    rows = pd.DataFrame({"count": 4, "fee": 0, "other": [-4.0, -3.0, 3.0, 4.0]})
    assert predict(fitted, rows).values[:, 0] == pytest.approx([4] * 4, abs=0.75)


def test_a_slope_on_a_knot_lies_between_those_on_its_sides(fitted):
    rows = pd.DataFrame({"count": np.arange(1.0, 9), "fee": 0, "other": 0.1})
    left, at, right = (
        predict(fitted, rows.assign(count=rows["count"] + step), gradients=True).gradients[:, 0, 0]
        for step in (-1e-4, 0, 1e-4)
    )
    assert (np.minimum(left, right) - 0.01 < at).all()
    assert (at < np.maximum(left, right) + 0.01).all()
