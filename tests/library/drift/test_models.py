"""`drift` on each kind of stored model, and on its predictions."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import lowfold
from benchmarks.drift_tables import dated
from lowfold.drift.evidence import TwoSamples
from lowfold.drift.predictions import summarise_choices, summarise_values
from lowfold.learners import neural
from lowfold.selection import splits
from lowfold.serving.served import serve
from tests.library.drift.watched import drifted, rows
from tests.library.serving.models import PREDICTORS, recorded
from tests.tasks.jobs import run, served

QUICK = {"effort": "fast", "risk_curve": False}
SPECS = {
    "y": ({"task": "regression", "target": ["z", "y"], **QUICK}, "The mean prediction rose from"),
    "high": (
        {"task": "classification", "target": "high", **QUICK},
        'probability of "(true|false)"',
    ),
    "arm": ({"task": "policy", "action": "arm", "reward": "gain", **QUICK}, 'gives "(old|new)" to'),
    "exact": (
        {"task": "construction", "target": "exact", "epsilon": 0.5, "effort": "fast"},
        "rose",
    ),
}


def draw(n_rows, random):
    a, b, noise = random.normal(size=(3, n_rows))
    is_new = random.random(n_rows) < 0.5
    targets = {"y": a + 0.1 * noise, "z": b + 0.1 * noise, "high": a + 0.3 * noise > 0, "exact": a}
    logged = {"arm": np.where(is_new, "new", "old"), "gain": a * is_new + 0.1 * noise}
    return pd.DataFrame({"a": a, "b": b, **targets, **logged})


@pytest.fixture(autouse=True)
def quick_fits(monkeypatch):
    monkeypatch.setattr(splits, "TESTED_PARTS", 2)
    monkeypatch.setitem(
        neural.PRESETS, "fast", replace(neural.PRESETS["fast"], steps_per_root_row=1)
    )


@pytest.mark.parametrize("name", SPECS)
def test_the_predictions_drift_with_a_column_that_they_follow(name):
    (spec, sentence), training, batch = SPECS[name], rows(draw, 200, 0), rows(draw, 500)
    model = served(run(training, features=["a", "b"], **spec)).model
    assert not model.drift(batch).drifted and not model.drift(training).drifted
    report = model.drift(batch.assign(a=batch["a"] + 1))
    assert drifted(report) == ["a"]
    assert [shift.name for shift in report.predictions if shift.drifted] == [name]
    assert re.search(sentence, report.predictions[0].change)
    assert f'The predictions of "{name}" drifted.' in report.summary
    report = model.drift(batch.assign(b=batch["b"] + 1))
    assert name not in [shift.name for shift in report.predictions if shift.drifted]


def test_predictions_that_follow_a_trend_are_no_drift():
    training = rows(dated(lambda _: 0, 730), 300, 0)
    model = served(run(training, task="regression", target="target", **QUICK)).model
    batch = rows(dated(lambda _: 1000, 30), 400)
    report = model.drift(batch)
    assert not report.drifted
    assert report.predictions[0].change.endswith("The time of the rows explains that.")
    assert model.drift(batch.assign(x0=batch["x0"] + 1)).predictions[0].drifted


def test_a_loaded_model_reads_a_batchs_groups_and_names_its_exposure():
    def policies(n_rows, random):
        a, years = random.normal(size=n_rows), random.uniform(1, 2, n_rows)
        return pd.DataFrame({"a": a, "years": years, "y": random.poisson(5 * years)})

    training, batch = rows(policies, 200, 0), rows(policies, 400).drop(columns="y")
    model = lowfold.Regressor(**QUICK, network="atlas", exposure="years")
    model.fit(training[["a", "years"]], training["y"], groups=np.arange(200))
    assert "sets of like rows" not in model.model_.drift(batch).summary
    assert "sets of like rows" in model.model_.drift(batch.assign(groups=batch.index % 4)).summary
    assert 'in proportion to "years"' in model.model_.drift(batch.assign(years=9.0)).summary


def test_a_model_that_knows_nothing_may_predict_unlike_its_folds():
    """Each fold predicts its own mean, and the final model another."""
    truth = np.random.default_rng(0).normal(size=(3000, 1))
    held_out = np.repeat([-0.02, 0.0, 0.03], 1000)[:, None]
    [summary] = summarise_values(["y"], held_out, truth, np.arange(3000))
    test = TwoSamples(np.full((1, 1), 3000.0), np.full((1, 1), 5000.0), 0.01)
    assert not summary.compare(np.full((5000, 1), 0.04), test).drifted
    assert summary.compare(np.full((5000, 1), 0.6), test).drifted


def test_predicted_claims_that_rise_by_half_drift_though_each_is_mostly_noise():
    random = np.random.default_rng(0)
    rates = np.exp(0.5 * random.normal(size=(3000, 1)) - 2.5)
    claims, groups = random.poisson(rates).astype(float), np.arange(3000)
    test = TwoSamples(np.full((1, 1), 3000.0), np.full((1, 1), 3000.0), 0.01)
    [counts] = summarise_values(["claims"], rates, claims, groups)
    assert counts.compare(1.5 * rates, test).drifted and not counts.compare(rates, test).drifted
    labels = summarise_choices("claimed", (False, True), np.c_[1 - rates, rates], groups)
    assert labels.compare(np.c_[1 - 1.5 * rates, 1.5 * rates], test).drifted


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_model_from_the_first_release_gives_what_it_can(name):
    model, batch = serve(recorded(name).saved).model, recorded(name).rows
    report = model.drift(batch)
    assert not report.drifted and report.lacks and not report.predictions
    column = next(name for name in model.encoder.numbers if name not in model.encoder.dates)
    many = pd.concat([batch] * 200, ignore_index=True).assign(**{column: 1e6})
    assert model.drift(many).columns[0].name == column
    assert "far outside" in model.drift(many).columns[0].change
