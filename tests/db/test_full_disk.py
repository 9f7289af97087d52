"""A disk without room: a real one where this user may mount, and elsewhere one that says so."""

import io
import shutil
import subprocess
import tempfile
from contextlib import suppress

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import select, text

from app.auth.service import create_key
from app.db import blobs
from app.db.engine import Database
from app.db.migrate import migrate
from app.main import create_app
from app.settings import MIB, Settings
from tests.calls import ok, reach, refused, sample, submit, upload
from tests.stack import wait_until
from workers import runner

SIZE = 48 * MIB
FULL = "the disk of the server's data directory is full"


class Disk:
    def __init__(self, folder):
        self.folder, self._filler = folder, folder / "filler"

    def fill(self):
        with suppress(OSError):
            self._filler.write_bytes(bytes(shutil.disk_usage(self.folder).free))


@pytest.fixture
def disk(tmp_path, monkeypatch):
    mount = ["mount", "-t", "tmpfs", "-o", f"size={SIZE}", "tmpfs", tmp_path]
    if shutil.which("mount") and subprocess.run(mount, capture_output=True).returncode == 0:
        yield Disk(tmp_path)
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
        return
    usage = type(shutil.disk_usage(tmp_path))

    def measure(_):
        used = sum(path.stat().st_size for path in tmp_path.iterdir())
        return usage(SIZE, used, max(SIZE - used, 0))

    monkeypatch.setattr(shutil, "disk_usage", measure)
    yield Disk(tmp_path)


@pytest.fixture
def small_db(disk):
    db = Database(Settings(data_dir=disk.folder))
    migrate(db)
    yield db
    db.engine.dispose()


def test_a_full_disk_is_named_everywhere_and_deleting_mends_it(disk, small_db, monkeypatch):
    db, workspace_id = small_db, create_key(small_db, "a", "secret").workspace_id
    large = blobs.stage(db, workspace_id, io.BytesIO(b"x" * 9 * MIB))
    monkeypatch.setenv("LOWFOLD_DATA_DIR", str(disk.folder))
    monkeypatch.setenv("LOWFOLD_LEASE_SECONDS", "1")
    monkeypatch.setattr(runner, "warm_up", lambda device: None)
    monkeypatch.setattr("workers.outages.FULL_RETRY_SECONDS", 0.3)
    monkeypatch.setattr("app.jobs.sweeper.SWEEP_SECONDS", 0.1)
    with TestClient(create_app(Settings()), headers={"Authorization": "Bearer secret"}) as client:
        dataset_id = upload(client)
        job = submit(client, dataset_id)
        disk.fill()
        assert FULL in refused(client.get("/readyz"), 503, "disk_full").lower()
        refused(client.post("/v1/datasets", content=sample().to_csv()), 507, "disk_full")
        reach(client, job, status="queued", stage=f"waiting: {FULL}")
        ok(client.get(f"/v1/datasets/{dataset_id}/rows"))

        told = []
        worker = runner.Runner("cpu", told.append)
        ending = worker.run(job["id"])
        assert (ending.kind, ending.code, ending.cause) == ("crashed", "disk_full", FULL)
        assert told[-1].progress.stage == f"waiting: {FULL}"
        with db.read() as session:
            assert len(session.scalars(select(blobs.Blob.id)).all()) == 2

        blobs.discard(db, large)
        wait_until(lambda: client.get("/readyz").is_success, "the room to be returned", 10)
        assert worker.run(job["id"]).kind == "succeeded"


def test_an_upload_that_would_fill_the_disk_leaves_the_reserve_and_nothing_else(disk, small_db):
    workspace_id = create_key(small_db, "a", "secret").workspace_id
    with pytest.raises(Exception, match="data directory is full"):
        blobs.stage(small_db, workspace_id, io.BytesIO(bytes(SIZE - 10 * MIB)))
    small_db.require_room()
    assert (disk.folder / "lowfold.db").stat().st_size < MIB


def test_a_full_postgres_and_a_full_temporary_directory_are_told_apart(
    new_postgres_database, tmp_path, monkeypatch
):
    settings = Settings(data_dir=tmp_path, database_url=new_postgres_database())
    migrate(db := Database(settings))
    create_key(db, "a", "secret")
    with db.write() as session:  # The error that Postgres gives when it cannot extend a file.
        refuse = "BEGIN RAISE disk_full; END"
        session.execute(text(f"CREATE FUNCTION f() RETURNS trigger AS '{refuse}' LANGUAGE plpgsql"))
        session.execute(text("CREATE TRIGGER t BEFORE INSERT ON chunks EXECUTE FUNCTION f()"))
    db.engine.dispose()
    with TestClient(create_app(settings), headers={"Authorization": "Bearer secret"}) as client:
        answer = client.post("/v1/datasets", content=sample().to_csv())
        assert "database server's disk is full" in refused(answer, 507, "disk_full")
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda: open("/dev/full", "wb"))  # noqa: PTH123, SIM115
        assert "temporary directory is full" in refused(client.get("/readyz"), 503, "disk_full")
