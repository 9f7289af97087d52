import warnings
from functools import cache

import numpy as np
import pandas as pd
import pytest

import lowfold
from lowfold import InvalidInput, LowfoldWarning
from lowfold.serving.explaining import Question
from lowfold.serving.loading import LoadedModel
from lowfold.serving.pieces import count_explained, explain_in_pieces
from tests.library.serving.models import PREDICTORS, recorded
from tests.library.tables import reviews, wavy

pytestmark = pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")

QUICK = {"effort": "fast", "risk_curve": False}


@cache
def opened(name):
    return LoadedModel(recorded(name).saved)


def total(explained):
    parts = explained.filter(regex=r"^(base|rest|contribution\..*)$")
    return parts.sum(axis=1).to_numpy()


@pytest.mark.parametrize("name", [name for name in PREDICTORS if name != "construction"])
def test_the_models_of_0_1_0_are_explained_and_the_parts_add_up_to_the_prediction(name):
    model, rows = opened(name), recorded(name).rows.set_axis([7, 5, 9])
    explained = model.explain(rows, target="gain" if model.card.keyed else None)
    predicted = model.predict(rows)
    if "action" in predicted:
        rewards = [predicted.filter(like="expected_reward.").to_numpy()[i] for i in range(3)]
        at = [explained[field].map(model.card.labels.index) for field in ("action", "baseline")]
        expected = [row[a] - row[b] for row, a, b in zip(rewards, *at, strict=True)]
        costs = model.served.model.rule.costs.numpy()
        expected -= model.served.model.rule.sign * (costs[at[0]] - costs[at[1]])
        assert explained.action.equals(predicted.action)
    elif "label" in predicted:
        expected = predicted.filter(like="probability.").max(axis=1)
    else:
        expected = predicted["value.gain" if model.card.keyed else "value"]
    assert explained.index.tolist() == [7, 5, 9]
    np.testing.assert_allclose(explained.value, expected, atol=1e-12)
    np.testing.assert_allclose(total(explained), expected, atol=1e-9)
    assert model.explain(rows[:0]).empty


@pytest.mark.parametrize("name", ["two_targets", "spectra"])
def test_a_rows_explanation_owes_nothing_to_its_batch_or_to_the_process(name):
    rows = recorded(name).rows
    alone = LoadedModel(recorded(name).saved).explain(rows[2:])
    pd.testing.assert_frame_equal(alone, opened(name).explain(rows)[2:], atol=1e-9)


def test_a_wide_table_gets_its_largest_contributions_and_a_remainder():
    model, rows = opened("spectra"), recorded("spectra").rows
    few, every = model.explain(rows, top=2), model.explain(rows, top=1000)
    ranks = ["column.1", "contribution.1", "column.2", "contribution.2"]
    assert few.columns.tolist() == ["base", "value", *ranks, "rest"] and not every.rest.any()
    by_column = every.filter(like="contribution.").iloc[0]
    largest = by_column.abs().nlargest(2).index
    assert [f"contribution.{few[f'column.{i}'][0]}" for i in (1, 2)] == largest.tolist()
    assert few.rest[0] == pytest.approx(by_column.drop(largest).sum())
    assert count_explained(vars(model.card), Question(top=2)) == few.shape[1]


def test_several_targets_are_keyed_as_in_a_prediction():
    model = opened("two_targets")
    rows = model._read(recorded("two_targets").rows, model.card.columns)
    every = model.served.explain(rows, Question()).records()[0]
    one = model.served.explain(rows, Question(target="gain")).records()[0]
    assert list(every["value"]) == ["y", "gain"]
    assert every["contributions"]["gain"] == pytest.approx(one["contributions"])
    assert sorted(one["contributions"].values(), key=abs)[::-1] == [*one["contributions"].values()]


def test_a_long_table_is_explained_in_pieces_with_all_its_warnings():
    model = opened("classifier")
    rows = recorded("classifier").rows.iloc[[0] * 199 + [1]].assign(kind=["a"] * 199 + ["new"])
    rows = model._read(rows.reset_index(drop=True), model.card.columns)
    first, second = explain_in_pieces(model.served, rows, Question(label="low"))
    assert first.n_rows + second.n_rows == 200 and '"new"' in first.warnings[0].message


def test_a_policy_is_explained_for_any_action_over_any_other():
    model, rows = opened("policy"), recorded("policy").rows
    with pytest.warns(LowfoldWarning, match="does not know its job's baseline"):
        usual = model.explain(rows, label="ad")
    with warnings.catch_warnings(action="error"):
        turned = model.explain(rows, label=usual.baseline[0], baseline="ad")
    assert usual.value.all()
    pd.testing.assert_frame_equal(turned.iloc[:, 2:], -usual.iloc[:, 2:], atol=1e-9)


@pytest.mark.parametrize(
    ("name", "options", "code", "words"),
    [
        ("classifier", {"label": "middling"}, "unknown_label", '"high" and "low"'),
        ("classifier", {"baseline": "low"}, "invalid_argument", "is a classification model"),
        ("two_targets", {"target": "loss"}, "unknown_target", '"y" and "gain"'),
        ("two_targets", {"label": "y"}, "invalid_argument", "is a regression model"),
        ("atlas", {"top": 0}, "invalid_argument", "at least 1"),
        ("construction", {}, "cannot_explain", "construction"),
    ],
)
def test_a_question_that_does_not_suit_the_model_is_refused(name, options, code, words):
    with pytest.raises(InvalidInput, match=words) as raised:
        opened(name).explain(recorded(name).rows, **options)
    assert raised.value.code == code


def test_a_category_and_a_count_are_explained_in_the_targets_units_at_each_rows_exposure():
    random, frame = np.random.default_rng(0), wavy(1500).drop(columns="y")
    frame = frame.assign(zone=random.choice(["n", "s"], 1500), years=random.uniform(1, 3, 1500))
    rates = 20 + 10 * (frame.zone == "s") + 8 * frame.a
    model = lowfold.Regressor(**QUICK, network="atlas", exposure="years")
    model.fit(frame, random.poisson(rates * frame.years))
    explained = model.explain(rows := frame[100:140]).div(rows.years, axis=0)
    np.testing.assert_allclose(total(explained) * rows.years, model.predict(rows))
    assert explained.base.to_numpy() == pytest.approx(rates.mean(), abs=0.5)
    assert (explained["contribution.zone"] - np.where(rows.zone == "s", 5, -5)).abs().mean() < 0.6
    assert (explained["contribution.a"] - 8 * rows.a).abs().mean() < 0.6


def test_a_text_is_one_column_and_the_base_is_the_mean_prediction():
    frame, fresh = reviews(300), reviews(30, 1, noise=0)
    model = lowfold.Regressor(**QUICK).fit(frame.drop(columns="y"), frame.y)
    explained = model.explain(fresh.drop(columns="y"))
    tones = fresh.y - np.sin(3 * fresh.a) - fresh.b**2
    assert (explained["contribution.text"] - tones).abs().mean() < 0.2
    assert explained.base[0] == pytest.approx(frame.y.mean(), abs=0.05)
    np.testing.assert_allclose(total(explained), explained.value)
    empty = model.explain(pd.DataFrame([dict.fromkeys(frame.columns.drop("y"))])).iloc[0]
    assert empty.base == empty.value and not empty.filter(like="contribution").any()


def test_a_later_date_is_credited_with_the_forecast():
    days = np.arange(400)
    frame = wavy(400).assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"))
    model = lowfold.Regressor(**QUICK, network="atlas", time="day")
    model.fit(frame.drop(columns="y"), frame.y + days / 50)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta([200, 399, 500, None], "D")
    explained = model.explain(frame.drop(columns="y").iloc[[0] * 4].assign(day=dates))
    np.testing.assert_allclose(explained["contribution.day"][:3], [0, 4, 6], atol=0.5)
    np.testing.assert_allclose(total(explained), explained.value)


def test_a_classifier_is_explained_in_the_labels_that_it_was_given():
    frame = wavy(200)
    X, y = frame.drop(columns="y").to_numpy(), pd.to_datetime(np.where(frame.y > 1, "2020", "2021"))
    model = lowfold.Classifier(**QUICK, network="atlas").fit(X, y)
    rare, common = model.explain(X[:5]), model.explain(X[:5], label=pd.Timestamp("2021"))
    with pytest.raises(InvalidInput, match="and the model has"):
        model.explain(X[:5], label=["2020"])
    assert set(rare.label) == {pd.Timestamp("2020")} and set(common.label) == {pd.Timestamp("2021")}
    np.testing.assert_allclose(
        np.column_stack([rare.value, common.value]), model.predict_proba(X[:5])
    )
    np.testing.assert_allclose(
        *(e.filter(like="contribution") * s for e, s in ((rare, 1), (common, -1))), atol=1e-9
    )
