"""Losses, exposure, quantiles and rare events, as the estimators and loaded models offer them."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import lowfold
from lowfold.estimators.labels import Labels

pytestmark = pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"age": RANDOM.uniform(-1, 1, 400), "years": RANDOM.uniform(1, 4, 400)})
CLAIMS = pd.Series(RANDOM.poisson(3 * X.years * np.exp(X.age)), name="claims")
FAULTY = RANDOM.random(400) < 1 / (1 + np.exp(3 - 3 * X.age))
# Their order is not that of their text, which is the model's.
FAULT, FINE = (10, "fault"), (9, "fine")
STATES = pd.Series([FAULT if faulty else FINE for faulty in FAULTY])


def test_counts_grow_with_exposure_and_quantiles_keep_the_order_asked_for(regressor):
    model = regressor(loss="poisson", exposure="years", quantiles=[0.9, 0.1]).fit(X, CLAIMS)
    assert model.result_["loss"] == "poisson"
    assert model.predict(X.assign(years=2 * X.years)) == pytest.approx(2 * model.predict(X))
    quantiles = model.predict_quantiles(X)
    assert np.array_equal(quantiles, model.model_.predict(X)[["quantile.0.9", "quantile.0.1"]])
    assert (quantiles[:, 0] > quantiles[:, 1]).all()


def test_each_of_several_targets_is_scored_on_the_rows_that_have_it(regressor):
    y = pd.DataFrame({"early": X.age.where(X.index < 220), "late": X.years.where(X.index >= 220)})
    model = regressor().fit(X, y)
    values = model.predict(X)
    scores = [r2_score(y.early[:220], values[:220, 0]), r2_score(y.late[220:], values[220:, 1])]
    assert model.score(X, y) == pytest.approx(np.mean(scores)) and min(scores) > 0.9
    with pytest.raises(lowfold.InvalidInput, match="quantiles="):
        model.predict_quantiles(X)
    with pytest.raises(lowfold.InvalidInput, match="two classes"):
        model.model_.predict(X, threshold=0.5)


def test_labels_follow_the_costs_unless_a_threshold_is_given(classifier):
    costs = {"false_positive": 1, "false_negative": 9}
    model = classifier(positive=FAULT, error_costs=costs).fit(X, STATES)
    probabilities = model.predict_proba(X)[:, list(model.classes_).index(FAULT)]
    for threshold, cut in ((None, 0.1), (0.3, 0.3)):
        expected = [FAULT if probability >= cut else FINE for probability in probabilities]
        assert list(model.predict(X, threshold=threshold)) == expected
        assert list(model.model_.predict(X, threshold=threshold).label) == list(map(str, expected))
    with pytest.raises(lowfold.InvalidInput, match="from 0 to 1"):
        model.predict(X, threshold=30)


def test_a_loaded_model_evaluates_with_weights_where_the_rows_have_them(regressor):
    model = regressor().fit(X[:330], CLAIMS[:330], sample_weight=X.years[:330]).model_
    fresh = X.assign(claims=CLAIMS)[330:]
    errors = (model.predict(fresh).value - fresh.claims).abs()
    assert model.evaluate(fresh).metrics.mae.estimate == pytest.approx(errors.mean())
    weighted = model.evaluate(fresh.assign(sample_weight=fresh.years)).metrics.mae.estimate
    assert weighted == pytest.approx(np.average(errors, weights=fresh.years))


@pytest.mark.parametrize(
    ("labels", "positive"),
    [
        (np.array([3, 7]), np.int8(7)),
        (pd.to_datetime(["2024-01-01", "2024-02-01"]), dt.datetime(2024, 2, 1)),
        (pd.Categorical([b"a", b"b"]), b"b"),
        ([frozenset("a"), frozenset("b")], frozenset("b")),
    ],
)
def test_a_positive_label_of_any_type_is_found(labels, positive):
    known = Labels.of("y", pd.Series(labels))
    assert known.stored_as(positive) == known.stored[1]


@pytest.mark.parametrize(
    ("kind", "settings", "said"),
    [
        (lowfold.Regressor, {"loss": "huber"}, "`loss` is 'huber'"),
        (lowfold.Regressor, {"split": None}, "`split` is None"),
        (lowfold.Regressor, {"quantiles": "0.5"}, "a list of levels"),
        (lowfold.Regressor, {"quantiles": [90]}, "`quantiles` has 90"),
        (lowfold.Regressor, {"exposure": "yeers"}, 'Did you mean "years"'),
        (lowfold.Regressor, {"exposure": "age"}, '"age".* row'),
        (lowfold.Classifier, {"positive": "maybe"}, '`positive` is "maybe"'),
        (lowfold.Classifier, {"error_costs": {"false_negative": 5}}, "false_positive"),
    ],
)
def test_a_setting_that_cannot_hold_is_named(kind, settings, said):
    with pytest.raises(lowfold.InvalidInput, match=said):
        kind(**settings).fit(X, FAULTY)
