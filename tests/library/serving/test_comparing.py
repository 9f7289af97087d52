"""Two models are judged on the same rows, whatever else differs between them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference

from lowfold.card import ModelColumn
from lowfold.errors import InvalidInput
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.squared import SquaredError
from lowfold.preprocessing.targets import ClassTarget
from lowfold.serving.comparing import Side, compare_served, require_comparable
from lowfold.serving.served import serve
from lowfold.supervised.contest import Contestant, judge, on_same_rows
from lowfold.supervised.decisions import Decision
from lowfold.supervised.judged_rows import JudgedRows
from lowfold.supervised.verdict import give_verdict
from tests.library.serving.models import recorded
from tests.tasks.jobs import run, served


def table(n_rows, seed):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n_rows, 2)), columns=["a", "b"])
    frame["w"] = random.uniform(0.5, 2, n_rows)
    return frame.assign(y=2 * frame.a + frame.b + 0.3 * random.normal(size=n_rows))


@pytest.fixture(scope="module")
def models():
    """One that reads both columns, and a weighted one of other rows that reads only `a`."""
    spec = {"task": "regression", "target": "y", "effort": "fast", "risk_curve": False}
    full = run(table(60, 0), features=["a", "b"], **spec)
    return served(full), served(run(table(60, 1), features=["a"], weight="w", **spec))


def compared(first, second, frame):
    return compare_served(Side(first, frame, "first"), Side(second, frame, "second"))


def contestant(truth, values, names=("y",), chosen=None, **fields):
    truth, values = (np.asarray(a, float).reshape(len(truth), -1) for a in (truth, values))
    places, wild = np.arange(len(truth)), np.zeros(truth.shape, bool)
    rows = JudgedRows(places, truth, wild, values, places, (), 0, [], chosen)
    return Contestant(rows, names, 0.95, **fields)


def contest(first, second):
    return judge(*on_same_rows(first, second), np.ones(len(first.rows.truth)))


def test_rows_that_either_learnt_are_left_out_and_one_set_of_weights_judges_both(models):
    fresh = table(80, 2)
    frame = pd.concat([table(60, 0)[:7], fresh, table(60, 1)[:5]])
    forth, back = compared(*models, frame), compared(*models[::-1], frame)
    assert (forth.evaluation.n_rows, forth.evaluation.n_seen_in_training) == (80, 12)
    errors = [
        reference.root_mean_squared_error(
            fresh.y, m.predict(fresh).frame().value, sample_weight=fresh.w
        )
        for m in models
    ]
    assert forth.evaluation.metrics.rmse.estimate == pytest.approx(errors[0])
    assert forth.difference.rmse.estimate == pytest.approx(errors[0] - errors[1])
    assert forth.difference.rmse.lower == pytest.approx(-back.difference.rmse.upper)
    assert (forth.verdict.first_is_better, back.verdict.first_is_better) == (True, False)
    assert forth.verdict.summary.startswith('This model is better than "second". On 80 rows, its')
    assert f"{1 - errors[0] / errors[1]:.0%} lower" in forth.verdict.summary
    assert [notice.code for notice in forth.evaluation.warnings] == ["shared_weights"]

    with pytest.raises(InvalidInput, match="neither has seen"):
        compared(*models, pd.concat([table(60, 0), table(60, 1)]))


def test_a_slip_is_left_out_for_both(models):
    frame = table(80, 2)
    frame.loc[9, "y"] = 5000
    comparison = compared(*models, frame)
    assert comparison.evaluation.n_rows == 79 and comparison.other_metrics.rmse.estimate < 2
    assert "5000 in row 10" in comparison.evaluation.warnings[0].message

    constructed = serve(recorded("construction").saved)
    frame = frame.assign(**{column.name: frame.a / 9 for column in constructed.card.columns})
    evaluation = compared(constructed, models[0], frame).evaluation
    assert evaluation.n_rows == 79 and evaluation.max_error < 20


@pytest.mark.parametrize("name", ["two_targets", "classifier", "construction"])
def test_a_model_of_the_first_release_against_itself_has_its_own_figures(name):
    model, random = serve(recorded(name).saved), np.random.default_rng(0)
    frame = recorded(name).rows
    for target in model.card.targets:
        frame[target.name] = random.choice(model.card.labels or random.normal(size=9), len(frame))
    for column in model.card.columns:
        if column.type == "datetime":
            frame[column.name] = pd.to_datetime(frame[column.name], format="ISO8601")
    comparison = compared(model, model, frame)
    assert comparison.evaluation == model.evaluate(frame)
    assert comparison.verdict.first_is_better is None
    assert "the same answers" in comparison.verdict.summary


def test_only_models_of_one_target_are_compared(models):
    card = models[0].card
    require_comparable(card, replace(card, task="construction"))
    for change, told in [
        ({"targets": [ModelColumn("z", "number")]}, '"z" as numbers'),
        ({"task": "classification"}, '"y" as labels'),
        ({"task": "policy"}, "policy_evaluation"),
    ]:
        with pytest.raises(InvalidInput, match=told):
            require_comparable(card, replace(card, **change))


def test_labels_are_matched_by_meaning_and_each_model_keeps_its_own_decisions():
    # The rows are 1, 2, 3 and 3. The first model lacks 3, and the second reads labels as text.
    two, three = ClassTarget(("y",), (1, 2)), ClassTarget(("y",), ("3", "2", "1"))
    chosen = np.array([1, 1, 1, 1])  # Its threshold is low.
    first = contestant(
        [0, 1, -2, -2], [[0.8, 0.2]] * 4, chosen=chosen, classes=two, decision=Decision(1, 0.1)
    )
    right = np.array([2, 1, 0, 0])
    second = contestant(right, np.eye(3)[right] * 0.7 + 0.1, chosen=right, classes=three)
    judged = contest(first, second)
    assert (judged.first.metrics.accuracy.estimate, judged.metric) == (0.25, "brier")
    assert judged.second.metrics.log_loss.estimate == pytest.approx(-np.log(0.8))
    assert judged.difference.accuracy.estimate == pytest.approx(-0.75)


def test_targets_are_matched_by_name_each_on_the_rows_that_have_it():
    random = np.random.default_rng(0)
    truth = random.normal(size=(60, 2)) * [1, 1000]
    near, far = (truth + random.normal(size=(60, 2)) * [size, 100] for size in (0.1, 0.8))
    truth[:20, 1] = np.nan
    judged = contest(
        contestant(truth, near, ("u", "v")), contestant(truth[:, ::-1], far[:, ::-1], ("v", "u"))
    )
    ours, theirs = judged.first.metrics, judged.second.metrics
    assert theirs.rmse.estimate == pytest.approx(np.nanmean((far - truth) ** 2, 0).mean() ** 0.5)
    assert judged.difference.rmse.estimate == pytest.approx(
        ours.rmse.estimate - theirs.rmse.estimate
    )
    assert judged.metric == "r2" and give_verdict(judged, "far").first_is_better


@pytest.mark.parametrize(
    ("losses", "least", "metric"),
    [
        ((PoissonDeviance(), SquaredError()), 0.5, "deviance"),
        ((PoissonDeviance(), SquaredError()), 0.0, "rmse"),
        ((AbsoluteError(), AbsoluteError()), 0.5, "mae"),
        ((AbsoluteError(), SquaredError()), 0.5, "rmse"),
    ],
)
def test_the_leading_metric_suits_both_models_in_either_order(losses, least, metric):
    first = contestant([0, 1, 4], [1, 2, 3], loss=losses[0])
    second = contestant([0, 1, 4], [least, 1, 3], loss=losses[1])
    assert contest(first, second).metric == contest(second, first).metric == metric


def test_the_verdict_says_when_metrics_disagree():
    truth = np.random.default_rng(0).lognormal(size=5000)
    mean, median = (contestant(truth, np.full(5000, guess)) for guess in (np.exp(0.5), 1))
    summary = give_verdict(contest(mean, median), "median").summary
    assert summary.startswith("This model is better")
    assert summary.endswith("The metrics disagree: mean absolute error favours the other model.")


def test_rows_without_a_rare_label_do_not_favour_the_model_that_expects_it_less():
    classes, none = ClassTarget(("y",), (0, 1)), np.zeros(40, dtype=np.int64)
    low, high = (
        contestant(none, [[1 - p, p]] * 40, chosen=none, classes=classes) for p in (0.001, 0.02)
    )
    verdict = give_verdict(contest(low, high), "high")
    assert verdict.first_is_better is None and "cannot tell" in verdict.summary
