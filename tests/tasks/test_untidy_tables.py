"""Default jobs on tables as people collect them, from the spec to the findings."""

import numpy as np
import pandas as pd
import pytest

from app.reports import contents
from app.reports.finished import Finished
from lowfold.errors import InvalidInput
from tests.library.tables import codes, wavy
from tests.tasks.jobs import check, records, run, served

QUICK = {"task": "regression", "target": "y", "effort": "fast", "risk_curve": False}
FRESH = wavy(400, seed=9)


def fitted(frame, **fields):
    """Return the outcome, its model, and the sentences of its findings."""
    spec, outcome = check(frame, **QUICK | fields), run(frame, **QUICK | fields)
    job = Finished(spec, outcome.result, frozenset(codes(outcome.warnings)), None)
    return outcome, served(outcome), list(contents.CONTENTS[spec.task].summary(job))


def message(outcome, code):
    return " ".join(notice.message for notice in outcome.warnings if notice.code == code)


def error(model, frame, column="value", target="y"):
    return np.sqrt(np.mean((model.predict(frame).frame()[column] - frame[target]) ** 2))


def test_a_slip_and_a_missing_value_code_in_the_target_do_no_damage():
    frame = wavy(300).assign(y=lambda rows: rows.y + 5)
    frame.loc[17, "y"] *= 100
    frame.loc[100:111, "y"] = -999
    frame.loc[3, "y"] = np.nan
    outcome, model, summary = fitted(frame)
    fresh = FRESH.assign(y=FRESH.y + 5)
    assert error(model, fresh) < 0.14 and outcome.result.n_rows == 286
    assert "row 18" in message(outcome, "wild_target")
    assert "-999 in 12 of 300 rows" in message(outcome, "missing_code")
    assert "1 of 300" in message(outcome, "missing_targets")
    assert "slips" in summary[-1]
    fresh.loc[:9, "y"] = [-999] * 9 + [5000]
    evaluation = model.evaluate(pd.concat([fresh, frame], ignore_index=True))
    assert evaluation.n_rows == 390 and evaluation.metrics.rmse.estimate < 0.14


def test_each_target_learns_from_all_the_rows_that_have_it():
    def with_z(frame):
        return frame.assign(z=2 * frame.c - frame.d)

    frame = with_z(wavy(240)).assign(z=lambda rows: rows.z.where(rows.index % 8 == 0))
    frame.loc[0, "y"] = np.nan
    outcome, model, _ = fitted(frame, target=["z", "y"], quantiles=[0.9, 0.1])
    fresh, result = with_z(FRESH), outcome.result
    assert error(model, fresh, "value.y") < 0.14 and error(model, fresh, "value.z", "z") < 0.05
    assert list(result.by_target) == ["z", "y"] and result.n_rows == 240
    assert result.by_target["z"].rmse.estimate < 0.05 < result.by_target["y"].rmse.estimate
    assert outcome.held_out[["actual.z", "actual.y"]].count().tolist() == [30, 239]
    [answer] = records(model, fresh[:1])
    assert list(answer["value"]) == ["z", "y"] and list(answer["quantiles"]["y"]) == ["0.1", "0.9"]
    assert answer["lower"]["y"] < answer["quantiles"]["y"]["0.1"] < answer["value"]["y"]
    gappy = model.evaluate(fresh.assign(z=fresh.z.where(fresh.index < 20)))
    expected = np.hypot(error(model, fresh, "value.y"), error(model, fresh[:20], "value.z", "z"))
    assert gappy.n_rows == 400 and gappy.metrics.rmse.estimate == pytest.approx(expected / 2**0.5)


def claims(n_rows, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": random.normal(size=n_rows), "years": random.uniform(0.1, 9, n_rows)})
    return frame.assign(y=random.poisson(frame.years * np.exp(0.7 * frame.a)))


def test_predictions_are_proportional_to_the_exposure():
    outcome, model, _ = fitted(claims(500), loss="poisson", exposure="years")
    assert outcome.result.loss == "poisson"
    assert [column.name for column in model.card.columns] == ["a", "years"]
    rows = pd.DataFrame({"a": 1.0, "years": [0.0, 1.0, 10.0]})
    answers = model.predict(rows, gradients=True).frame()
    assert answers.value.tolist() == pytest.approx(answers.value[1] * rows.years)
    assert answers.value[1] == pytest.approx(np.exp(0.7), rel=0.1)
    assert answers["gradient.a"][2] == pytest.approx(7 * np.exp(0.7), rel=0.3)
    assert model.evaluate(claims(1000, seed=1)).coverage.estimate > 0.92
    with pytest.raises(InvalidInput, match='"years" is empty in row 2'):
        model.predict(rows.assign(years=[1, None, 2]))


@pytest.mark.parametrize(
    ("fields", "cell", "words"),
    [
        ({"loss": "poisson"}, ("y", -2), 'Target column "y" has -2 in row 8'),
        ({"loss": "tweedie"}, ("y", -2), 'Target column "y" has -2 in row 8'),
        ({"exposure": "years"}, ("years", 0), 'Exposure column "years" has 0 in row 8'),
        ({"exposure": "years"}, ("years", np.nan), '"years" is empty in row 8'),
        ({"weight": "years"}, ("years", -1), 'Weight column "years" has -1 in row 8'),
        ({"task": "classification", "target": "many", "positive": "lots"}, ("y", 1), '"many"'),
    ],
)
def test_a_spec_that_the_cells_contradict_is_refused_when_it_is_submitted(fields, cell, words):
    frame = claims(60).assign(many=lambda rows: np.where(rows.y > 4, "yes", "no"))
    frame.loc[7, cell[0]] = cell[1]
    with pytest.raises(InvalidInput, match=words):
        check(frame, **QUICK | fields)


def test_a_code_for_a_missing_count_is_no_negative_count():
    frame = claims(60)
    frame.loc[:4, "y"] = -999
    assert check(frame, **QUICK, loss="poisson").loss == "poisson"


def test_a_median_is_judged_against_guessing_the_median():
    frame = wavy(200).assign(y=lambda rows: 5 * rows.a + np.tan(1.57 * rows.d))
    outcome, _, summary = fitted(frame.drop(columns="d"), loss="absolute")
    assert outcome.result.metrics.deviance_explained.lower > 0
    assert "of the absolute error" in summary[1]


def test_of_several_targets_the_leaked_one_gives_the_figure_without_the_leak():
    frame = wavy(100).assign(z=np.random.default_rng(4).normal(size=100))
    outcome, _, summary = fitted(frame.assign(copy=2.54 * frame.z), target=["y", "z"])
    without = outcome.result.without_leaks
    assert without.target == "z" and without.metrics.r2.estimate < 0.1
    assert 'predictions of "z" are off' in summary[1]


def churn(n_rows, seed=0):
    frame = wavy(n_rows, seed)
    left = np.random.default_rng(seed + 1).random(n_rows) < 1 / (1 + np.exp(3.3 - 2 * frame.a))
    return frame.assign(y=np.where(left, "left", "stayed"))


def test_the_findings_open_with_a_leak_and_the_figure_without_it():
    frame = churn(500).assign(refund=lambda rows: rows.c.where(rows.y == "left"))
    outcome, _, summary = fitted(frame, task="classification")
    without = outcome.result.without_leaks
    assert [leak.column for leak in without.leaks] == ["refund"]
    assert 0.6 < without.metrics.auc.estimate < 0.9 < outcome.result.metrics.auc.estimate
    assert summary[0].startswith('Column "refund"') and summary[1].startswith("Without it, the av")
    assert outcome.warnings[0].code == "suspected_leak"


def test_a_rare_label_is_given_where_it_is_the_cheaper_decision():
    costs = {"false_positive": 1, "false_negative": 9}
    outcome, model, summary = fitted(churn(700), task="classification", error_costs=costs)
    result, fresh = outcome.result, churn(500, seed=5)
    assert (result.positive, result.threshold) == ("left", pytest.approx(0.1))
    assert "precision" in summary[0] and "lift" in summary[0] and "right" not in summary[0]
    for threshold, asked in ((0.1, {}), (0.05, {"threshold": 0.05})):
        answers = model.predict(fresh, **asked).frame()
        assert ((answers.label == "left") == (answers["probability.left"] >= threshold)).all()
        assert (answers.label == "left").sum() > 20
    tested = outcome.held_out.query("split == 'test'")
    assert np.trace(result.confusion.counts) == (tested.label == tested.actual).sum()
    assert result.metrics.accuracy.estimate == pytest.approx((tested.label == tested.actual).mean())


def test_the_latest_rows_lead_where_the_target_moves_with_a_date():
    frame = wavy(400).assign(sold=pd.date_range("2020-01-01", periods=400, freq="3D"))
    frame["y"] += np.random.default_rng(3).normal(0.02, 0.15, 400).cumsum()
    outcome, model, summary = fitted(frame[:320])
    later = outcome.result.later_rows
    assert later.column == "sold" and "drift_in_time" in codes(outcome.warnings)
    assert later.metrics.rmse.estimate > outcome.result.metrics.rmse.estimate
    assert "latest" in summary[0]
    answers = model.predict(frame[320:]).frame()
    widths = answers.upper - answers.lower
    assert widths[-10:].mean() > 1.3 * widths[:10].mean() and answers.off_manifold.mean() < 0.2


def test_evaluation_weighs_and_groups_the_rows_as_the_fit_did():
    _, model, _ = fitted(wavy(60).assign(w=1.0, site=np.arange(60) // 2), weight="w", group="site")
    assert {column.name for column in model.card.optional} == {"w", "site"}
    ignored = FRESH.assign(y=FRESH.y + 50 * (FRESH.index >= 200), w=1e-9 + (FRESH.index < 200))
    plain = model.evaluate(FRESH[:200])
    assert "unweighted" in codes(plain.warnings)
    assert model.evaluate(ignored).metrics.mae.estimate == pytest.approx(plain.metrics.mae.estimate)
    by_site = model.evaluate(FRESH[:200].assign(site=FRESH.a[:200].rank() // 50)).metrics.mae
    assert by_site.upper - by_site.lower > 1.3 * (plain.metrics.mae.upper - plain.metrics.mae.lower)
