"""Mend what crashes leave behind. Every API node sweeps, and any number may at once."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import select

from app.db import blobs, idempotency
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.jobs import fleet, lifecycle
from app.jobs.broker import Broker
from app.jobs.records import JobRecord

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


@contextmanager
def sweeping(db: Database, broker: Broker) -> Iterator[None]:
    """Sweep in the background for the length of the block."""
    stop = threading.Event()

    def repeat() -> None:
        while not stop.wait(SWEEP_SECONDS):
            try:
                sweep(db, broker)
            except OUTAGES as error:
                log.warning("The sweeper cannot reach the database: %s", type(error).__name__)
            except Exception:
                log.exception("A sweep failed")

    thread = threading.Thread(target=repeat, name="sweeper", daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
