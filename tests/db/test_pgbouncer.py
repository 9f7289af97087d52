"""Every client shares one server connection here, so whatever one leaves on it, another meets."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import psycopg
import pytest
from sqlalchemy import text

from app.auth.service import create_key, identify
from app.db import blobs
from app.db.engine import Database
from app.db.migrate import migrate
from app.jobs import fleet, lifecycle
from app.settings import Settings
from tests import stack
from tests.conftest import started

IDLE_TIMEOUT = "SHOW idle_in_transaction_session_timeout"


@pytest.fixture
def pooled_url(new_postgres_database):
    with started(stack.pgbouncer(new_postgres_database(), pool_size=1)) as url:
        yield url


def test_nodes_migrate_and_work_through_pgbouncer_and_leave_nothing_on_its_connection(pooled_url):
    def node(name):
        db, lease = Database(Settings(database_url=pooled_url)), timedelta(seconds=30)
        migrate(db)
        workspace_id = create_key(db, name, name).workspace_id
        for _ in range(8):  # The driver would prepare a statement at its sixth use.
            assert identify(db, name).workspace_id == workspace_id
            blob_id = blobs.stage(db, workspace_id, io.BytesIO(b"bytes"))
            assert blobs.open_blob(db, blob_id).read() == b"bytes"
            fleet.beat(db, fleet.Member(name, "host", "cpu"), lease)
            assert lifecycle.claim_next(db, name, ["any"], lease) is None
        db.require_room()
        with db.write() as session:
            assert session.scalar(text(IDLE_TIMEOUT)) == "30s"
        db.engine.dispose()

    with ThreadPoolExecutor(3) as pool:
        list(pool.map(node, "abc"))
    with psycopg.connect(pooled_url) as stranger:
        assert stranger.execute(IDLE_TIMEOUT).fetchone() == ("0",)
        assert stranger.execute("SELECT * FROM pg_prepared_statements").fetchall() == []
        held = "SELECT * FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        assert stranger.execute(held).fetchall() == []
