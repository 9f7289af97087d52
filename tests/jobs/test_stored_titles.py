"""What was stored before there were titles gets them."""

import sqlite3
from contextlib import closing

from fastapi.testclient import TestClient

from app.db.migrate import migrate
from app.main import create_app
from app.settings import Settings
from tests.calls import ok
from tests.formats.record import KEY
from tests.formats.test_stored import VERSIONS, unpacked


def test_each_job_and_model_of_the_first_release_has_a_title_of_its_own(tmp_path):
    with closing(sqlite3.connect(unpacked(VERSIONS[0], tmp_path))) as database, database:
        database.execute("UPDATE jobs SET name = NULL")
        database.execute("UPDATE models SET name = NULL")
        database.execute("DELETE FROM jobs WHERE task IN ('policy', 'construction')")
    api = create_app(Settings(data_dir=tmp_path))
    migrate(api.state.node.db)
    with TestClient(api, headers={"Authorization": f"Bearer {KEY}"}) as client:
        jobs, models = (ok(client.get(f"/v1/{kind}"))["items"] for kind in ("jobs", "models"))
        titles = {job["id"]: job["title"] for job in jobs}
        for model in models:
            assert titles.setdefault(model["job_id"], model["title"]) == model["title"]
        numbers = [title.split()[0] for _, title in sorted(titles.items())]
        assert len(titles) > len(jobs) and numbers == [f"#{n + 1}" for n in range(len(titles))]

        spec = {"task": "geometry", "dataset_id": ok(client.get("/v1/datasets"))["items"][-1]["id"]}
        assert ok(client.post("/v1/jobs", json=spec), 202)["title"].startswith(
            f"#{len(titles) + 1} "
        )
