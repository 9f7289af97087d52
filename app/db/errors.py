"""What goes wrong between the service and its database."""

from sqlalchemy.exc import (
    DontWrapMixin,
    InterfaceError,
    InternalError,
    OperationalError,
    TimeoutError,
)

from app.db.disk import data_directory_full
from lowfold.errors import DiskFull, InvalidInput, LowfoldError

OUTAGES = (OperationalError, InterfaceError, InternalError, TimeoutError, DiskFull)
"""What is raised when the same call may work later. An `InternalError` is how Postgres
ends a transaction that was left idle, as by a frozen process."""

_POSTGRES_DISK_FULL = "53100"
_SQLITE_DISK_FULL = ("SQLITE_FULL", "SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE")
"""SQLite reports a quota, and a full disk under its shared memory file, as failed writes."""


class DependencyDown(LowfoldError):
    """Something that the service depends on is down."""

    status = 503


class UnstorableText(InvalidInput, DontWrapMixin):
    """Text that Postgres cannot hold, and that is therefore refused on SQLite too."""


def explain(outage: Exception) -> LowfoldError:
    """Put one of `OUTAGES` into words that any caller may hear."""
    if isinstance(outage, DiskFull):
        return outage
    cause = getattr(outage, "orig", None)
    if getattr(cause, "sqlstate", None) == _POSTGRES_DISK_FULL:
        return DiskFull(
            "disk_full",
            "The database server's disk is full. Give it more room and try again. What is deleted "
            "makes room only once Postgres has vacuumed.",
        )
    if getattr(cause, "sqlite_errorname", None) in _SQLITE_DISK_FULL:
        return data_directory_full()
    return DependencyDown("database_unavailable", "The database cannot be reached. Try again.")
