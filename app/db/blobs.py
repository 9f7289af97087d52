"""Files kept in the database as rows of chunks, so that nodes share no disk.

A blob is written with an expiry, and the transaction that stores its owner attaches it by
clearing the expiry. Whatever dies half way therefore leaves only what the sweeper removes.
"""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime, timedelta
from typing import IO, Any

from sqlalchemy import ForeignKey, delete, insert, select, update
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.engine import Database, now
from app.db.errors import OUTAGES
from app.db.records import Record, new_id
from lowfold.errors import Conflict, NotFound

CHUNK_BYTES = 4 * 2**20
"""Larger chunks need fewer round trips, and hold SQLite's one write lock for longer."""

STAGING_TIME = timedelta(minutes=5)
"""How long after its last chunk an unattached blob counts as abandoned."""

_GONE = "The stored file was deleted while it was being read."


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
    data: Mapped[bytes]


def stage(db: Database, workspace_id: str, source: IO[bytes]) -> str:
    """Copy a whole file into a blob that expires unless attached, and return its id."""
    blob_id, size = new_id("blob"), 0
    with db.write() as session:
        expiry = now(session) + STAGING_TIME
        session.add(Blob(id=blob_id, workspace_id=workspace_id, size=0, expires_at=expiry))
    source.seek(0)
    while data := source.read(CHUNK_BYTES):
        with db.write() as session:
            _amend(session, blob_id, size=size + len(data), expires_at=now(session) + STAGING_TIME)
            session.execute(insert(Chunk).values(blob_id=blob_id, start=size, data=data))
        size += len(data)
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
    """Delete a blob unless it is attached. In an outage that is left to the sweeper."""
    with suppress(*OUTAGES), db.write() as session:
        session.execute(delete(Blob).where(Blob.id == blob_id, Blob.expires_at.is_not(None)))


def remove_expired(session: Session) -> None:
    expired = select(Blob.id).where(Blob.expires_at < now(session))
    session.execute(delete(Blob).where(Blob.id.in_(expired.with_for_update(skip_locked=True))))


def open_blob(db: Database, blob_id: str) -> IO[bytes]:
    """Return a seekable file that holds one chunk in memory, and no connection."""
    return io.BufferedReader(_BlobFile(db, blob_id))


def _amend(session: Session, blob_id: str, **values: Any) -> None:
    change = update(Blob).where(Blob.id == blob_id).values(values).returning(Blob.id)
    if session.scalar(change) is None:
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
        if chunk is None:
            raise NotFound("not_found", _GONE)
        self._start, self._data = chunk
