import numpy as np
import pandas as pd
import pytest

import lowfold
from lowfold.learners import linear


def test_the_baseline_on_more_flags_than_rows_is_that_of_the_full_problem(monkeypatch):
    random = np.random.default_rng(0)
    genes = pd.DataFrame(random.choice(["AA", "AB"], (60, 80))).add_prefix("gene_")
    response = (genes.iloc[:, :20] == "AA").sum(axis=1) + random.normal(size=60)

    def baseline_error(widest):
        monkeypatch.setattr(linear, "WIDE_DESIGN", widest)
        model = lowfold.Regressor(effort="fast", risk_curve=False, random_state=0).fit(
            genes, response
        )
        return model.result_["baseline"]["metrics"]["rmse"]["estimate"]

    assert baseline_error(0) == pytest.approx(baseline_error(1000), rel=1e-4)
