"""One real job of each task, on a table with awkward names that is then deleted."""

import numpy as np
import pandas as pd
import pytest

from tests.reports.names import BELL, FORMULA, JAPANESE, LONG, PRIVATE, REVERSING, SCRIPT

FEATURES = [JAPANESE, PRIVATE, REVERSING, LONG]
LOG = {"features": FEATURES, "reward": "cost", "direction": "minimize"}


def awkward(n_rows=240):
    random = np.random.default_rng(0)
    u, v, dose = random.uniform(-1, 1, (3, n_rows))
    action = random.choice([SCRIPT, FORMULA], n_rows)
    best = np.where(u > 0, SCRIPT, FORMULA)
    return pd.DataFrame(
        {
            **dict(zip(FEATURES, (u, v, u + v, u - v), strict=True)),
            FORMULA: 1000 * np.sin(2 * u) + v,
            "label": np.where(v > 0.4, BELL, best),
            "action": action,
            "dose": dose,
            "worst": np.where(u > 0, FORMULA, SCRIPT),
            "cost": 5 + 3 * (action != best) + dose**2 + random.normal(0, 0.1, n_rows),
        }
    )


@pytest.fixture(scope="session")
def reader(connect):
    return connect("reader")


@pytest.fixture(scope="session")
def jobs(reader):
    from tests.calls import ok, succeed, upload

    dataset_id, done = upload(reader, awkward()), {}

    def run(key, task=None, **fields):
        usual = {} if key == "prediction" else {"effort": "fast", "features": FEATURES}
        spec = {"task": task or key, "dataset_id": dataset_id, **usual, **fields}
        done[key] = succeed(reader, ok(reader.post("/v1/jobs", json=spec), 202))

    run("regression", target=[FORMULA, "dose"], name=f'../"{SCRIPT}{JAPANESE}\r\n')
    run("classification", target="label", risk_curve=False)
    run("geometry")
    run("construction", target=FORMULA, epsilon=50)
    run("distribution", risk_curve=False)
    run("policy", action="action", **LOG)
    run("dose", "policy", action="dose", action_type="continuous", risk_curve=False, **LOG)
    run("policy_evaluation", action="action", policy_column="worst", **LOG)
    run("prediction", model_id=done["regression"]["model_id"])
    for model_id in filter(None, (job["model_id"] for job in done.values())):
        ok(reader.delete(f"/v1/models/{model_id}"), 204)
    for stored_id in (dataset_id, done["prediction"]["result"]["dataset_id"]):
        ok(reader.delete(f"/v1/datasets/{stored_id}"), 204)
    return done


@pytest.fixture
def edited(jobs, service_db):
    """Return a function that reads a job as if parts of it, named by dotted paths, differed."""
    from app.jobs.records import JobRecord
    from app.reports import contents

    def read(key, changes=()):
        with service_db.read() as session:
            record = session.get(JobRecord, jobs[key]["id"])
            session.expunge(record)
        for path, value in dict(changes).items():
            *steps, last = path.split(".")
            part = vars(record)
            for step in steps:
                part = part[step]
            part[last] = value
        return contents.finished(service_db, record)

    return read
