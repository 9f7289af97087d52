"""What is deleted from SQLite leaves every file, and gives its room back."""

import io
import random
import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import select

from app.auth.service import create_key
from app.db import blobs
from app.db.migrate import migrate
from app.settings import MIB
from lowfold.errors import Conflict, NotFound

pytestmark = pytest.mark.parametrize("empty_db", ["sqlite"], indirect=True)

SECRET = b"a patient's name"


def on_disk(folder):
    return b"".join(path.read_bytes() for path in sorted(folder.glob("lowfold.db*")))


@pytest.fixture
def store(db, monkeypatch):
    monkeypatch.setattr(blobs, "CHUNK_BYTES", MIB // 4)
    workspace_id = create_key(db, "a", "secret").workspace_id
    return lambda data: blobs.stage(db, workspace_id, io.BytesIO(data))


def test_a_blob_between_others_is_erased_and_its_room_returned(db, store, tmp_path):
    kept = random.Random(0).randbytes(MIB)
    before, doomed, after = store(kept), store(SECRET * 2**17), store(kept)
    assert SECRET in on_disk(tmp_path)
    blobs.discard(db, doomed)
    assert SECRET not in on_disk(tmp_path)
    assert len(on_disk(tmp_path)) < 2.5 * MIB
    assert [blobs.open_blob(db, blob_id).read() for blob_id in (before, after)] == [kept, kept]


def test_no_byte_of_a_blob_lies_in_a_page_that_other_rows_share(db, store, tmp_path):
    store(SECRET * 20)
    db.forget_deleted()
    file = (tmp_path / "lowfold.db").read_bytes()
    page = file.index(SECRET) // 4096 * 4096
    assert file[page] == 0  # A page of the tree starts with its type, and an overflow page not.


def test_a_half_erased_blob_is_neither_read_short_nor_attached(db, store, monkeypatch):
    blob_id = store(bytes(MIB))
    reader = blobs.open_blob(db, blob_id)
    with db.write() as session:
        blobs.detach(session, blob_id)
    monkeypatch.setattr(blobs, "SWEEP_STEPS", 1)
    blobs.remove_expired(db)
    with db.read() as session:
        assert len(session.scalars(select(blobs.Chunk.start)).all()) == 3
    with pytest.raises(NotFound):
        reader.read()
    with pytest.raises(Conflict), db.write() as session:
        blobs.attach(session, blob_id)


def test_a_reader_such_as_a_backup_only_puts_the_erasing_off(db, store, tmp_path):
    blob_id = store(SECRET)
    with closing(sqlite3.connect(tmp_path / "lowfold.db")) as backup:
        backup.execute("BEGIN").execute("SELECT * FROM chunks").fetchall()
        blobs.discard(db, blob_id)
        assert backup.execute("SELECT count(*) FROM chunks").fetchone() == (1,)
    db.forget_deleted()
    assert SECRET not in on_disk(tmp_path)


def test_what_an_earlier_release_deleted_is_gone_after_migrating(empty_db, tmp_path):
    with closing(sqlite3.connect(tmp_path / "lowfold.db", isolation_level=None)) as old:
        old.execute("PRAGMA secure_delete = OFF")
        old.execute("CREATE TABLE gone AS SELECT ? AS data", [SECRET * 2**17])
        old.execute("DROP TABLE gone")
    assert SECRET in on_disk(tmp_path)
    migrate(empty_db)
    assert SECRET not in on_disk(tmp_path)
    assert len(on_disk(tmp_path)) < MIB
