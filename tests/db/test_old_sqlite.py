"""Python is linked to one SQLite, so these tell the service of an older one and read its SQL."""

import re
import sqlite3
from datetime import timedelta

import pytest
from fastapi.testclient import TestClient
from sqlalchemy import Engine, event

from app.auth.service import create_key
from app.db.engine import Database
from app.db.migrate import migrate
from app.db.sqlite import OLDEST_VERSION
from app.jobs import fleet, lifecycle
from app.jobs.products import Products
from app.jobs.sweeper import sweep
from app.main import create_app
from app.settings import Settings
from lowfold.errors import LowfoldError
from tests.calls import ok, submit, upload

NEWER_SQL = re.compile(
    r"\b(RETURNING|DROP COLUMN|MATERIALIZED|(RIGHT|FULL)( OUTER)? JOIN|DISTINCT FROM|STRICT"
    r"|GENERATED ALWAYS|iif|unixepoch|concat|string_agg|json\w*\()\b|->|^UPDATE[^(]* FROM ",
    re.IGNORECASE,
)


def pretend(monkeypatch, version):
    for module in (sqlite3, sqlite3.dbapi2):
        monkeypatch.setattr(module, "sqlite_version_info", version)


def test_a_jobs_whole_life_needs_no_sql_newer_than_the_oldest_sqlite(
    tmp_path, monkeypatch, request
):
    pretend(monkeypatch, (*OLDEST_VERSION, 0))
    statements = []

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(Engine, "before_cursor_execute", note)
    request.addfinalizer(lambda: event.remove(Engine, "before_cursor_execute", note))
    settings, lease = Settings(data_dir=tmp_path), timedelta(minutes=1)
    migrate(db := Database(settings))
    create_key(db, "a", "secret")
    with TestClient(create_app(settings), headers={"Authorization": "Bearer secret"}) as client:
        dataset_id = upload(client, headers={"Idempotency-Key": "once"})
        job = submit(client, dataset_id)
        fleet.beat(db, fleet.Member("worker", "host", "cpu"), lease)
        sweep(db, client.app.state.broker)
        lifecycle.succeed(
            db, lifecycle.claim_next(db, "worker", ["any"], lease), Products({}, []), []
        )
        for listed in ("datasets", "jobs", "models", "aliases", "workers"):
            ok(client.get(f"/v1/{listed}"))
        for path in (f"datasets/{dataset_id}", f"jobs/{job['id']}"):
            ok(client.delete(f"/v1/{path}"), 204)
    assert any(statement.startswith("UPDATE blobs") for statement in statements)
    assert list(filter(NEWER_SQL.search, statements)) == []


def test_an_older_sqlite_is_refused_at_the_start_with_both_versions(tmp_path, monkeypatch):
    pretend(monkeypatch, (3, 26, 0))
    with pytest.raises(LowfoldError, match=r"has SQLite 3\.26\.0, and Lowfold needs 3\.30 or"):
        Database(Settings(data_dir=tmp_path))
