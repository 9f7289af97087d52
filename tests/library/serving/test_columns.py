import io

import numpy as np
import pandas as pd
import pytest

from lowfold import InvalidInput
from lowfold.card import ModelColumn
from lowfold.client.frames import to_arrow
from lowfold.frames.column_types import periods_as_dates
from lowfold.frames.columns import read_columns
from lowfold.preprocessing.categories import Category
from lowfold.serving.loading import LoadedModel
from lowfold.serving.lost_levels import check_levels
from tests.library.serving.models import recorded


def numbers(*names):
    return [ModelColumn(name, "number") for name in names]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.astype(object),
        lambda rows: rows.convert_dtypes().astype(object),
        lambda rows: rows.astype("category"),
        lambda rows: rows.astype("string"),
        lambda rows: rows.convert_dtypes(),
        lambda rows: rows.astype({"count": float, "a": "Sparse[float]"}),
        lambda rows: rows.assign(day=pd.to_datetime(rows.day).dt.date),
        lambda rows: rows.assign(day=pd.to_datetime(rows.day, utc=True).dt.tz_convert("+09:00")),
        lambda rows: rows.assign(kind=rows.kind + " ", notes=[{}, [], object()]),
    ],
)
def test_the_answers_do_not_depend_on_how_pandas_holds_the_cells(change):
    model, rows = LoadedModel(recorded("two_targets").saved), recorded("two_targets").rows
    rows.loc[1, "b"] = np.nan
    pd.testing.assert_frame_equal(model.predict(change(rows)), model.predict(rows))


def test_names_are_matched_as_the_service_tidies_them():
    frame = pd.DataFrame([[1, 2, 3, 4, 5]], columns=[0, " Net\n weight", "e\u0301", "x", "x"])
    rows = read_columns(frame, numbers("é", "Net weight", "0"))
    assert rows.to_dict("records") == [{"é": 3, "Net weight": 2, "0": 1}]


def test_an_unnamed_column_is_known_by_its_position_here_and_in_the_client():
    frame = pd.DataFrame({"a": [1], " ": [2]})
    assert read_columns(frame, numbers("column_2")).to_dict("list") == {"column_2": [2]}
    assert to_arrow(frame, ["column_2"]).to_pydict() == {"column_2": [2]}


def test_a_column_of_lists_fills_its_positions():
    frame = pd.DataFrame({"v": [np.array([1, 2, 9]), None, [3, None, 9]]}, index=[7, 7, 5])
    columns = numbers("v[0]", "v[1]")
    np.testing.assert_equal(
        read_columns(frame, columns).to_numpy(), [[1, 2], [np.nan, np.nan], [3, np.nan]]
    )
    assert read_columns(frame[1:2], columns).isna().all(axis=None)


def test_a_name_in_another_letter_case_is_matched_unless_it_is_another_columns():
    frame = pd.DataFrame({"FAT": [1], "x": [2], "X": [3], "V": [[4]]})
    rows = read_columns(frame, numbers("fat", "X", "x", "v[0]"))
    assert rows.to_dict("records") == [{"fat": 1, "X": 3, "x": 2, "v[0]": 4}]
    with pytest.raises(InvalidInput, match='needs "fat"'):
        read_columns(frame, numbers("fat", "FAT"))


@pytest.mark.parametrize(
    ("frame", "name", "words"),
    [
        (np.ones((2, 2)), "a", 'Pass a pandas DataFrame with "a"'),
        (pd.DataFrame({"Ab": [1], "AB": [2]}), "ab", 'needs "ab".*It has "Ab" and "AB"'),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), "a", 'More than one column is named "a"'),
        (pd.DataFrame({"a": [[1], [2]]}), "a", 'the type "list"'),
        (pd.DataFrame({"v": [[1, 2], [3]]}), "v[1]", "a list of 2 numbers"),
        (pd.DataFrame({"v": ["[1, 2]"]}), "v[1]", "must hold a list of numbers"),
        (pd.DataFrame({"v": [[1], [3]]}), "v[1]", "a list of 1 numbers in row 1"),
    ],
)
def test_a_table_of_the_wrong_shape_is_refused(frame, name, words):
    with pytest.raises(InvalidInput, match=words):
        read_columns(frame, numbers(name))


@pytest.mark.parametrize(
    ("kind", "cell", "remedy"),
    [
        ("number", "tbd", "Fix the cell"),
        ("number", "1,234", "convert the column to numbers"),
        ("number", "1_000", "plain number"),
        ("number", 1 + 2j, "plain number"),
        ("integer", pd.Timestamp("2024-01-31"), "plain number"),
        ("boolean", 2, "true or false"),
        ("datetime", "01/02/2024", "pd.to_datetime"),
        ("datetime", "2024-02-30", "pd.to_datetime"),
        ("datetime", 1706659200, "pd.to_datetime"),
    ],
)
def test_a_cell_that_would_be_a_guess_is_refused_with_its_row(kind, cell, remedy):
    with pytest.raises(InvalidInput, match=f'Column "x" has .* in row 2, .*{remedy}'):
        read_columns(pd.DataFrame({"x": [None, cell]}), [ModelColumn("x", kind)])


def read_csv(cells, **options):
    return pd.read_csv(io.StringIO("x,y\n" + "".join(f"{c},1\n" for c in cells)), **options)


def test_a_level_that_pandas_read_as_empty_is_not_answered_for_in_silence():
    region = Category("x", ("EU", "NA"), 2, has_empty=False)
    with pytest.raises(InvalidInput, match="keep_default_na=False"):
        check_levels(read_csv(["EU", "NA"]), [region])
    [notice] = check_levels(read_csv(["EU", "NA"]), [Category("x", region.levels, 2, True)])
    assert notice.code == "level_read_as_empty"
    assert not check_levels(read_csv(["EU", ""], keep_default_na=False), [region])
    assert not check_levels(pd.DataFrame({"x": ["NA", None]}), [region])


def test_a_number_that_could_be_two_levels_is_refused():
    code = Category("x", ("007", "7", "012"), 3, has_empty=False)
    with pytest.raises(InvalidInput, match='"007" and "7" apart'):
        check_levels(read_csv(["007", "012"]), [code])
    assert not check_levels(read_csv(["012"]), [code])
    assert not check_levels(read_csv(["007"], dtype=str), [code])


def test_a_loaded_model_checks_the_levels_of_its_features_and_its_classes(monkeypatch):
    model, rows = LoadedModel(recorded("classifier").saved), recorded("classifier").rows
    monkeypatch.setattr("lowfold.serving.lost_levels._EMPTY_TO_PANDAS", frozenset({"red", "low"}))
    with pytest.raises(InvalidInput, match='"kind" has NaN'):
        model.predict(rows.assign(kind=None))
    with pytest.raises(InvalidInput, match='"side" has NaN'):
        model.evaluate(rows.assign(side=["high", "high", None]))


def test_a_column_named_self_is_replaced_like_any_other():
    frame = pd.DataFrame({"self": pd.period_range("2024-01", periods=1, freq="M")})
    assert periods_as_dates(frame)["self"].tolist() == [pd.Timestamp("2024-01-01")]
    assert frame["self"].dtype == "period[M]"


def test_a_period_is_read_as_the_moment_that_it_starts():
    frame = pd.DataFrame({"month": pd.period_range("2024-01", periods=2, freq="M")})
    months = read_columns(frame, [ModelColumn("month", "datetime")]).month
    assert months.tolist() == [pd.Timestamp("2024-01-01"), pd.Timestamp("2024-02-01")]
