import io
import json

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy

from app.models.cache import ModelCache
from app.models.records import ModelRecord
from tests.calls import PARQUET, ok, refused, sample, submit, succeed, upload

FRESH = sample(40, seed=1)
ROWS = {"rows": FRESH.to_dict("records")}


def route(job, call):
    return f"/v1/models/{job['model_id']}/{call}"


def values(answer):
    return [prediction["value"] for prediction in answer["predictions"]]


def test_a_model_shows_its_columns_labels_and_job(owner, classification):
    model = ok(owner.get(f"/v1/models/{classification['model_id']}"))
    assert [column["name"] for column in model["columns"]] == ["x1", "x2"]
    assert (sorted(model["labels"]), model["job_id"]) == (["=left", "right"], classification["id"])
    assert model in ok(owner.get("/v1/models?task=classification"))["items"]


def test_every_kind_of_body_gives_the_same_predictions(owner, regression):
    predict = route(regression, "predict")
    expected = values(ok(owner.post(predict, json=ROWS)))
    assert np.median(np.abs(expected - FRESH["y"])) < 0.2
    for request in [
        {"content": json.dumps(ROWS, indent=2)},
        {"json": {"dataset_id": upload(owner, FRESH)}},
        {"json": ROWS["rows"]},
        {"content": FRESH.to_json(orient="records", lines=True)},
        {"content": FRESH[["x2", "y", "x1"]].to_csv(index=False)},
        {"files": {"file": ("fresh.parquet", FRESH.to_parquet())}},
    ]:
        assert values(ok(owner.post(predict, **request))) == pytest.approx(expected)


def test_kept_columns_are_echoed_in_json_csv_and_parquet(owner, classification):
    predict = route(classification, "predict?keep=id")
    answers = [
        pd.DataFrame(ok(owner.post(predict, json=ROWS))["predictions"]),
        pd.read_parquet(
            io.BytesIO(owner.post(predict, json=ROWS, headers={"Accept": PARQUET}).content)
        ),
        pd.read_csv(
            io.StringIO(
                owner.post(f"{predict}&raw=true", json=ROWS, headers={"Accept": "text/csv"}).text
            )
        ),
    ]
    for answer in answers:
        assert list(answer["id"]) == list(FRESH["id"])
        assert (answer["label"] == FRESH["side"]).mean() > 0.8


def test_a_kept_column_does_not_hide_a_field_of_the_answer(owner, classification):
    rows = {"rows": [{"x1": 0.9, "x2": 0, "label": "mine"}]}
    answer = ok(owner.post(route(classification, "predict?keep=label"), json=rows))
    assert answer["predictions"][0].items() >= {"label": "right", "keep.label": "mine"}.items()


def test_gradients_are_added_when_asked_for(owner, regression):
    rows = {"rows": [{"x1": 0.1, "x2": 0.2}]}
    plain = ok(owner.post(route(regression, "predict"), json=rows))["predictions"][0]
    full = ok(owner.post(route(regression, "predict?gradients=true"), json=rows))["predictions"][0]
    assert not plain.get("gradients")
    assert full["gradients"] == pytest.approx({"x1": 2, "x2": -1}, abs=0.5)


def test_a_files_warnings_travel_in_a_header_as_one_line(owner, regression):
    job = succeed(owner, submit(owner, regression["spec"]["dataset_id"], features=["x2", "side"]))
    rows = {"rows": [{"x2": 0, "side": "né\r\nSet-Cookie: a=b"}]}
    warnings = ok(owner.post(route(job, "predict"), json=rows))["warnings"]
    csv = owner.post(route(job, "predict"), json=rows, headers={"Accept": "text/csv"})
    assert warnings
    assert json.loads(csv.headers["lowfold-warnings"]) == warnings


def test_rows_that_cannot_be_predicted_are_refused_with_the_cause(owner, regression):
    row = {"x1": 0, "x2": 0}
    for query, body, status, named in [
        ("", {"rows": [{"x1": 0}]}, 422, "x2"),
        ("", {"rows": [{"x1": "tbd", "x2": 0}]}, 422, "tbd"),
        ("", {"rows": [row], "dataset_id": "ds"}, 422, "dataset_id"),
        ("", {"rows": [row], "colour": 1}, 422, "colour"),
        ("", {}, 422, "rows"),
        ("", {"rows": [row] * 501}, 413, "prediction"),
        ("?keep=absent", {"rows": [row]}, 422, "absent"),
    ]:
        assert named in refused(owner.post(route(regression, "predict") + query, json=body), status)


def test_evaluate_leaves_out_the_rows_that_the_model_learnt_from(owner, regression):
    mixed = pd.concat([FRESH, sample()[:15]]).to_csv(index=False)
    measured = ok(owner.post(route(regression, "evaluate"), content=mixed))
    assert measured["n_seen_in_training"] == 15
    assert measured["metrics"]["r2"]["estimate"] > 0.9
    unlabelled = FRESH.drop(columns="y").to_csv(index=False)
    assert '"y"' in refused(owner.post(route(regression, "evaluate"), content=unlabelled), 422)


def test_the_weights_are_a_safetensors_file(owner, regression):
    assert safetensors.numpy.load(owner.get(route(regression, "weights")).content)


def test_an_alias_moves_and_a_job_keeps_the_model_it_was_given(owner, regression, classification):
    ok(owner.put("/v1/aliases/live", json={"model_id": regression["model_id"]}))
    expected = values(ok(owner.post("/v1/models/live/predict", json=ROWS)))
    asked = {"task": "prediction", "dataset_id": upload(owner, FRESH), "model_id": "live"}
    job = ok(owner.post("/v1/jobs", json=asked | {"keep": ["id"]}), 202)
    ok(owner.put("/v1/aliases/live", json={"model_id": classification["model_id"]}))

    assert ok(owner.get("/v1/models/live"))["id"] == classification["model_id"]
    assert job["spec"]["model_id"] == regression["model_id"]
    made = succeed(owner, job)["result"]["dataset_id"]
    rows = pd.DataFrame(ok(owner.get(f"/v1/datasets/{made}/rows"))["items"])
    assert list(rows["id"]) == list(FRESH["id"])
    assert list(rows["value"]) == pytest.approx(expected)

    ok(owner.delete("/v1/aliases/live"), 204)
    refused(owner.get("/v1/models/live"), 404)
    for name in ("a b", regression["model_id"]):
        refused(owner.put(f"/v1/aliases/{name}", json={"model_id": regression["model_id"]}), 422)


def test_a_model_outlives_its_job_and_data_and_goes_once_unused(client):
    dataset_id = upload(client)
    job = succeed(client, submit(client, dataset_id))
    ok(client.put("/v1/aliases/live", json={"model_id": job["model_id"]}))
    asked = {"task": "prediction", "dataset_id": dataset_id, "model_id": "live", "device": "cuda"}
    waiting = ok(client.post("/v1/jobs", json=asked), 202)
    refused(client.delete(f"/v1/models/{job['model_id']}"), 409, "in_use")
    ok(client.post(f"/v1/jobs/{waiting['id']}/cancel"))

    ok(client.delete(f"/v1/jobs/{job['id']}"), 204)
    ok(client.delete(f"/v1/datasets/{dataset_id}"), 204)
    ok(client.post(route(job, "predict"), json=ROWS))
    ok(client.delete(f"/v1/models/{job['model_id']}"), 204)
    refused(client.post(route(job, "predict"), json=ROWS), 404)
    assert ok(client.get("/v1/aliases"))["items"] == []


def test_the_cache_drops_the_model_that_was_used_longest_ago(monkeypatch):
    loaded = []
    monkeypatch.setattr("app.models.service.load", lambda _, model: loaded.append(model.id))
    cache = ModelCache(None, capacity=25)
    for name in "abacab":
        cache.get(ModelRecord(id=name, size=10))
    assert loaded == list("abcb")


def test_read_options_apply_to_json_rows(owner, regression):
    predict = f"/v1/models/{regression['model_id']}/predict"
    written = {"rows": [{"x1": "0,500", "x2": -999}]}
    answer = ok(owner.post(predict, json=written, params={"decimal": ",", "missing": "-999"}))
    assert answer == ok(owner.post(predict, json={"rows": [{"x1": 0.5, "x2": None}]}))


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_an_untidy_file_is_evaluated_like_its_clean_twin(owner, regression):
    evaluate, rows = f"/v1/models/{regression['model_id']}/evaluate", sample(30, seed=5)
    totals = pd.DataFrame([{"id": "Total", **rows[["x1", "x2", "y"]].sum()}])
    untidy = "Samples\n\n" + pd.concat([rows, totals]).to_csv(sep=";", decimal=",", index=False)
    clean = ok(owner.post(evaluate, json={"rows": rows.to_dict("records")}))
    answer = ok(owner.post(evaluate, content=untidy.encode("utf-16")))
    assert (answer["metrics"], answer["n_rows"]) == (clean["metrics"], 30)
    assert "skipped_rows" in {warning["code"] for warning in answer["warnings"]}
