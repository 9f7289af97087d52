"""The embedded database: one file, from which deleted bytes are erased and their room returned."""

import logging
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.orm import Session

from app.db.disk import Reserve
from lowfold.errors import LowfoldError

OLDEST_VERSION = (3, 30)
"""The first with `NULLS FIRST`. Nothing newer is used, such as `RETURNING` of 3.35."""

LOCK_SECONDS = 30
"""How long a write waits for the one before it."""
LOOK_MILLISECONDS = 2
"""How often it looks meanwhile: a small write's delay against the load of those waiting."""
CHECKPOINT_SECONDS = 0.25
"""How long emptying the log waits for readers, such as a backup, while it holds writers up."""

_FULL_AUTO_VACUUM = 1

log = logging.getLogger(__name__)


class Sqlite:
    """What `Database` needs of SQLite."""

    def __init__(self, url: URL) -> None:
        if sqlite3.sqlite_version_info < OLDEST_VERSION:
            found, needed = (
                ".".join(map(str, version))
                for version in (sqlite3.sqlite_version_info, OLDEST_VERSION)
            )
            raise LowfoldError(
                "sqlite_too_old",
                f"This Python has SQLite {found}, and Lowfold needs {needed} or later. Use a "
                "newer Python or system, or give LOWFOLD_DATABASE_URL a postgresql:// URL.",
            )
        self._url, self._path = url, Path(url.database or "")
        self.reserve = Reserve(self._path)

    def engine(self, *, transactions: bool, **options: Any) -> Engine:
        engine = create_engine(
            self._url, connect_args={"timeout": LOCK_SECONDS}, hide_parameters=True, **options
        )
        event.listen(engine, "connect", self._configure)
        if transactions:
            event.listen(engine, "begin", self._begin)
        return engine

    def prepare_flush(self, session: Session, *_: object) -> None:
        if session.deleted:
            self.reserve.lend()

    def empty_log(self) -> None:
        """Write the log into the file and cut it to nothing, unless that would mean waiting."""
        with suppress(sqlite3.OperationalError), self._opened(CHECKPOINT_SECONDS) as connection:
            deadline = time.monotonic() + CHECKPOINT_SECONDS
            # SQLite waits for readers and writers, but gives up at once on another checkpoint.
            while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    break
                time.sleep(LOOK_MILLISECONDS / 1000)

    def rebuild_once(self) -> None:
        """Rewrite a file that keeps its freed pages, as a new one and those of 0.1.0 do."""
        try:
            with self._opened(LOCK_SECONDS) as connection:
                if connection.execute("PRAGMA auto_vacuum").fetchone() != (_FULL_AUTO_VACUUM,):
                    log.info("Setting the database file to return the room of what is deleted")
                    connection.execute("PRAGMA auto_vacuum = FULL")
                    connection.execute("VACUUM")
        except sqlite3.OperationalError as error:
            log.warning(
                "The database file will not shrink until it is rebuilt (%s). That needs twice "
                "its size in free disk, and is tried again at the next start.",
                error,
            )
        self.empty_log()

    def _opened(self, timeout: float) -> closing[sqlite3.Connection]:
        return closing(sqlite3.connect(self._path, timeout, isolation_level=None))

    def _configure(self, connection: Any, _: Any) -> None:
        self.reserve.balance()  # Even to read, the first connection makes a file.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA foreign_keys = ON")
        connection.execute("PRAGMA secure_delete = ON")

    def _begin(self, connection: Connection) -> None:
        # SQLite has no row locks. Taking its one write lock first gives a transaction
        # everything that FOR UPDATE gives it on Postgres.
        if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
            _take_write_lock(connection)
            self.reserve.balance()


def _take_write_lock(connection: Connection) -> None:
    # SQLite's own wait backs off to a look every 100 ms, and misses the gaps between chunks.
    driver: Any = connection.connection.driver_connection
    driver.execute(f"PRAGMA busy_timeout = {LOOK_MILLISECONDS}")
    try:
        deadline = time.monotonic() + LOCK_SECONDS
        while time.monotonic() < deadline:
            try:
                driver.execute("BEGIN IMMEDIATE")
                return
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_BUSY"):
                    break
        connection.exec_driver_sql("BEGIN IMMEDIATE")  # To fail with SQLAlchemy's error.
    finally:
        driver.execute(f"PRAGMA busy_timeout = {1000 * LOCK_SECONDS}")
