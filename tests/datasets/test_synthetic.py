import pytest

from tests.calls import ok, refused, submit, succeed

ROUTE = "/v1/datasets/synthetic"
CIRCLE = {"problem": "circle", "n_rows": 400, "ambient_dim": 12}


def test_a_job_on_a_generated_table_reports_its_geometry_curve_and_true_error(client):
    dataset = ok(client.post(ROUTE, json=CIRCLE), 201)
    assert (dataset["n_rows"], dataset["n_columns"]) == (400, 13)
    assert dataset["synthetic"].items() >= CIRCLE.items()
    job = submit(client, dataset["id"], target="target", features=["x"], risk_curve=True)
    result = succeed(client, job)["result"]
    assert result["geometry"]["intrinsic_dim"]["estimate"] == pytest.approx(1, abs=0.2)
    # The held-out error includes the noise's variance of 0.01, and the true error does not.
    assert result["true_error"]["upper"] < 0.004 < result["metrics"]["rmse"]["estimate"] ** 2
    risks = [point["risk"] for point in result["risk_curve"]["points"]]
    assert risks[0] > risks[-1]


def test_the_seed_chooses_the_rows(client):
    def rows(**fields):
        dataset = ok(client.post(ROUTE, json=CIRCLE | fields), 201)
        return ok(client.get(f"/v1/datasets/{dataset['id']}/rows"))["items"]

    assert rows(seed=1) == rows(seed=1) != rows(seed=2)


def test_a_repeat_under_one_key_makes_one_table(client):
    key = {"Idempotency-Key": "circle"}
    first, second = (ok(client.post(ROUTE, json=CIRCLE, headers=key), 201) for _ in range(2))
    assert first == second
    refused(client.post(ROUTE, json=CIRCLE | {"seed": 1}, headers=key), 422)


@pytest.mark.parametrize(
    ("fields", "status", "named"),
    [
        ({"problem": "klein"}, 422, "torus"),
        ({"problem": "cube", "ambient_dim": 3}, 422, "at least 8"),
        ({"problem": "ring", "noise": 0.5}, 422, "noise"),
        ({"n_rows": 10**12}, 413, "cells"),
    ],
)
def test_a_table_that_cannot_be_made_is_refused(client, fields, status, named):
    assert named in refused(client.post(ROUTE, json=CIRCLE | fields), status)
