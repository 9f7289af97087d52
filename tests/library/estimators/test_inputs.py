"""What the estimators take as `X`, `y` and settings, and how they refuse the rest."""

import enum
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import sparse

import lowfold
from lowfold.estimators.labels import Labels
from lowfold.estimators.names import ColumnNames
from tests.library.tables import wavy

FRAME = wavy(24)
X, Y = FRAME.drop(columns="y"), (3 * FRAME.a + 0.1 * FRAME.y).to_numpy()
Colour = enum.Enum("Colour", "RED GREEN")

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def fitted(regressor):
    return regressor().fit(X, Y)


def test_a_frames_columns_are_matched_by_name_and_an_arrays_by_position(fitted):
    expected = fitted.predict(X)
    assert np.array_equal(fitted.predict(X.assign(other="x").iloc[:, ::-1]), expected)
    assert np.array_equal(fitted.predict(X.to_numpy().tolist()), expected)
    assert np.array_equal(fitted.predict(X.astype(str).set_axis(["same"] * len(X))), expected)
    assert fitted.predict_interval(X[:0]).shape == (0, 2)
    with pytest.raises(lowfold.InvalidInput, match='needs "b"'):
        fitted.predict(X.drop(columns="b"))


def test_names_and_indexes_change_no_prediction(fitted, regressor):
    odd = X.set_axis(["y", 0, 0, "sample_weight"], axis=1).set_axis([9] * len(X))
    y, weights = pd.Series(Y, X.index[::-1], name="y"), pd.Series(1, X.index + 5)
    model = regressor().fit(odd, y, weights)
    assert np.array_equal(model.predict(odd), fitted.predict(X))
    assert [c.name for c in model.model_.card.columns] == ["y", "0", "0_2", "sample_weight"]
    assert list(fitted.feature_names_in_) == list(X) and not hasattr(model, "feature_names_in_")


def test_an_arrow_table_is_matched_by_name_and_a_sparse_matrix_by_position(fitted):
    expected = fitted.predict(X)
    assert np.array_equal(fitted.predict(pa.table(X.iloc[:, ::-1])), expected)
    assert np.array_equal(fitted.predict(sparse.csr_array(X)), expected)


def test_labels_that_tidy_to_one_name_are_told_apart_in_any_order(regressor):
    alike = X.set_axis(["a", "a ", 1, "1"], axis=1)
    model = regressor().fit(alike, Y)
    assert np.array_equal(model.predict(alike.iloc[:, ::-1]), model.predict(alike))


@pytest.mark.parametrize("kind", [float, str])
def test_a_number_among_wavelengths_is_a_name_and_never_a_position(kind):
    columns = ColumnNames.of(pd.Index(map(kind, range(2, 12, 2))), 5)
    assert columns.resolve("exclude", [4]) == [str(kind(4))]
    with pytest.raises(lowfold.InvalidInput, match='names "3"'):
        columns.resolve("exclude", [3])


def test_a_list_keeps_each_columns_type_and_settings_name_its_positions(regressor):
    rows = [[a, "pq"[i % 2], i % 3, None if i < 2 else True, 0.5] for i, a in enumerate(X.a)]
    model = regressor(categorical=[2], exclude="column_5").fit(rows, list(Y))
    types = [column.type for column in model.model_.card.columns]
    assert types == ["number", "category", "category", "boolean"]


def test_text_that_spells_numbers_or_dates_is_a_category_with_a_warning(regressor):
    frame = X.assign(b=[*X.b[1:].astype(str), "tbd"], c=["2024-01-31", "1/2/2024"] * 12)
    with pytest.warns(lowfold.LowfoldWarning) as caught:
        regressor(categorical="d").fit(frame.assign(d=frame.c), Y)
    numbers, dates = (str(w.message) for w in caught if w.message.code == "read_as_category")
    assert 'in "b" is mostly numbers' in numbers and 'in "c" is mostly dates' in dates


def test_text_that_is_all_iso_dates_is_read_as_dates(regressor):
    days = pd.date_range("2024-01-01", periods=len(X)).strftime("%Y-%m-%d").tolist()
    text = X.assign(day=["?", *days[1:]])
    dated = X.assign(day=pd.to_datetime([None, *days[1:]]))
    assert regressor().fit(text, Y).result_ == regressor().fit(dated, Y).result_


def test_several_targets_add_an_axis_before_the_intervals_ends(regressor):
    model = regressor().fit(X, pd.DataFrame({"up": Y, "down": -100 * Y}))
    values, ends = model.predict(X), model.predict_interval(X)
    assert values / [1, -100] == pytest.approx(np.c_[Y, Y], abs=0.3)
    assert (
        ends.shape == (len(X), 2, 2) and ((ends[..., 0] < values) & (values < ends[..., 1])).all()
    )
    assert list(model.result_["by_target"]) == ["up", "down"]


def test_too_few_rows_for_an_interval_give_nan_and_warn_only_where_it_is_asked_for(regressor):
    with pytest.warns(lowfold.LowfoldWarning, match="too few rows"):
        model = regressor().fit(X[:12], Y[:12])
    assert np.isfinite(model.predict(X)).all()
    with pytest.warns(lowfold.LowfoldWarning, match="too few rows"):
        assert np.isnan(model.predict_interval(X)).all()


def test_a_few_rows_repeated_are_fitted_with_a_warning(classifier):
    with pytest.warns(lowfold.LowfoldWarning, match="copies of only 4"):
        classifier().fit([[1, 3], [2, 1], [3, 3], [4, 1]] * 4, [1, 2, 1, 2] * 4)


def test_score_is_weighted_and_leaves_out_rows_with_no_target(fitted):
    y = np.r_[np.nan, 1000, Y[2:]]
    assert fitted.score(X, y, np.arange(len(X)) != 1) == pytest.approx(fitted.score(X[2:], Y[2:]))


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (False, True, "boolean"),
        (2, 10, "Int8"),
        (0.1, 0.2, "float32"),
        (2, 10, "category"),
        ("10", "2", "string"),
        ("", "NA", None),
        ("a", "a ", None),
        (1, "a", None),
        (3, 2**70, None),
        ((0, 5), (1, 2), None),
        (Colour.GREEN, Colour.RED, None),
        (pd.Timestamp("2020-01-01", tz="CET"), pd.Timestamp("2021-01-01", tz="CET"), None),
    ],
)
def test_labels_of_any_type_map_to_stored_ones_and_back(low, high, dtype):
    cells = pd.Series([high, low, high], dtype=dtype)
    labels = Labels.of("y", cells)
    learnt = sorted(labels.column.cells.unique().tolist())
    classes, outputs = labels.classes(learnt)
    assert classes.tolist() == [cells[1], cells[0]]
    assert [learnt[i] for i in outputs] == labels.column.cells[[1, 0]].tolist()


@pytest.mark.parametrize("labels", [[b"no", b"yes"], pd.to_datetime(["2020", "2021"])])
def test_evaluate_knows_labels_that_are_stored_as_text(labels, classifier):
    y = np.asarray(labels)[(X.a > 0).astype(int)]
    model = classifier().fit(X, y)
    assert model.model_.evaluate(X.assign(b=0, y=y)).metrics.accuracy.estimate > 0.8


def test_probabilities_follow_the_order_of_the_labels_and_not_of_their_text(classifier):
    y = pd.Series([Decimal(10) if a > 0 else Decimal(2) for a in X.a]).mask(X.index == 0)
    with pytest.warns(lowfold.LowfoldWarning, match="Left out 1 of 24"):
        model = classifier().fit(X, y)
    new = X[:2].assign(a=[-0.9, 0.9])
    assert list(map(repr, model.predict(new))) == ["Decimal('2')", "Decimal('10')"]
    assert model.predict_proba(new).argmax(1).tolist() == [0, 1]
    assert model.score(X, y) == np.mean(model.predict(X[1:]) == y[1:]) > 0.8


def test_text_is_not_scored_against_classes_that_are_numbers(classifier):
    y = (X.a > 0).astype(int)
    with pytest.raises(lowfold.InvalidInput, match="the type that it had"):
        classifier().fit(X, y).score(X, y.astype(str))


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"X": X[:9], "y": Y[:9]}, "at least 10"),
        ({"X": X.a}, "Reshape your data"),
        ({"X": X.to_dict()}, "of type dict"),
        ({"X": sparse.csr_array((24, 10**8))}, "TruncatedSVD"),
        ({"X": X.assign(a=[{}] * 24)}, 'Column "a" holds values of the type "dict"'),
        ({"X": np.arange(24)[:, None]}, "name it in `features`"),
        ({"y": Y[1:]}, "24 rows and y has 23"),
        ({"y": ["p", "q"] * 12}, "lowfold.Classifier"),
        ({"y": np.ones(24)}, "same value in every row"),
        ({"sample_weight": -np.ones(24)}, '"sample_weight" has -1 in row 1'),
        ({"sample_weight": np.ones((24, 2))}, "one value for each row"),
        ({"sample_weight": np.arange(24) < 9}, '15 of 24 rows: "sample_weight" is zero'),
        ({"groups": X.a > 0}, "needs at least 4"),
    ],
)
def test_arguments_that_cannot_work_are_refused_with_the_cause(arguments, words, regressor):
    with pytest.raises(lowfold.InvalidInput, match=words):
        regressor().fit(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    ("y", "words"),
    [(Y, "lowfold.Regressor"), ([1, "1"] * 12, "one type"), (np.c_[Y, Y], "2 columns")],
)
def test_what_is_not_a_label_for_each_row_is_refused(y, words, classifier):
    with pytest.raises(lowfold.InvalidInput, match=words):
        classifier().fit(X, y)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"effort": "quick"}, '"fast", "standard"'),
        ({"confidence": 95}, "from 0.5 to 0.9999"),
        ({"confidence": float("nan")}, "from 0.5 to 0.9999"),
        ({"random_state": -1}, "`random_state` is -1"),
        ({"time_budget_s": 0}, "above 0"),
        ({"risk_curve": "no"}, "True or False"),
        ({"device": "gpu"}, '"cuda:N"'),
        ({"device": "cuda:99"}, "There is no cuda:99"),
        ({"constraints": {"slope": 1}}, '"lipschitz"'),
        ({"constraints": {"max_nonzero": 20.5}}, "whole number"),
        ({"constraints": {"lipschitz": 1}}, "closed form"),
        ({"features": ["a"], "exclude": ["b"]}, "not both"),
        ({"features": ["A"]}, 'Did you mean "a"'),
        ({"exclude": [True, False]}, "names or positions"),
        ({"time": 4}, '`time` names "4"'),
    ],
)
def test_a_setting_that_cannot_work_is_refused_with_its_rule(settings, words, regressor):
    with pytest.raises(lowfold.InvalidInput, match=words):
        regressor(**settings).fit(X, Y)


def test_a_pruned_network_keeps_a_limit_on_its_slope(regressor):
    limits = {"lipschitz": 3, "max_nonzero": 100}
    model = regressor(network="auto", constraints=limits, time="d", confidence=0.5).fit(X, Y)
    built = model.result_["architecture"]
    assert built["lipschitz"]["upper"] <= 3 and built["n_nonzero"] <= 100
