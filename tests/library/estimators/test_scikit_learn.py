"""The estimators keep scikit-learn's contract, and work in its tools."""

import pickle

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from lowfold.selection import splits
from lowfold.supervised import validation
from tests.library.tables import wavy

EXCEPTIONS = {
    f"check_sample_weight_equivalence_on_{layout}_data": (
        "A weight of 2 is not two copies of a row: folds are dealt by row, and the intervals count "
        "a weighted row once. The check's table also has under 10 rows with a weight above zero."
    )
    for layout in ("dense", "sparse")
}

FRAME = wavy(30)
X, Y = FRAME.drop(columns="y"), 3 * FRAME.a + 0.1 * FRAME.y

pytestmark = pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")


@pytest.mark.parametrize("kind", ["regressor", "classifier"])
def test_check_estimator_passes_but_for_the_exceptions(kind, request, monkeypatch):
    # The checks fit dozens of tiny tables, and each would search three times and test ten parts.
    monkeypatch.setattr(splits, "TESTED_PARTS", 2)
    monkeypatch.setattr(validation, "MOST_REPEATS", 0)
    estimator = request.getfixturevalue(kind)()
    results = check_estimator(estimator, expected_failed_checks=EXCEPTIONS, on_skip=None)
    statuses = {result["check_name"]: result["status"] for result in results}
    statuses.pop("check_array_api_input", None)  # Skipped unless SCIPY_ARRAY_API is set.
    assert len(statuses) > 45
    assert {name for name in statuses if statuses[name] != "passed"} == set(EXCEPTIONS)


def test_a_search_over_a_pipeline_tunes_the_estimators_settings(regressor):
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), regressor())
    search = GridSearchCV(pipeline, {"regressor__exclude": ["a", "d"]}, cv=2).fit(X, Y)
    assert search.best_params_ == {"regressor__exclude": "d"} and search.best_score_ > 0.9


def test_cross_validation_takes_groups_and_probabilities_in_threads(classifier):
    groups, labels = np.arange(len(X)) // 2, np.where(X.a > 0, "up", "down")
    options = {"groups": groups, "params": {"groups": groups}, "scoring": "roc_auc"}
    with parallel_config("threading"):
        scores = cross_val_score(
            classifier(), X[["a"]], labels, cv=GroupKFold(2), n_jobs=2, **options
        )
    assert scores.min() > 0.8


def test_a_pickle_answers_alike_and_a_clone_starts_afresh(regressor):
    model = regressor(constraints={}, exclude=["d"]).fit(X, Y)
    copy = pickle.loads(pickle.dumps(model))
    assert np.array_equal(copy.predict_interval(X), model.predict_interval(X))
    assert copy.result_ == model.result_
    assert clone(model).get_params() == model.get_params() and not hasattr(clone(model), "result_")
