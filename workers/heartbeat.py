"""Keep a worker on the list of those online."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from sqlalchemy.exc import SQLAlchemyError

from app.db.engine import Database
from app.db.errors import explain
from app.jobs import fleet
from app.jobs.repeating import repeating

log = logging.getLogger(__name__)


@contextmanager
def beating(db: Database, member: fleet.Member, lease: timedelta) -> Iterator[None]:
    """Beat three times a lease for the length of the block, and then leave the list."""

    def beat() -> None:
        try:
            fleet.beat(db, member, lease)
        except SQLAlchemyError as error:
            log.warning("A heartbeat was not written: %s", explain(error))

    beat()
    try:
        with repeating(beat, lease.total_seconds() / 3, "heartbeat"):
            yield
    finally:
        with suppress(SQLAlchemyError):  # Then it ages out.
            fleet.leave(db, member)
