"""Short forms of the calls that most tests make."""

import json

import numpy as np
import pandas as pd

from tests.stack import wait_until

PARQUET = "application/vnd.apache.parquet"
WAIT = {"Prefer": "wait=60"}


def sample(n_rows=120, seed=0):
    """Return a small table with a number and a label that are both easy to learn."""
    x1, x2 = np.random.default_rng(seed).uniform(-1, 1, (2, n_rows)).round(4)
    side = np.where(x1 > 0, "right", "=left")
    ids = [f"row-{seed}-{i}" for i in range(n_rows)]
    return pd.DataFrame({"id": ids, "x1": x1, "x2": x2, "y": 2 * x1 - x2, "side": side})


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, code=None):
    """Check that the answer is a problem with this status, and return its `detail`."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert (problem["status"], problem["code"]) == (status, code or problem["code"])
    return problem["detail"]


def upload(client, frame=None, **options):
    content = (sample() if frame is None else frame).to_csv(index=False)
    return ok(client.post("/v1/datasets", content=content, **options), 201)["id"]


def spec(dataset_id, **fields):
    usual = {"task": "regression", "target": "y", "features": ["x1", "x2"], "effort": "fast"}
    return {"dataset_id": dataset_id, "risk_curve": False, **usual, **fields}


def submit(client, dataset_id, **fields):
    return ok(client.post("/v1/jobs", json=spec(dataset_id, **fields)), 202)


def reach(client, job, **state):
    """Return the job once it has these values."""

    def look():
        current = ok(client.get(f"/v1/jobs/{job['id']}"))
        if state.items() <= current.items():
            return current
        assert current["finished_at"] is None, current
        return None

    return wait_until(look, f"the job to have {state}")


def succeed(client, job):
    while job["finished_at"] is None:
        job = ok(client.get(f"/v1/jobs/{job['id']}", headers=WAIT))
    assert job["status"] == "succeeded", job["error"]
    return job


def events(lines):
    """Yield the name and data of each server-sent event."""
    for line in lines:
        if line.startswith("event:"):
            name = line[6:].strip()
        elif line.startswith("data:"):
            yield name, json.loads(line[5:])
