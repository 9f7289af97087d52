"""A Lowfold on Postgres and Redis, used through HTTP as a client would."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import httpx
import pandas as pd

from app.auth.service import create_key, new_secret
from app.db.engine import Database
from app.settings import Settings
from tests import stack


class Service:
    def __init__(self, server: stack.Server, client: httpx.Client) -> None:
        self.server, self._client, self.pid = server, client, server.process.pid
        self.port, self.authorization = client.base_url.port, client.headers["Authorization"]

    @contextmanager
    def other_workspace(self) -> Iterator["Service"]:
        env, secret = self.server.env, new_secret()
        url = env.get("LOWFOLD_DATABASE_URL") or None
        db = Database(Settings(data_dir=env["LOWFOLD_DATA_DIR"], database_url=url))
        create_key(db, "other", secret)
        db.engine.dispose()
        with self.server.client(secret) as client:
            yield Service(self.server, client)

    def upload(self, table: pd.DataFrame) -> str:
        return str(self._post("/v1/datasets", content=table.to_parquet(index=False))["id"])

    def upload_file(self, path: Path) -> str:
        with path.open("rb") as file:
            return str(self._post("/v1/datasets", content=file, timeout=None)["id"])

    def submit(self, **spec: object) -> str:
        return str(self._post("/v1/jobs", json=spec)["id"])

    def cancel(self, job_id: str) -> None:
        """Stop the job, unless it has ended already."""
        response = self._client.post(f"/v1/jobs/{job_id}/cancel")
        if response.status_code != httpx.codes.CONFLICT:
            response.raise_for_status()

    def status(self, job_id: str) -> str:
        return str(self._client.get(f"/v1/jobs/{job_id}").json()["status"])

    def run(self, **spec: object) -> dict[str, Any]:
        """Submit a job, and return it once it has succeeded."""
        wait = {"Prefer": "wait=60"}
        job = self._post("/v1/jobs", json=spec, headers=wait)
        while job["status"] in ("queued", "running"):
            job = self._client.get(f"/v1/jobs/{job['id']}", headers=wait).json()
        if job["status"] != "succeeded":
            raise RuntimeError(job["error"])
        return job

    def predict(self, model_id: str, table: pd.DataFrame) -> pd.DataFrame:
        answer = self._post(
            f"/v1/models/{model_id}/predict", json={"dataset_id": self.upload(table)}
        )
        return pd.DataFrame(answer["predictions"])

    def sample(self, model_id: str, n_rows: int, media_type: str) -> None:
        """Ask for rows, and throw them away as they come."""
        request: dict[str, Any] = {"json": {"n_rows": n_rows}, "headers": {"Accept": media_type}}
        with self._client.stream("POST", f"/v1/models/{model_id}/sample", **request) as response:
            for _ in response.raise_for_status().iter_raw():
                pass

    def _post(self, path: str, **request: Any) -> dict[str, Any]:
        response = self._client.post(path, **request)
        if response.is_error:
            raise RuntimeError(response.text)
        return dict(response.json())


@contextmanager
def running_service(embedded: bool = False) -> Iterator[Service]:
    """Yield a service whose worker has already run a job. An embedded one is on SQLite."""
    with (
        nullcontext("") if embedded else stack.postgres() as database,
        nullcontext("") if embedded else stack.redis() as broker,
        tempfile.TemporaryDirectory() as folder,
    ):
        settings = {"LOWFOLD_DATABASE_URL": database, "LOWFOLD_BROKER_URL": broker}
        with stack.serve(folder, settings) as server, server.client() as client:
            service = Service(server, client)
            table = pd.DataFrame({"x": [i / 7 for i in range(400)], "y": range(400)})
            service.run(
                task="regression", dataset_id=service.upload(table), target="y", effort="fast"
            )
            yield service
