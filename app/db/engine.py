"""Connections and transactions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from functools import partial
from typing import Any

from sqlalchemy import URL, Executable, event, func, make_url, select
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from app.db import postgres
from app.db.disk import PROBE_BYTES
from app.db.sqlite import Sqlite
from app.settings import Settings


class Database:
    """Hands out short sessions. None is held while a request waits or a job trains."""

    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            url = make_url(settings.database_url.get_secret_value())
        else:
            url = URL.create("sqlite", database=str(settings.local_file("lowfold.db")))
        self.sqlite = Sqlite(url) if url.drivername == "sqlite" else None
        connect = self.sqlite.engine if self.sqlite else partial(postgres.engine, url)
        self.engine = connect(transactions=True)
        # A pool of its own spares each request a ping, and two changes of isolation level.
        self._lookups = connect(
            transactions=False, isolation_level="AUTOCOMMIT", pool_reset_on_return=None
        )
        event.listen(self.engine, "engine_disposed", lambda _: self._lookups.dispose())
        reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._readers = sessionmaker(reader)
        self._writers = sessionmaker(self.engine, expire_on_commit=False)
        if self.sqlite:
            event.listen(self._writers, "before_flush", self.sqlite.prepare_flush)

    def read(self) -> Session:
        """Return a session that takes no locks, and sees each commit as it happens."""
        return self._readers()

    def look_up(self, query: Executable, **values: object) -> Sequence[Any] | None:
        """Return a query's first row, at the least cost: for what every request asks."""

        def ask() -> Sequence[Any] | None:
            with self._lookups.connect() as connection:
                return connection.execute(query, values).first()

        try:
            return ask()
        except DBAPIError as error:
            if not error.connection_invalidated:
                raise
        return ask()  # The database has restarted, and the pool has dropped its connections.

    def write(self) -> AbstractContextManager[Session]:
        """Return a transaction that commits when its block ends without an error."""
        return self._writers.begin()

    def require_room(self) -> None:
        """Raise `DiskFull` or one of `OUTAGES` unless there is room to store a small file."""
        if self.sqlite:
            self.sqlite.reserve.require_room(PROBE_BYTES)
        else:
            with self.engine.begin() as connection:
                postgres.probe_disk(connection)

    def forget_deleted(self) -> None:
        """Drop the earlier copies of deleted rows. Postgres's vacuum does that in its own time."""
        if self.sqlite:
            self.sqlite.empty_log()


def now(session: Session) -> datetime:
    """Return the database's time, the one clock on which every node agrees."""
    if session.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = session.execute(select(func.clock_timestamp())).scalar_one()
    return moment.astimezone(UTC)
