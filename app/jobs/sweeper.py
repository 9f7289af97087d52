"""Mend what crashes leave behind. Every API node sweeps, and any number may at once."""

import logging
from collections.abc import Sequence
from contextlib import AbstractContextManager

from sqlalchemy import select

from app.db import blobs, idempotency
from app.db.engine import Database
from app.db.errors import OUTAGES, DependencyDown, explain
from app.jobs import fleet, lifecycle
from app.jobs.broker import Broker
from app.jobs.records import JobRecord
from app.jobs.repeating import repeating
from lowfold.errors import LowfoldError

SWEEP_SECONDS = 2.0
"""The delay of a job whose wake-up was lost, against the load on an idle database."""

log = logging.getLogger(__name__)


def sweep(db: Database, broker: Broker) -> None:
    blobs.remove_expired(db)  # First, since it makes the room that the rest may need.
    for mend in (lifecycle.reclaim_expired, fleet.remove_expired, idempotency.remove_expired):
        with db.write() as session:
            mend(session)
    db.forget_deleted()
    with db.read() as session:
        queues = session.scalars(
            select(JobRecord.queue).filter_by(status="queued").distinct()
        ).all()
    if queues:
        obstacle = _wake_workers(db, broker, queues)
        with db.write() as session:
            fleet.restate_waits(session, obstacle)


def _wake_workers(db: Database, broker: Broker, queues: Sequence[str]) -> LowfoldError | None:
    """Return what keeps every queued job from starting, if anything does."""
    try:
        db.require_room()
        for queue in queues:
            broker.remind(queue)
    except OUTAGES as outage:
        log.warning("Queued jobs wait: %s", explain(outage))
        return explain(outage)
    except DependencyDown as error:
        return error
    return None


def sweeping(db: Database, broker: Broker) -> AbstractContextManager[None]:
    """Sweep in the background for the length of the block."""

    def once() -> None:
        try:
            sweep(db, broker)
        except OUTAGES as error:
            log.warning("A sweep was put off: %s", explain(error))
        except Exception:
            log.exception("A sweep failed")

    return repeating(once, SWEEP_SECONDS, "sweeper")
