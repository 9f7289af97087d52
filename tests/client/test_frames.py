"""DataFrames keep their types on the way to a service, and predictions keep their rows."""

import datetime as dt
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from lowfold import Client, InvalidInput, LowfoldWarning
from lowfold.client import KeyRefused, frames
from tests.client.tables import MARKUP, visits

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning"),
]

NEW_YEAR, LATER = dt.datetime(2024, 1, 1), dt.datetime(2024, 1, 2, 5)
LONG = "12345678901234567891"
COLUMNS = {
    "digits": (["12345", "90210", None], "category", ["12345", "90210"]),
    "codes": (pd.Categorical([3, 1, None]), "category", ["3", "1"]),
    "serial": (pd.Categorical([Decimal(LONG), Decimal(1), None]), "category", [LONG, "1"]),
    "bins": (pd.cut([1, 3, 9], [0, 2, 4]), "category", ["(0, 2]", "(2, 4]"]),
    "words": (["NA", "None", None], "category", ["NA", "None"]),
    "long": (pd.array([2**62 + 1, 2, None]), "integer", [2**62 + 1, 2]),
    "whole": ([1.0, 2.0, np.nan], "number", [1, 2]),
    "flag": ([True, False, None], "boolean", [True, False]),
    "days": ([NEW_YEAR.date(), LATER, None], "datetime", [NEW_YEAR, LATER]),
    "iso": (["2024-01-01", "2024-01-02T06:00+01", None], "datetime", [NEW_YEAR, LATER]),
    "zoned": (
        pd.to_datetime(["2024-01-01 09:00+09:00", "2024-01-02 14:00+09:00", None]),
        "datetime",
        [NEW_YEAR, LATER],
    ),
    "month": (pd.PeriodIndex(["2024-01", "2024-01", None], freq="M"), "datetime", [NEW_YEAR] * 2),
    "mixed": ([1, "2.5", None], "number", [1, 2.5]),
    "sparse": (pd.arrays.SparseArray([0.0, 1.5, np.nan]), "number", [0, 1.5]),
    7: ([0.1, 0.2, None], "number", [0.1, 0.2]),
}


def test_each_type_of_column_comes_back_with_its_type_and_cells(remote):
    frame = pd.DataFrame({name: cells for name, (cells, _, _) in COLUMNS.items()})
    dataset = remote.upload(frame.set_axis([5, 5, 1]))
    rows = dataset.rows()
    assert rows.iloc[2].isna().all()
    assert {c["name"]: (c["type"], list(rows[c["name"]][:2])) for c in dataset.columns} == {
        str(name): (kind, cells) for name, (_, kind, cells) in COLUMNS.items()
    }


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pd.DataFrame({1: [1], "1": [2]}), 'named "1"'),
        (pd.DataFrame({("a", "b"): [1]}), "several levels"),
        (pd.DataFrame({"z": [1j]}), 'Column "z"'),
        (pd.DataFrame({"z": [{"a": 1}]}), 'Column "z"'),
        (pd.DataFrame({"z": [1, object()]}), 'Column "z"'),
        (np.zeros((2, 2)), "ndarray"),
    ],
)
def test_what_cannot_travel_is_refused_before_anything_is_sent(remote, proxy, table, message):
    with pytest.raises(InvalidInput, match=message):
        remote.fit(table, task="geometry")
    assert not proxy.requests


def test_text_that_spells_numbers_or_dates_is_warned_of_unless_its_type_is_given(remote):
    frame = pd.DataFrame({"fat": [f"{i}.5" for i in range(29)] + ["tbd"], "day": "31/1/2024"})
    frame["iso"] = "2024-01-31"
    with pytest.warns(LowfoldWarning, match='"fat" is mostly numbers') as raised:
        dataset = remote.upload(frame, read={"types": {"day": "datetime"}})
    assert len(raised) == 1
    assert [column["type"] for column in dataset.columns] == ["category", "datetime", "datetime"]


def test_a_spec_takes_labels_of_any_type_and_a_value_for_each_row(remote):
    frame = visits(40)
    before = frame.copy()
    job = remote.submit(
        frame,
        target=0,
        features=frame.columns[2:4],
        sample_weight=np.arange(1, 41),
        groups=pd.Series(range(40)) // 2,
        seed=np.int64(3),
        device="cuda",  # No worker has a GPU, so it never runs.
    )
    job.cancel()
    assert (job.task, job.spec["target"], job.spec["seed"]) == ("regression", "0", 3)
    assert job.spec["features"] == ["ward", "seen at"]
    stored = job.dataset.rows()
    assert list(stored[job.spec["weight"]]) == list(range(1, 41))
    assert list(stored[job.spec["group"]]) == [i // 2 for i in range(40)]
    assert_frame_equal(frame, before)


def test_predictions_have_the_frames_index_and_the_targets_own_labels(job, proxy):
    new = visits(60, seed=1).assign(secret=object())
    answers = job.model.predict(new, keep=["visit", 0])
    assert_frame_equal(answers[["visit", 0]], new[["visit", 0]])
    assert (answers["label"] == new[MARKUP]).mean() > 0.8
    assert b"v1-0" not in proxy.requests[-1].content


def test_rows_get_the_same_answers_as_json_as_parquet_and_from_a_data_set(job, clinic, monkeypatch):
    new = visits(30, seed=2)
    as_json = job.model.predict(new, gradients=True)
    assert "gradient.0" in as_json
    stored = job.model.predict(clinic.upload(new), gradients=True)
    assert_frame_equal(stored.set_axis(new.index), as_json)
    monkeypatch.setattr(frames, "JSON_CELLS", 0)
    assert_frame_equal(job.model.predict(new, gradients=True), as_json)


def test_a_read_only_key_predicts_past_the_limit_of_one_request(job, service, new_key):
    new = visits(1300, seed=3)
    with Client(service.url, new_key("clinic", read_only=True)) as reader:
        model = reader.model(job.model_id)
        answers = model.predict(new)
        assert answers.index.equals(new.index)
        assert_frame_equal(answers[::4], model.predict(new[::4]))

        new[0] = [*new[0].iloc[:-1], "tbd"]
        with pytest.raises(InvalidInput, match=r'rows 976 to 1,300: .*"tbd" in row 325'):
            model.predict(new)


def test_a_read_only_key_is_told_the_limit_on_a_file(job, service, new_key, tmp_path):
    visits(501, seed=3).to_csv(path := tmp_path / "long.csv", index=False)
    with (
        Client(service.url, new_key("clinic", read_only=True)) as reader,
        pytest.raises(KeyRefused, match=r"up to 500 rows.*full key, split the table"),
    ):
        reader.model(job.model_id).predict(path)


def test_a_long_file_is_read_with_the_models_categories_and_leaves_nothing(job, clinic, tmp_path):
    new = visits(501, seed=4)
    new.to_csv(tmp_path / "new.csv", index=False)
    before = clinic.datasets()
    answers = job.model.predict(tmp_path / "new.csv")
    assert_frame_equal(answers.set_axis(new.index), job.model.predict(new))
    assert clinic.datasets() == before


def test_the_services_warnings_point_at_the_callers_line(job):
    with warnings.catch_warnings(record=True, action="always") as raised:
        job.model.predict(visits(3).assign(ward="attic"))
        job.wait()
    ours = [warning for warning in raised if warning.category is LowfoldWarning]
    assert "attic" in str(ours[0].message)
    assert "id_columns" in [warning.message.code for warning in ours]
    assert {warning.filename for warning in ours} == {__file__}
