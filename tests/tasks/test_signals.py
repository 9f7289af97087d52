"""Jobs on tables with traces, under default settings."""

import numpy as np
import pandas as pd

from tests.export.test_fitted import assert_agrees
from tests.library.tables import beats, cut_short
from tests.tasks.jobs import records, run, served

QUICK = {"effort": "fast", "risk_curve": False}


def traces(n_rows, seed):
    return cut_short(beats(n_rows, seed, length=48, starts=(2, 20)), 26, seed)


def test_a_regression_serves_gradients_and_its_graph_gives_the_served_answers():
    outcome, fresh = run(traces(150, 0), task="regression", target="y", **QUICK), traces(20, 1)
    assert "dilated convolutions" in outcome.result.architecture.parts[0].inputs
    assert_agrees(outcome, fresh)
    slopes = pd.DataFrame([r["gradients"] for r in records(served(outcome), fresh, gradients=True)])
    assert slopes.abs().max(axis=1).min() > 0


def test_a_policy_acts_on_a_pattern_wherever_it_lies():
    random, log, fresh = np.random.default_rng(0), traces(500, 0), traces(200, 1)
    treated = random.random(len(log)) < 0.5
    reward = np.sign(log.y) * treated + random.normal(size=len(log)) / 2
    log = log.drop(columns="y").assign(action=np.where(treated, "treat", "wait"), reward=reward)
    spec = {"action": "action", "reward": "reward", "features": list(log.columns[:-2])}
    outcome = run(log, task="policy", effort="fast", **spec)
    chosen = pd.DataFrame(records(served(outcome), fresh)).action
    assert np.mean((chosen == "treat") == (fresh.y > 0)) > 0.95
    assert_agrees(outcome, fresh[:20])
