"""Files kept in the database as rows of chunks, so that nodes share no disk.

A blob is written with an expiry, and the transaction that stores its owner attaches it by
clearing the expiry. Whatever dies half way therefore leaves only what the sweeper removes.
"""

import io
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from sqlalchemy import (
    ColumnElement,
    Dialect,
    ForeignKey,
    LargeBinary,
    delete,
    func,
    insert,
    select,
    update,
)
from sqlalchemy.orm import Mapped, Session, mapped_column
from sqlalchemy.types import TypeDecorator

from app.db.engine import Database, now
from app.db.errors import OUTAGES
from app.db.records import Record, new_id
from lowfold.errors import Conflict, NotFound

CHUNK_BYTES = 4 * 2**20
"""Larger chunks need fewer round trips, and hold SQLite's one write lock for longer."""

STAGING_TIME = timedelta(minutes=5)
"""How long after its last chunk an unattached blob counts as abandoned."""

SWEEP_STEPS = 8
"""How many chunks or blobs one sweep erases, so that a large blob does not delay its other work."""

_ERASING = datetime(1970, 1, 1, tzinfo=UTC)
"""The expiry of a blob that has lost chunks, and so can never be attached."""

_GONE = "The stored file was deleted while it was being read."


class _OffPageBytes(TypeDecorator[bytes]):
    """Bytes that SQLite keeps wholly in overflow pages, which it zeroes when they are deleted.

    A row's first 4 KiB share a page with other rows. Rebalancing the tree now and then leaves a
    stale copy of them that `secure_delete` never finds, so padding takes that place.
    """

    impl = LargeBinary
    cache_ok = True
    _PADDING = b"lowfold padding".ljust(4096, b"\0")

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return self._PADDING + value if value and dialect.name == "sqlite" else value

    def process_result_value(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value and value.removeprefix(self._PADDING)


class Blob(Record):
    __tablename__ = "blobs"

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace_id: Mapped[str] = mapped_column(ForeignKey("workspaces.id"))
    size: Mapped[int]
    expires_at: Mapped[datetime | None] = mapped_column(index=True)


class Chunk(Record):
    __tablename__ = "chunks"

    blob_id: Mapped[str] = mapped_column(
        ForeignKey("blobs.id", ondelete="CASCADE"), primary_key=True
    )
    start: Mapped[int] = mapped_column(primary_key=True)
    data: Mapped[bytes] = mapped_column(_OffPageBytes)


def stage(db: Database, workspace_id: str, source: IO[bytes]) -> str:
    """Copy a whole file into a blob that expires unless attached, and return its id."""
    blob_id, size, whole = new_id("blob"), 0, source.seek(0, io.SEEK_END)
    with db.write() as session:
        expiry = now(session) + STAGING_TIME
        session.add(Blob(id=blob_id, workspace_id=workspace_id, size=0, expires_at=expiry))
    source.seek(0)
    try:
        while data := source.read(CHUNK_BYTES):
            with db.write() as session:
                if db.sqlite:
                    # A chunk is in the log as well as in the file, for a time.
                    db.sqlite.reserve.require_room(whole - size + len(data))
                expiry = now(session) + STAGING_TIME
                _amend(session, blob_id, size=size + len(data), expires_at=expiry)
                session.execute(insert(Chunk).values(blob_id=blob_id, start=size, data=data))
            size += len(data)
    except OUTAGES:  # On a full disk, the room of half a file is wanted at once.
        discard(db, blob_id)
        raise
    return blob_id


@contextmanager
def staged(db: Database, workspace_id: str, source: IO[bytes]) -> Iterator[str]:
    """Stage a file, and discard it after the block unless the block attached it."""
    blob_id = stage(db, workspace_id, source)
    try:
        yield blob_id
    finally:
        discard(db, blob_id)


def attach(session: Session, blob_id: str) -> None:
    """Keep a staged blob, provided that this transaction commits."""
    _amend(session, blob_id, expires_at=None)


def detach(session: Session, blob_id: str) -> None:
    """Give a blob up, provided that this transaction commits."""
    _amend(session, blob_id, expires_at=now(session))


def discard(db: Database, blob_id: str) -> None:
    """Erase a blob unless it is attached. In an outage that is left to the sweeper."""
    with suppress(*OUTAGES):
        while _erase_some(db, (Blob.id == blob_id) & Blob.expires_at.is_not(None)):
            pass


def remove_expired(db: Database) -> None:
    with db.read() as session:
        expired = Blob.expires_at < now(session)
    for _ in range(SWEEP_STEPS):
        if not _erase_some(db, expired):
            break


def open_blob(db: Database, blob_id: str) -> IO[bytes]:
    """Return a seekable file that holds one chunk in memory, and no connection."""
    return io.BufferedReader(_BlobFile(db, blob_id))


def _erase_some(db: Database, unwanted: ColumnElement[bool]) -> bool:
    """Delete one of these blobs, or on SQLite its last chunk. Return whether there was one.

    SQLite overwrites what it deletes, by way of its log. A whole blob at once would hold the
    write lock for seconds, and need as much free disk as it is about to free.
    """
    query = select(Blob).where(unwanted).limit(1).with_for_update(skip_locked=True)
    with db.write() as session:
        began = time.monotonic()
        if (blob := session.scalar(query)) is None:
            return False
        last = db.sqlite and session.scalar(
            select(func.max(Chunk.start)).filter_by(blob_id=blob.id)
        )
        if db.sqlite and last:
            db.sqlite.reserve.lend()
            blob.expires_at = _ERASING
            session.execute(delete(Chunk).filter_by(blob_id=blob.id, start=last))
        else:
            session.delete(blob)
    db.forget_deleted()
    if last:  # Other writers poll for the lock, and would never find it free.
        time.sleep(time.monotonic() - began)
    return True


def _amend(session: Session, blob_id: str, **values: Any) -> None:
    whole = update(Blob).where(Blob.id == blob_id, Blob.expires_at.is_distinct_from(_ERASING))
    if not session.connection().execute(whole.values(values)).rowcount:
        raise Conflict("storage_expired", "Storing the file stalled for too long. Try again.")


class _BlobFile(io.RawIOBase):
    def __init__(self, db: Database, blob_id: str) -> None:
        with db.read() as session:
            size = session.scalar(select(Blob.size).where(Blob.id == blob_id))
        if size is None:
            raise NotFound("not_found", _GONE)
        self._db, self._blob_id, self._size = db, blob_id, size
        self._position = self._start = 0
        self._data = b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        if not 0 <= self._position - self._start < len(self._data):
            self._fetch()
        part = memoryview(self._data)[self._position - self._start :][: len(buffer)]
        buffer[: len(part)] = part
        self._position += len(part)
        return len(part)

    def _fetch(self) -> None:
        query = (
            select(Chunk.start, Chunk.data)
            .where(Chunk.blob_id == self._blob_id, Chunk.start <= self._position)
            .order_by(Chunk.start.desc())
            .limit(1)
        )
        with self._db.read() as session:
            chunk = session.execute(query).first()
        if chunk is None or chunk.start + len(chunk.data) <= self._position:
            raise NotFound("not_found", _GONE)
        self._start, self._data = chunk
