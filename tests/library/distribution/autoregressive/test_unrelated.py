import numpy as np
import pandas as pd
import pytest

from tests.library.distribution.autoregressive.test_fit import trained


def visits(n_areas):
    """Each person's area and being ill are unrelated. Their weight goes with their sex."""
    random = np.random.default_rng(0)
    town, is_male = random.integers(n_areas // 3, size=200), random.random(200) < 0.5
    codes = random.choice(np.arange(10_000, 99_999), n_areas, replace=False)
    people = pd.DataFrame(
        {
            "email": [f"p{i}@example.com" for i in range(200)],
            "town": [f"town {i}" for i in town],
            "area": codes[3 * town + random.integers(3, size=200)],
            "ill": random.random(200) < 0.4,
            "sex": np.where(is_male, "m", "f"),
            "weight": random.normal(65 + 20 * is_male, 8).round(1),
        }
    )
    rows = people.iloc[random.integers(200, size=1500)].reset_index(drop=True)
    return rows.assign(cost=random.gamma(3, 50, 1500).round(2))


@pytest.mark.parametrize("n_areas", [30, 105])
def test_an_attribute_is_learnt_from_related_ones_and_cannot_be_read_from_an_area(n_areas):
    rows = trained(visits(n_areas)).model.draw(40_000, np.random.default_rng(0))
    assert len(rows) > 20_000
    ill = rows.ill.astype(float)
    assert ill.groupby(rows.area).transform("mean").var() < 0.005 * ill.var()
    assert rows.weight.groupby(rows.sex).mean().diff().iloc[-1] == pytest.approx(20, abs=5)
