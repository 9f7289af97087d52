import io

import pandas as pd
import pytest

from tests.calls import PARQUET, ok, refused, sample, submit, succeed, upload


@pytest.fixture(scope="module")
def models(connect):
    client = connect()
    dataset = upload(client, sample(300))
    spec = {
        "task": "distribution",
        "dataset_id": dataset,
        "effort": "fast",
        "risk_curve": False,
    }
    generator = succeed(client, ok(client.post("/v1/jobs", json=spec), 202))
    predictor = succeed(client, submit(client, dataset))
    return client, dataset, generator["model_id"], predictor["model_id"]


def test_every_format_streams_the_same_rows(models):
    client, _, model, _ = models
    asked, path = {"n_rows": 9000, "seed": 3}, f"/v1/models/{model}/sample"
    rows = pd.DataFrame(ok(client.post(path, json=asked))["rows"])
    assert list(rows) == ["id", "x1", "x2", "y", "side"] and len(rows) == 9000
    parquet = client.post(path, json=asked, headers={"Accept": PARQUET})
    assert "content-length" not in parquet.headers
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(parquet.content)), rows)
    csv = {"json": asked, "headers": {"Accept": "text/csv"}}
    raw = pd.read_csv(io.StringIO(client.post(f"{path}?raw=true", **csv).text))
    pd.testing.assert_frame_equal(raw, rows)
    assert set(pd.read_csv(io.StringIO(client.post(path, **csv).text)).side) == {"'=left", "right"}


def test_without_a_seed_each_call_gives_other_rows_that_meet_the_conditions(models):
    client, _, model, _ = models
    asked = {"n_rows": 20, "where": {"side": "right", "x2": {"max": 0}}}
    first, second = (ok(client.post(f"/v1/models/{model}/sample", json=asked)) for _ in range(2))
    assert first != second
    assert all(row["side"] == "right" and row["x2"] <= 0 for row in first["rows"])
    never = {"n_rows": 1, "where": {"x2": {"min": 5}}}
    detail = refused(client.post(f"/v1/models/{model}/sample", json=never), 422, "too_rare")
    assert detail.endswith("a wider condition.")  # It is a range already.


def test_each_kind_of_model_refuses_the_others_calls(models):
    client, dataset, generator, predictor = models
    refused(client.post(f"/v1/models/{predictor}/sample", json={"n_rows": 1}), 422, "cannot_sample")
    for call in ("predict", "evaluate"):
        refused(
            client.post(f"/v1/models/{generator}/{call}", json={"rows": []}), 422, "cannot_predict"
        )
    spec = {"task": "prediction", "dataset_id": dataset, "model_id": generator}
    refused(client.post("/v1/jobs", json=spec), 422, "cannot_predict")


def test_too_many_rows_are_refused(models):
    client, _, model, _ = models
    answer = client.post(f"/v1/models/{model}/sample", json={"n_rows": 10_000_001})
    assert "LOWFOLD_MAX_SAMPLE_ROWS" in refused(answer, 413, "too_many_rows")
