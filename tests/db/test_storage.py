import io
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import select

from app.auth.service import create_key
from app.db import blobs, idempotency
from app.db.migrate import migrate
from app.db.records import Record
from lowfold.errors import NotFound


@pytest.fixture
def workspace_id(db):
    return create_key(db, "a", "secret").workspace_id


def test_the_migrations_build_the_tables_that_the_code_declares(db):
    with db.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Record.metadata) == []


def test_nodes_that_migrate_together_take_turns(empty_db):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(migrate, [empty_db] * 3))
    assert create_key(empty_db, "a", "secret").id


def test_a_blob_reads_back_from_any_place_across_its_chunks(db, workspace_id, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", 10_000)
    data = random.Random(0).randbytes(45_000)
    with blobs.open_blob(db, blobs.stage(db, workspace_id, io.BytesIO(data))) as file:
        assert file.read() == data
        for start, length in [(9_999, 2), (0, 25_000), (44_990, 100), (20_000, 10_000)]:
            file.seek(start)
            assert file.read(length) == data[start : start + length]


def test_an_abandoned_blob_is_swept_and_an_attached_one_is_not(db, workspace_id, monkeypatch):
    recent = blobs.stage(db, workspace_id, io.BytesIO(b"recent"))
    monkeypatch.setattr(blobs, "STAGING_TIME", timedelta(seconds=-1))
    kept, abandoned = (blobs.stage(db, workspace_id, io.BytesIO(b"old")) for _ in range(2))
    with db.write() as session:
        blobs.attach(session, kept)
    blobs.remove_expired(db)
    with db.read() as session:
        assert set(session.scalars(select(blobs.Chunk.blob_id))) == {recent, kept}
    with pytest.raises(NotFound):
        blobs.open_blob(db, abandoned)


def test_an_idempotency_key_is_forgotten_when_it_expires(db, workspace_id, monkeypatch):
    monkeypatch.setattr(idempotency, "LIFETIME", timedelta(seconds=-1))
    creation = idempotency.Creation(workspace_id, "/v1/jobs", "key", "fingerprint")
    with db.write() as session:
        creation.remember(session, "job")
        assert creation.recall(session) == "job"
        idempotency.remove_expired(session)
        assert creation.recall(session) is None
