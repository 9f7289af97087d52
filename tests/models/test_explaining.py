"""`explain` and `drift` take what `predict` takes, here from the models that 0.1.0 stored."""

import io

import pandas as pd
import pytest

from tests.calls import PARQUET, ok, refused
from tests.library.serving.models import recorded
from tests.models.conftest import MOST_CELLS


def call(api, name, verb, accept="*/*", rows=None, **query):
    path, body = f"/v1/models/{recorded(name).model_id}/{verb}", recorded(name).body
    sent = body if rows is None else {"rows": rows}
    return api.post(path, json=sent, params=query, headers={"Accept": accept})


def test_every_format_has_the_same_explanations_in_any_pieces(api, monkeypatch):
    rows = [row | {"rest": f"=r{i}"} for i, row in enumerate(recorded("classifier").body["rows"])]
    asked = {"rows": rows, "keep": "rest", "top": 2}
    whole = ok(call(api, "classifier", "explain", **asked))["explanations"]
    for row, predicted in zip(whole, recorded("classifier").answer["predictions"], strict=True):
        assert row["value"] == pytest.approx(predicted["probabilities"][row["label"]])
        total = row["base"] + sum(row["contributions"].values()) + row["rest"]
        assert total == pytest.approx(row["value"]) and len(row["contributions"]) == 2
    assert whole[1]["keep.rest"] == "=r1"

    monkeypatch.setattr("lowfold.serving.pieces.EXPLAINED_ROWS", 2)
    assert len(ok(call(api, "classifier", "explain", **asked))["explanations"]) == len(rows) > 2
    for accept, read, kept in (
        ("text/csv", pd.read_csv, "'=r1"),
        (PARQUET, pd.read_parquet, "=r1"),
    ):
        flat = read(io.BytesIO(call(api, "classifier", "explain", accept, **asked).content))
        largest = [next(iter(row["contributions"].items())) for row in whole]
        assert list(flat["column.1"]) == [name for name, _ in largest]
        assert list(flat["contribution.1"]) == pytest.approx([size for _, size in largest])
        assert flat["keep.rest"][1] == kept


def test_one_row_of_a_file_is_explained_with_its_cells(api):
    stored = recorded("feedforward")
    path, file = f"/v1/models/{stored.model_id}/explain", stored.rows.to_csv(index=False)
    answer = ok(api.post(path, params={"row": 2}, content=file))
    [explanation] = answer["explanations"]
    assert explanation["value"] == pytest.approx(stored.answer["predictions"][1]["value"])
    assert answer["cells"] == {name: stored.rows[name][1] for name in explanation["contributions"]}
    refused(api.post(path, params={"row": len(stored.rows) + 1}, content=file), 422, "no_such_row")
    many = stored.body["rows"][:1] * (MOST_CELLS // 6)
    refused(call(api, "feedforward", "explain", rows=many), 413, "too_many_rows")
    ok(call(api, "feedforward", "explain", rows=many, row=1))


def test_a_question_that_the_model_cannot_take_is_refused(api):
    refused(call(api, "construction", "explain"), 422, "cannot_explain")
    refused(call(api, "classifier", "explain", label="absent"), 422, "unknown_label")
    refused(call(api, "classifier", "explain", top=0), 422, "invalid_request")


@pytest.mark.parametrize(
    ("verb", "remedy"),
    [("predict", "a job"), ("explain", "in parts"), ("drift", "sample"), ("evaluate", "sample")],
)
def test_too_many_rows_get_a_remedy_that_suits_the_call(api, verb, remedy):
    rows = recorded("feedforward").body["rows"][:1] * 30_000
    detail = refused(call(api, "feedforward", verb, rows=rows), 413, "too_many_rows")
    assert remedy in detail and ("a job" in detail) == (verb == "predict")


@pytest.mark.parametrize("verb", ["explain", "drift"])
def test_the_errors_are_those_of_predict(api, verb):
    row = recorded("feedforward").body["rows"][0]
    for name, rows, query in [
        ("feedforward", [row | {"a": "tbd"}], {}),
        ("feedforward", [{"other": 1}], {}),
        ("feedforward", [], {}),
        ("feedforward", [row] * 30_000, {}),
        ("feedforward", [row], {"decimals": ","}),
        ("mixed_generator", [row], {}),
    ]:
        usual, ours = (call(api, name, v, rows=rows, **query) for v in ("predict", verb))
        refused(ours, usual.status_code, usual.json()["code"])


@pytest.mark.parametrize("name", ["two_targets", "policy", "construction"])
def test_drift_gives_what_it_can_and_says_what_it_lacks(api, name):
    report = ok(call(api, name, "drift"))
    assert report["n_rows"] == len(recorded(name).rows) and report["lacks"]
    assert {shift["name"] for shift in report["columns"]} <= set(recorded(name).rows)


def test_predictions_count_the_rows_off_the_manifold_and_name_the_unread_columns(api):
    rows = [{"a": a, "b": 0.1, "id": 7} for a in (0.1, 900, -900)]
    answer = ok(call(api, "feedforward", "predict", rows=rows))
    assert (answer["n_off_manifold"], answer["other_columns"]) == (2, ["id"])
