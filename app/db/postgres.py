"""Postgres, reached directly or through a pooler.

PgBouncer in transaction mode gives each transaction any of its connections. So nothing here
outlasts a transaction: no prepared statement, no setting, no lock and no startup option.
"""

from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, text

from app.db.disk import PROBE_BYTES

# The keep-alives turn a vanished server into an error, where TCP alone would wait for hours.
_DEFAULTS = {"connect_timeout": "5", "keepalives_idle": "10", "keepalives_interval": "5"}

_SPILL = text("SELECT count(*) FROM unnest(array_fill(repeat('x', 1024), ARRAY[CAST(:n AS int)]))")


def engine(url: URL, *, transactions: bool, **options: Any) -> Engine:
    made = create_engine(
        url.set(drivername="postgresql+psycopg", query={**_DEFAULTS, **url.query}),
        connect_args={"prepare_threshold": None},
        hide_parameters=True,
        pool_pre_ping=transactions,
        **options,
    )
    if transactions:
        event.listen(made, "begin", _begin)
    return made


def probe_disk(connection: Connection) -> None:
    """Fail as a write would if the server's disk is full.

    No query tells the free space. This one spills to a file beside the tables, which unlike an
    insert leaves no dead rows and nothing in the log.
    """
    connection.exec_driver_sql("SET LOCAL work_mem = '64kB'")
    connection.execute(_SPILL, {"n": PROBE_BYTES // 1024})


def _begin(connection: Connection) -> None:
    # A process frozen inside a transaction must not hold a job's row for ever.
    if connection.get_execution_options().get("isolation_level") != "AUTOCOMMIT":
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = '30s'")
