import numpy as np
import pandas as pd
import pytest

from lowfold.distribution.filter_fit import fit_filter
from lowfold.distribution.landing import landing_rate
from lowfold.distribution.row_filter import row_hashes


def answers(n_rows, seed, n_values=12):
    random = np.random.default_rng(seed)
    return pd.DataFrame(random.integers(n_values, size=(n_rows, 5))).add_prefix("q")


def passing(row_filter, rows):
    return row_filter.passes(row_hashes(rows, rounded=True), np.zeros(len(rows)))


@pytest.mark.parametrize("n_rows", [50, 300, 20_000])
def test_a_filter_blocks_every_real_row_and_hardly_tells_them_from_others(n_rows):
    real = answers(n_rows, 0, 30)
    row_filter = fit_filter(real, real[:0], answers(2000, 1, 30))
    assert not passing(row_filter, real).any()
    membership_auc = 0.5 + passing(row_filter, answers(20_000, 2, 30)).mean() / 2
    assert membership_auc == pytest.approx(0.55, abs=0.005)
    assert len(row_filter.open) <= max(n_rows / 2, 100)


def test_a_sums_rounding_error_does_not_make_a_row_new_but_a_large_integers_last_digit_does():
    keys = row_hashes(pd.DataFrame({"x": [0.1 + 0.2, 0.3, 1e15, 1e15 + 1]}), rounded=True)
    assert keys[0] == keys[1] and keys[2] != keys[3]


@pytest.mark.parametrize("n_values", [6, 40, 200])
def test_a_rate_of_landing_too_low_to_count_is_not_underestimated(n_values):
    rate = landing_rate(answers(300, 0, n_values), answers(8000, 1, n_values))
    assert rate > 0.8 * 300 / n_values**5


def test_fine_columns_that_follow_one_another_count_as_one():
    real, drawn = (answers(n_rows, n_rows, 5000).iloc[:, :2] for n_rows in (100, 2000))
    rate = landing_rate(*(rows.assign(a=rows.q1 * 2, b=-rows.q1) for rows in (real, drawn)))
    assert 1 < rate / (100 / 5000**2) < 20


def test_unrounded_numbers_never_land():
    real, drawn = (answers(500, i).assign(x=np.random.default_rng(i).random(500)) for i in (0, 1))
    assert landing_rate(real, drawn) == 0
