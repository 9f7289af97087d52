"""Exposure, quantiles, forecasts, costs and targets that were fitted apart, in onnxruntime."""

import numpy as np
import pandas as pd

from tests.export.test_fitted import QUICK, exported_from
from tests.tasks.jobs import run, served


def policies(n_rows):
    """Counts and amounts over an exposure, which rise with the date. Some amounts are unknown."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.normal(size=n_rows), "years": random.uniform(1, 9, n_rows)})
    level = frame.years * np.exp(0.5 * frame.a + frame.index / 150)
    return frame.assign(
        day=pd.date_range("2022-01-01", periods=n_rows),
        paid=(level * random.gamma(8, 10, n_rows)).where(frame.index % 3 > 0),
        claims=random.poisson(level),
    )


def test_a_graph_gives_the_services_values_intervals_and_quantiles():
    frame, levels = policies(300), [0.1, 0.5, 0.99]
    spec = {"target": ["paid", "claims"], "exposure": "years", "quantiles": levels}
    outcome = run(frame[:240], task="regression", loss="tweedie", **spec, **QUICK)
    model, exported = served(outcome), exported_from(outcome.model)
    assert len(model.model.heads) == 2 and all(head.forecast for head in model.model.heads)
    assert exported.about["quantiles"] == levels and exported.about["targets"] == spec["target"]
    frame.loc[0, "years"], frame.loc[1, "day"], frame.loc[2, "a"] = 0, pd.NaT, 40
    exposure = frame[[exported.about["exposure"]]].to_numpy()
    outputs = exported.run(numbers=exported.cells(frame)["numbers"], exposure=exposure)
    answers = model.predict(frame).frame()
    for name in ("value", "lower", "upper", "quantiles", "manifold_distance"):
        expected = answers.filter(regex=f"^{name.removesuffix('s')}").to_numpy()
        np.testing.assert_allclose(outputs[name].reshape(expected.shape), expected, 1e-8, 1e-8)


def test_a_graph_gives_the_cheaper_label():
    frame = policies(120).assign(many=lambda rows: np.where(rows.claims > 14, "yes", "no"))
    costs = {"false_positive": 1, "false_negative": 20}
    spec = {"task": "classification", "target": "many", "features": ["a"], "error_costs": costs}
    outcome = run(frame, **spec, **QUICK)
    answers = served(outcome).predict(frame).frame()
    assert (answers.label == "yes").sum() > (answers["probability.yes"] > 0.5).sum()
    assert exported_from(outcome.model).predict(frame)["label"].tolist() == answers.label.tolist()
