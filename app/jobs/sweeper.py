"""Mend what crashes leave behind. Every API node sweeps, and any number may at once."""

import logging
from contextlib import AbstractContextManager

from sqlalchemy import select

from app.db import blobs, idempotency
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.jobs import fleet, lifecycle
from app.jobs.broker import Broker
from app.jobs.records import JobRecord
from app.jobs.repeating import repeating

SWEEP_SECONDS = 2.0
"""The delay of a job whose wake-up was lost, against the load on an idle database."""

log = logging.getLogger(__name__)


def sweep(db: Database, broker: Broker) -> None:
    for mend in (
        lifecycle.reclaim_expired,
        fleet.remove_expired,
        fleet.restate_waits,
        blobs.remove_expired,
        idempotency.remove_expired,
    ):
        with db.write() as session:
            mend(session)
    with db.read() as session:
        queues = session.scalars(
            select(JobRecord.queue).filter_by(status="queued").distinct()
        ).all()
    for queue in queues:
        broker.remind(queue)


def sweeping(db: Database, broker: Broker) -> AbstractContextManager[None]:
    """Sweep in the background for the length of the block."""

    def once() -> None:
        try:
            sweep(db, broker)
        except OUTAGES as error:
            log.warning("The sweeper cannot reach the database: %s", type(error).__name__)
        except Exception:
            log.exception("A sweep failed")

    return repeating(once, SWEEP_SECONDS, "sweeper")
