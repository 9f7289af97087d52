import socket
import tempfile
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import uvicorn

from app.auth import service as auth
from app.db.engine import Database
from app.db.migrate import migrate
from app.main import create_app
from app.settings import Settings
from app.web.connections import TimedConnection
from tests.stack import free_port, wait_until

STALL_SECONDS = 0.6


@dataclass
class Listening:
    """An API with no worker, so that its jobs stay queued, and one key to it."""

    port: int
    db: Database
    temporary: Path
    client: httpx.Client
    key_id: str
    sockets: ExitStack
    stall_seconds = STALL_SECONDS

    def table(self, n_rows):
        asked = {"problem": "torus", "n_rows": n_rows, "ambient_dim": 20}
        return self._create("/v1/datasets/synthetic", asked)

    def queued_job(self):
        spec = {"task": "regression", "dataset_id": self.table(100), "target": "target"}
        return self._create("/v1/jobs", spec)

    def _create(self, path, body):
        return self.client.post(path, json=body).raise_for_status().json()["id"]

    def connect(self):
        connection = self.sockets.enter_context(socket.socket())
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**16)
        connection.settimeout(60)
        connection.connect(("127.0.0.1", self.port))
        return connection

    def begin(self, line, *headers):
        """Return a connection on which the head of a request has been sent."""
        key = f"Authorization: {self.client.headers['authorization']}"
        connection = self.connect()
        connection.sendall("\r\n".join([f"{line} HTTP/1.1", key, *headers, "", ""]).encode())
        return connection


@pytest.fixture(scope="module")
def impatient(tmp_path_factory):
    app = create_app(Settings(data_dir=tmp_path_factory.mktemp("impatient")))
    migrate(app.state.node.db)
    connection = TimedConnection.allowing(STALL_SECONDS)
    server = uvicorn.Server(uvicorn.Config(app, port=free_port(), http=connection, log_config=None))
    (thread := threading.Thread(target=server.run)).start()
    wait_until(lambda: server.started, "the server to start")
    yield server.config.port, app.state.node.db
    server.should_exit = True
    thread.join()


@pytest.fixture
def api(impatient, tmp_path, monkeypatch):
    port, db = impatient
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    key = auth.create_key(db, "team", secret := auth.new_secret())
    options = {"headers": {"Authorization": f"Bearer {secret}"}, "timeout": 60, "trust_env": False}
    with (
        httpx.Client(base_url=f"http://127.0.0.1:{port}", **options) as client,
        ExitStack() as rest,
    ):
        yield Listening(port, db, tmp_path, client, key.id, rest)
