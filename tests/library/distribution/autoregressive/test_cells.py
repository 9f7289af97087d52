"""Each column's cells are of the kind that the table has, in few rows too."""

import numpy as np
import pandas as pd
import pytest

from tests.library.distribution.autoregressive.test_fit import trained

MOST = np.iinfo(np.int64).max


def days(offsets, unit="D"):
    return pd.Timestamp("2023-01-02") + pd.to_timedelta(offsets, unit=unit)


def test_dates_keep_their_weekdays_and_days_of_the_month_in_few_rows():
    random, n = np.random.default_rng(0), 60
    real = pd.DataFrame(
        {
            "month": random.choice(pd.bdate_range("2023-01-02", periods=22), n),
            "years": random.choice(pd.bdate_range("1960-01-04", periods=900), n),
            "fortnight": days(14 * random.integers(100, size=n) + 7),
            "payday": random.choice(pd.date_range("2015-01-01", periods=200, freq="SME"), n),
        }
    )
    rows = trained(real).model.frame(2000, 0)
    assert rows.month.dt.day_of_week.max() == rows.years.dt.day_of_week.max() == 4
    assert ((rows.fortnight - real.fortnight[0]).dt.days % 14 == 0).all()
    assert ((rows.payday.dt.day == 15) | rows.payday.dt.is_month_end).all()
    assert (rows.min() >= real.min()).all() and (rows.max() <= real.max()).all()


@pytest.fixture(scope="module")
def both():
    random, n = np.random.default_rng(0), 1000
    ages, summers = random.integers(20, 200, n), 365 * random.integers(9, size=n) + 150
    real = pd.DataFrame(
        {
            "batch": random.choice(days(random.integers(10**7, size=20), "s"), n),
            "meeting": random.choice(days(random.choice(900, 80, replace=False)), n),
            "swim": days(summers + random.integers(90, size=n)),
            "price": (random.integers(1, 300, n) + 0.99).round(2),
            "offer": random.integers(1, 300, n) + random.choice([0, 0.49, 0.99, 0.99], n),
            "guess": np.where(random.random(n) < 0.5, ages // 5 * 5, ages),
            "latitude": random.uniform(40, 41, n).round(7),
            "single": random.normal(10, 3, n).round(2).astype(np.float32).astype(float),
            "hours": random.integers(3000, size=n) / 60,
            "debt": random.normal(1e12, 1e11, n).round(2),
            "limit": np.where(random.random(n) < 0.3, MOST, random.integers(50, size=n)),
        }
    ).round({"offer": 2})
    return real, trained(real).model.frame(5000, 0)


@pytest.mark.parametrize("name", ["batch", "meeting", "limit"])
def test_a_column_of_few_values_has_only_those(both, name):
    real, rows = both
    assert set(rows[name]) == set(real[name])


@pytest.mark.parametrize(
    ("measure", "tolerance"),
    [
        pytest.param(lambda t: t.swim.dt.month.between(5, 9), 0, id="closed season"),
        pytest.param(lambda t: (t.price % 1).round(2) == 0.99, 0, id="one ending"),
        pytest.param(lambda t: (t.offer % 1).round(2) == 0.99, 0.04, id="commonest ending"),
        pytest.param(lambda t: (t.offer % 1).round(2) == 0.49, 0.04, id="another ending"),
        pytest.param(lambda t: t.guess % 5 == 0, 0.04, id="fives"),
        pytest.param(lambda t: t.guess % 10 == 0, 0.04, id="tens among fives"),
        pytest.param(lambda t: t.latitude.round(7) == t.latitude, 0, id="seven places"),
        pytest.param(lambda t: t.single.round(2).astype("f4") == t.single, 0, id="single decimals"),
        pytest.param(lambda t: (t.hours * 60).round() / 60 == t.hours, 0, id="sixtieths"),
        pytest.param(lambda t: t.debt.round(1) == t.debt, 0.04, id="cents of a trillion"),
    ],
)
def test_cells_end_as_the_real_ones_do(both, measure, tolerance):
    real, rows = both
    assert measure(rows).mean() == pytest.approx(measure(real).mean(), abs=tolerance)
