"""Thresholds, costs, quantiles and exposure, through the client and the command line."""

import io
import json

import numpy as np
import pandas as pd
import pytest

from lowfold import Client, InvalidInput
from tests.client.shell import lowfold
from tests.client.tables import policies

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning"),
]

QUICK = ["--effort", "fast", "--set", "risk_curve=false", "--set", "network=atlas", "--json"]


@pytest.fixture
def user(service, new_key, tmp_path):
    """The environment and the client of one workspace, and a table in a file."""
    policies(600).to_csv(table := tmp_path / "policies.csv", index=False)
    with Client(service.url, key := new_key()) as client:
        yield service.env | {"LOWFOLD_API_KEY": key}, client, table


def test_a_threshold_from_the_printed_table_decides_labels_at_any_length(user):
    env, client, table = user
    options = ["--target", "fraud", "--features", "age", "--weight", "years", "--positive", "1"]
    options += ["--error-costs", "false_positive=1,false_negative=4", "--split", "random"]
    done = lowfold(env, "fit", table, *options, *QUICK)
    job = client.job(json.loads(done.stdout)["id"])
    row = job.result["thresholds"][2]
    assert f"  {row['threshold']} " in done.stderr and "0.2 (the costs')" in done.stderr
    assert "Lift" in job._repr_html_()

    held = job.held_out().query("split == 'test'")
    flagged = held["probability.1"] >= row["threshold"]
    assert np.average(held.actual, weights=held.weight * flagged) == pytest.approx(row["precision"])

    # The file has more rows than one request may hold.
    printed = lowfold(env, "predict", job.model_id, table, "--threshold", row["threshold"]).stdout
    for answers, cut in (
        (pd.read_csv(io.StringIO(printed)), row["threshold"]),
        (job.model.predict(policies(50, 1), threshold=np.float32(0.75)), 0.75),
        (job.model.predict(policies(50, 1), threshold=0), 0),
        (job.model.predict(policies(50, 1)), 0.2),
    ):
        assert (answers.label == (answers["probability.1"] >= cut)).all()
    with pytest.raises(InvalidInput, match="threshold"):
        job.model.predict(policies(1), threshold=1.5)

    fresh = policies(200, 2)
    squares = 2 * (job.model.predict(fresh)["probability.1"] - fresh.fraud) ** 2
    for rows, weights in ((fresh, fresh.years), (fresh.drop(columns="years"), None)):
        brier = job.model.evaluate(rows)["metrics"]["brier"]["estimate"]
        assert brier == pytest.approx(np.average(squares, weights=weights))


def test_an_exposure_makes_a_small_count_a_regression_with_quantile_columns(user):
    env, client, table = user
    options = ["--target", "claims", "--features", "age", "--exposure", "years"]
    done = lowfold(env, "fit", table, *options, "--quantiles", "0.9,0.5", *QUICK)
    assert "Chose --task regression" in done.stderr and "Pinball loss" in done.stderr
    model = client.model(json.loads(done.stdout)["model_id"])
    answers = model.predict(policies(20, 1))
    assert (answers["quantile.0.5"] <= answers["quantile.0.9"]).all()
    with pytest.raises(InvalidInput, match="two classes"):
        model.predict(policies(1), threshold=0.5)
