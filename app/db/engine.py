"""Connections and transactions."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    URL,
    Connection,
    Engine,
    Executable,
    create_engine,
    event,
    func,
    make_url,
    select,
)
from sqlalchemy.exc import DBAPIError
from sqlalchemy.orm import Session, sessionmaker

from app.settings import Settings


class Database:
    """Hands out short sessions. None is held while a request waits or a job trains."""

    def __init__(self, settings: Settings) -> None:
        if settings.database_url:
            url = make_url(settings.database_url.get_secret_value())
        else:
            url = URL.create("sqlite", database=str(settings.local_file("lowfold.db")))
        connect = _sqlite if url.drivername == "sqlite" else _postgres
        self.engine = connect(url, pool_pre_ping=url.drivername != "sqlite")
        # A pool of its own spares each request a ping, and two changes of isolation level.
        self._lookups = connect(url, isolation_level="AUTOCOMMIT", pool_reset_on_return=None)
        event.listen(self.engine, "engine_disposed", lambda _: self._lookups.dispose())
        reader = self.engine.execution_options(isolation_level="AUTOCOMMIT")
        self._readers = sessionmaker(reader)
        self._writers = sessionmaker(self.engine, expire_on_commit=False)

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


def now(session: Session) -> datetime:
    """Return the database's time, the one clock on which every node agrees."""
    if session.get_bind().dialect.name == "sqlite":
        return datetime.now(UTC)
    moment: datetime = session.execute(select(func.clock_timestamp())).scalar_one()
    return moment.astimezone(UTC)


def _postgres(url: URL, **options: Any) -> Engine:
    # The keep-alives turn a vanished server into an error, where TCP alone would wait for hours.
    defaults = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5"}
    url = url.set(drivername="postgresql+psycopg", query={**defaults, **url.query})
    engine = create_engine(url, hide_parameters=True, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        # A process frozen inside a transaction must not hold a job's row for ever.
        connection.execute("SET idle_in_transaction_session_timeout = '30s'")
        connection.commit()

    return engine


def _sqlite(url: URL, **options: Any) -> Engine:
    engine = create_engine(url, connect_args={"timeout": 30}, hide_parameters=True, **options)

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")

    if options.get("isolation_level") == "AUTOCOMMIT":
        return engine

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # SQLite has no row locks. Taking its one write lock first gives a transaction
        # everything that FOR UPDATE gives it on Postgres.
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            connection.exec_driver_sql("BEGIN IMMEDIATE")

    return engine
