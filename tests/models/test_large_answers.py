"""Answers that are made in pieces, from a stored model of each kind."""

import io
import json
from itertools import count

import pandas as pd
import pytest

from lowfold.errors import InvalidInput
from lowfold.serving.pieces import count_outputs
from lowfold.serving.served import ServedSupervised
from tests.calls import PARQUET, refused
from tests.library.serving.models import recorded
from tests.models.conftest import MOST_CELLS

KINDS = ["two_targets", "classifier", "policy", "construction"]


@pytest.fixture
def in_pieces(monkeypatch):
    def cut_small():
        monkeypatch.setattr("app.models.predictions.PIECE_CELLS", 200)
        monkeypatch.setattr("app.models.answers.JSON_PIECE_CELLS", 70)
        monkeypatch.setattr("app.web.downloads.SEND_BYTES", 500)

    return cut_small


def predict(api, name, rows, accept="*/*", **query):
    path = f"/v1/models/{recorded(name).model_id}/predict"
    return api.post(path, json={"rows": rows}, params=query, headers={"Accept": accept})


def some_rows(name, n_rows):
    rows = recorded(name).body["rows"]
    return [{**rows[i % len(rows)], "ticket": f"=t{i}"} for i in range(n_rows)]


def table_and_warnings(answer):
    assert answer.status_code == 200, answer.text
    kind, file = answer.headers["content-type"], io.BytesIO(answer.content)
    if kind == "application/json":
        return pd.json_normalize(answer.json()["predictions"]), answer.json()["warnings"]
    table = pd.read_parquet(file) if kind == PARQUET else pd.read_csv(file)
    return table, json.loads(answer.headers.get("lowfold-warnings", "[]"))


@pytest.mark.parametrize("name", KINDS)
def test_pieces_give_the_answers_and_the_warnings_of_the_whole_table(api, in_pieces, name):
    rows, columns = some_rows(name, 45), recorded(name).saved.card.columns
    for column in columns:  # Only late pieces have anything to warn of.
        for i in (30, 44):
            rows[i][column.name] = f"new {i}" if column.type == "category" else None

    def ask():
        return [
            table_and_warnings(predict(api, name, rows, accept, keep="ticket", gradients=True))
            for accept in ("application/json", "text/csv", PARQUET)
        ]

    wholes = ask()
    in_pieces()
    for (whole, warnings), (pieced, same_warnings) in zip(wholes, ask(), strict=True):
        assert len(whole) == 45 and warnings and same_warnings == warnings
        pd.testing.assert_frame_equal(pieced, whole, rtol=1e-7)


def test_a_refusal_in_a_late_piece_has_its_own_status(api, in_pieces, monkeypatch):
    whole, calls = ServedSupervised.predict, count()

    def refusing(*arguments, **options):
        if next(calls) == 3:
            raise InvalidInput("late", "A late row is bad.")
        return whole(*arguments, **options)

    in_pieces()
    monkeypatch.setattr(ServedSupervised, "predict", refusing)
    refused(predict(api, "two_targets", some_rows("two_targets", 120)), 422, "late")


@pytest.mark.parametrize("name", KINDS)
def test_the_outputs_that_are_counted_are_those_that_come(api, name):
    card, rows = recorded(name).saved.card, some_rows(name, 1)
    plain, _ = table_and_warnings(predict(api, name, rows, PARQUET))
    full, _ = table_and_warnings(predict(api, name, rows, PARQUET, gradients=True))
    # A policy from 0.1.0 has one empty column in place of three for each effect.
    lacking = 3 * (len(card.labels) - 1) - 1 if card.task == "policy" else 0
    assert plain.shape[1] == count_outputs(vars(card)) - lacking
    assert plain.shape[1] < full.shape[1] <= count_outputs(vars(card), gradients=True)


def test_outputs_and_kept_columns_count_towards_the_limit(api):
    n_read = len(recorded("two_targets").saved.card.columns)
    most = MOST_CELLS // (n_read + 1 + 8)
    rows = some_rows("two_targets", most + 1)
    assert predict(api, "two_targets", rows[:most], PARQUET, keep="ticket").status_code == 200
    detail = refused(predict(api, "two_targets", rows, keep="ticket"), 413, "too_many_rows")
    assert f"{most:,} rows" in detail and "1 kept and 8 in its answer" in detail

    with_block = [row | {"scan": [0.5] * 100} for row in rows[:1000]]
    assert "100 kept" in refused(predict(api, "two_targets", with_block, keep="scan"), 413)
