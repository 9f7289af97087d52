import io

import numpy as np
import pandas as pd
import pytest

from app.reports.findings import heterogeneity as findings
from app.reports.finished import Finished
from app.reports.plots import heterogeneity as plots
from app.tables.frames import table_of
from app.tables.writing import csv_pieces
from lowfold.serving.loading import LoadedModel
from lowfold.serving.pieces import count_outputs
from tests.tasks.jobs import check, records, run, served

SPEC = {
    "task": "policy",
    "features": ["age", "member"],
    "action": "drug",
    "reward": "pain",
    "direction": "minimize",
    "baseline": "none",
    "costs": {"new": 0.5},
    "unsupported": "extrapolate",
    "effort": "fast",
    "risk_curve": False,
}


def patients(n_rows, seed=0):
    """`new` eases a member's pain by 3, and was never given past the age of 70."""
    random = np.random.default_rng(seed)
    age, member = random.integers(20, 80, n_rows), random.random(n_rows) < 0.4
    new = (random.random(n_rows) < 0.5) & (age <= 70)
    pain = 8 + age / 20 - 3 * new * member + random.normal(0, 0.5, n_rows)
    drug = np.where(new, "new", "none")
    return pd.DataFrame({"age": age, "member": member, "drug": drug, "pain": pain})


ROWS = pd.DataFrame({"age": [40, 40, 79], "member": [True, False, True]})


@pytest.fixture(scope="module")
def outcome():
    return run(patients(1500), **SPEC)


def test_an_effect_is_the_difference_of_expected_rewards_after_costs(outcome):
    for answer, truth in zip(records(served(outcome), ROWS[:2]), (-2.5, 0.5), strict=True):
        rewards, ((action, effect),) = answer["expected_rewards"], answer["effects"].items()
        assert effect["estimate"] == pytest.approx(rewards[action] + 0.5 - rewards["none"])
        assert truth - 0.6 < effect["lower"] < truth < effect["upper"] < truth + 0.6
        assert answer["action"] == ("new" if truth < 0 else "none") and not answer["extrapolated"]


def test_one_effect_for_all_gives_one_action_and_rows_that_average_to_the_reported_effect():
    log = patients(400).query("age <= 70")
    log["pain"] -= 3 * (log.drug == "new") * ~log.member
    outcome = run(log, **SPEC)
    (effect,), rows = outcome.result.effects, served(outcome).predict(log).frame()
    assert outcome.result.fixed_action == "new"
    assert rows["effect.new.estimate"].mean() == pytest.approx(effect.estimate, abs=0.005)


def test_an_unsupported_row_is_marked_and_has_no_interval(outcome):
    answer = records(served(outcome), ROWS)[2]
    assert (answer["action"], answer["extrapolated"]) == ("new", True)
    assert answer["effects"]["new"]["lower"] is answer["effects"]["new"]["upper"] is None


def test_a_file_and_a_prediction_job_give_the_same_columns(outcome):
    loaded = LoadedModel(outcome.model).predict(ROWS)
    assert list(loaded)[-3:] == [f"effect.new.{part}" for part in ("estimate", "lower", "upper")]
    assert loaded.shape[1] == count_outputs(vars(outcome.model.card))
    predicted = run(ROWS[2:], served(outcome), task="prediction", model_id="any").dataset
    text = b"".join(csv_pieces(iter([table_of(predicted)]), raw=False))
    assert text.rstrip().endswith(b",,")
    written = pd.read_csv(io.BytesIO(text), dtype={"action": "string"})
    pd.testing.assert_frame_equal(written, loaded[2:].reset_index(drop=True))


def test_the_findings_and_a_plot_say_for_whom_the_action_works(outcome):
    job = Finished(check(patients(1500), **SPEC), outcome.result, frozenset(), None)
    (sentence,) = findings.summary(job)
    assert '"new" changes the average "pain" after costs by -2.' in sentence
    assert 'where "member" is yes' in sentence
    assert [plot.name for plot in plots.plots(job)] == ["heterogeneity"]


def test_an_explanation_shares_out_the_chosen_actions_effect(outcome):
    model = LoadedModel(outcome.model)
    explained, effects = model.explain(ROWS), model.predict(ROWS)["effect.new.estimate"]
    assert explained.action.tolist()[:2] == ["new", "none"] and set(explained.baseline) == {"none"}
    assert explained.value.tolist()[:2] == pytest.approx([effects[0], 0])
    first = explained.iloc[0]
    assert first.base == pytest.approx(0.5 - 3 * 0.4, abs=0.2)
    assert first["contribution.member"] == pytest.approx(-3 * 0.6, abs=0.2)
