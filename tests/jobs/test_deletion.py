"""A table of two columns is its own projection, so that must not outlive it."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sqlalchemy import select, text

from app.db.migrate import migrate
from app.jobs.records import JobRecord
from tests.calls import ok, succeed, upload

PLACES = np.random.default_rng(0).normal(size=(200, 2))


def places(result):
    return np.array([[point["x"], point["y"]] for point in result["projection"]["points"]])


@pytest.mark.parametrize("service", ["sqlite"], indirect=True)
def test_deleting_a_data_set_takes_its_rows_out_of_its_jobs_projection(service, client):
    dataset_id = upload(client, pd.DataFrame(PLACES, columns=["east", "north"]))
    asked = {"task": "geometry", "dataset_id": dataset_id, "effort": "fast"}
    job = succeed(client, ok(client.post("/v1/jobs", json=asked), 202))
    rows = places(job["result"])
    assert cdist(rows, rows) == pytest.approx(cdist(PLACES, PLACES), abs=1e-6)

    ok(client.delete(f"/v1/datasets/{dataset_id}"), 204)
    left = ok(client.get(f"/v1/jobs/{job['id']}"))["result"]
    assert len(rows) / 10 < len(places(left)) <= len(rows) / 5
    assert cdist(places(left), rows).min() > 1e-3
    assert {point["row"] for point in left["projection"]["points"]} == {None}
    assert places(left).std(0) == pytest.approx(rows.std(0), rel=0.1)
    assert client.get(f"/v1/jobs/{job['id']}/plots/projection.svg").status_code == 200


def test_migrating_does_the_same_for_data_sets_that_were_deleted_before(empty_db):
    migrate(empty_db, "0002")
    real = [*PLACES.tolist(), [None, None]]
    result = {"projection": {"real": real, "generated": (PLACES + 1).tolist()}}
    fields = {"task": "distribution", "spec": {}, "dataset_id": "gone", "queue": "", "stage": ""}
    with empty_db.write() as session:  # Statements name only the columns that they are given.
        session.execute(text("INSERT INTO workspaces (id, name) VALUES ('w', 'a')"))
        jobs = JobRecord.__table__.insert().values(workspace_id="w", **fields)
        session.execute(jobs.values(id="done", result=result))
        session.execute(jobs.values(id="failed"))
    migrate(empty_db)
    with empty_db.read() as session:
        left, none = session.scalars(select(JobRecord.result).order_by(JobRecord.id))
    assert cdist(left["projection"]["real"], PLACES).min() > 1e-3
    assert len(left["projection"]["real"]) == len(left["projection"]["generated"]) == 32
    assert none is None
