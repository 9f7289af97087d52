import io
import json

import pandas as pd
import pytest

from tests.calls import PARQUET, WAIT, events, ok, refused, sample, spec, submit, succeed, upload


def test_a_job_ends_with_a_result_a_model_and_its_defaults(regression):
    assert (regression["progress"], regression["attempt"], regression["error"]) == (1, 1, None)
    assert regression["result"]["metrics"]["r2"]["estimate"] > 0.9
    assert regression["spec"]["confidence"] == 0.95
    assert regression["created_at"] <= regression["started_at"] <= regression["finished_at"]
    assert regression["finished_at"].endswith("Z")


def test_prefer_wait_holds_the_answer_to_a_body_that_curl_labels_as_a_form(client):
    headers = WAIT | {"Content-Type": "application/x-www-form-urlencoded"}
    response = client.post("/v1/jobs", content=json.dumps(spec(upload(client))), headers=headers)
    job = ok(response, 202)
    assert job["status"] == "succeeded"
    assert ok(client.get(response.headers["location"])) == job


def test_events_give_progress_the_whole_curve_and_the_ended_job(client):
    job = submit(client, upload(client))
    path = f"/v1/jobs/{job['id']}/events"
    seen = list(events(client.get(path).iter_lines()))
    assert (seen[0][0], seen[-1][0]) == ("snapshot", "status")
    assert seen[-1][1] == succeed(client, job)
    shares = [data["progress"] for name, data in seen if name == "progress"]
    assert shares == sorted(shares)

    points = [data for name, data in seen if name == "point"]
    assert len(points) > 1
    replayed = events(client.get(path).iter_lines())
    assert [data for name, data in replayed if name == "point"] == points


def test_held_out_predictions_come_as_json_csv_and_parquet(owner, regression):
    path = f"/v1/jobs/{regression['id']}/predictions"
    page = pd.DataFrame(ok(owner.get(path, params={"limit": 1000}))["items"])
    csv = pd.read_csv(io.StringIO(owner.get(path, headers={"Accept": "text/csv"}).text))
    parquet = pd.read_parquet(io.BytesIO(owner.get(path, headers={"Accept": PARQUET}).content))
    assert len(page) > 0
    pd.testing.assert_frame_equal(page, csv)
    pd.testing.assert_frame_equal(page, parquet)


def test_a_spec_that_cannot_work_is_refused_with_its_cause(client):
    dataset_id = upload(client)
    for fields, named in [
        ({"target": "absent"}, "absent"),
        ({"task": "divination"}, "regression"),
        ({"efort": "fast"}, "efort"),
        ({"confidence": float("nan")}, "confidence"),
        ({"name": "a\0b"}, "NUL"),
        ({"name": "\ud800"}, "JSON"),
    ]:
        body = json.dumps(spec(dataset_id, **fields))
        assert named in refused(client.post("/v1/jobs", content=body), 422)
    assert ok(client.get("/v1/jobs"))["items"] == []


@pytest.mark.parametrize(
    ("body", "status"),
    [("", 422), ("[]", 422), ("{}", 422), ("[" * 50_000, 413), (" " * 200_000, 413)],
    ids=["empty", "list", "no task", "deep", "long"],
)
def test_a_body_that_is_no_spec_is_refused(client, body, status):
    refused(client.post("/v1/jobs", content=body), status)


def test_data_that_fails_in_the_worker_fails_the_job_without_a_retry(owner, regression):
    dataset_id = upload(owner, sample(20).assign(x1="tbd"))
    asked = {"task": "prediction", "dataset_id": dataset_id, "model_id": regression["model_id"]}
    job = ok(owner.post("/v1/jobs", json=asked, headers=WAIT), 202)
    assert (job["status"], job["attempt"]) == ("failed", 1)
    assert "x1" in job["error"]["detail"]


def test_a_gpu_job_says_what_it_waits_for_until_it_is_cancelled(client):
    job = submit(client, upload(client), device="cuda")
    path = f"/v1/jobs/{job['id']}"
    waited = ok(client.get(path, headers={"Prefer": "respond-async, wait=1"}))
    assert waited["status"] == "queued"
    assert waited["stage"] == "waiting for a GPU worker: none is online"
    refused(client.delete(path), 409, "job_active")
    refused(client.get(f"{path}/predictions"), 409, "job_active")

    cancelled = ok(client.post(f"{path}/cancel"))
    assert cancelled["status"] == "cancelled"
    assert ok(client.post(f"{path}/cancel")) == cancelled
    ok(client.delete(path), 204)
    refused(client.get(path), 404)


def test_a_job_that_has_succeeded_cannot_be_cancelled(owner, regression):
    refused(owner.post(f"/v1/jobs/{regression['id']}/cancel"), 409, "job_ended")
    assert ok(owner.get(f"/v1/jobs/{regression['id']}")) == regression


def test_an_idempotency_key_returns_the_job_as_it_now_stands(client):
    asked, headers = spec(upload(client), device="cuda"), {"Idempotency-Key": "once"}
    first = ok(client.post("/v1/jobs", json=asked, headers=headers), 202)
    cancelled = ok(client.post(f"/v1/jobs/{first['id']}/cancel"))
    assert ok(client.post("/v1/jobs", json=asked, headers=headers), 202) == cancelled
    refused(client.post("/v1/jobs", json=asked | {"seed": 7}, headers=headers), 422)


def test_a_list_is_newest_first_and_survives_the_deletion_of_its_cursor(client):
    dataset_id = upload(client)
    ids = [submit(client, dataset_id, device="cuda")["id"] for _ in range(3)]
    for job_id in ids:
        ok(client.post(f"/v1/jobs/{job_id}/cancel"))
    first = ok(client.get("/v1/jobs?limit=2&status=cancelled"))
    ok(client.delete(f"/v1/jobs/{ids[1]}"), 204)
    second = ok(client.get("/v1/jobs", params={"limit": 2, "after": first["next"]}))
    assert [job["id"] for job in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None
    assert ok(client.get("/v1/jobs?status=queued"))["items"] == []
