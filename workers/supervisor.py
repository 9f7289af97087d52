"""Claim jobs, and watch over the process that runs them. Nothing here imports torch."""

import logging
import threading
import time
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from app.db import blobs
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.errors import LowfoldError
from app.estimators.control import Progress
from app.jobs import lifecycle
from app.jobs.lifecycle import Claim
from app.jobs.records import ANY_QUEUE, CUDA_QUEUE
from app.settings import Settings
from workers.child import Child
from workers.protocol import Crashed, Failed, Ready, Report, Succeeded

TICK_SECONDS = 0.25
"""How often progress is written and a cancel is looked for, against the load on the database."""

Ending = Succeeded | Failed | Crashed
T = TypeVar("T")

log = logging.getLogger(__name__)


class Supervisor:
    """Keeps one warm job process, and runs one job in it at a time.

    A healthy process is kept for the next job. Starting a fresh one beside each job would
    isolate jobs better, but its import of torch would take seconds of CPU from the running one.
    """

    def __init__(self, settings: Settings, device: str) -> None:
        self.device = device
        self.stopping = threading.Event()
        self._db = Database(settings)
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._time_limit = settings.job_time_limit_seconds
        self._child: Child | None = None

    @property
    def queues(self) -> list[str]:
        return [ANY_QUEUE, CUDA_QUEUE] if self.device.startswith("cuda") else [ANY_QUEUE]

    def warm(self) -> Child | None:
        """Return a process that is ready for a job, or None if the worker is stopping."""
        if self._child and self._child.is_alive:
            return None if self.stopping.is_set() else self._child
        self.discard_child()
        while not self.stopping.is_set():
            self._child = self._child or Child(self.device)
            match self._child.receive(TICK_SECONDS):
                case Ready(device=device):
                    self.device = device
                    return self._child
                case Failed(detail=cause) | Crashed(cause=cause):
                    self.discard_child()
                    raise LowfoldError("worker_failed", f"The job process did not start. {cause}")
        return None

    def drain(self) -> None:
        """Run jobs until none that this worker can run is left."""
        try:
            # Warm first, so that a job is not held while another worker could start it.
            while (child := self.warm()) and (
                claim := lifecycle.claim_next(self._db, self.queues, self._lease)
            ):
                self._run(child, claim)
        except OUTAGES as error:
            # A job in hand goes back to the queue when its lease runs out.
            log.warning("The database cannot be reached: %s", type(error).__name__)

    def discard_child(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _run(self, child: Child, claim: Claim) -> None:
        log.info("%s started attempt %d on %s", claim.job_id, claim.attempt, self.device)
        unwritten: list[Progress] = []
        ending = None
        try:
            ending = self._watch(child, claim, unwritten)
        finally:
            if not (isinstance(ending, Succeeded | Failed) and ending.reusable):
                self.discard_child()
        outcome = self._outlast_outage(lambda: self._settle(claim, ending, unwritten))
        log.info("%s %s", claim.job_id, outcome)

    def _watch(self, child: Child, claim: Claim, unwritten: list[Progress]) -> Ending | None:
        """Relay progress until the job ends. None means that it is no longer this worker's."""
        child.start(claim.job_id)
        lease = self._lease.total_seconds()
        started = renewed = ticked = time.monotonic()
        while not self.stopping.is_set():
            message = child.receive(TICK_SECONDS)
            if isinstance(message, Ending):
                return message
            if isinstance(message, Report):
                unwritten.append(message.progress)
            if time.monotonic() - ticked < TICK_SECONDS:
                continue
            ticked = time.monotonic()
            if ticked - started > self._time_limit:
                return _timed_out(self._time_limit)
            try:
                if unwritten or ticked - renewed > lease / 3:
                    if not lifecycle.renew(self._db, claim, self._lease, unwritten):
                        return None
                    unwritten.clear()
                    renewed = ticked
                elif not lifecycle.is_held(self._db, claim):
                    return None
            except OUTAGES:
                # Training needs no database, so it goes on for as long as the lease does.
                if time.monotonic() - renewed > lease:
                    raise
        return None

    def _settle(self, claim: Claim, ending: Ending | None, unwritten: list[Progress]) -> str:
        """Write how the attempt ended, and return that in words for the log."""
        match ending:
            case Succeeded(products=products):
                if lifecycle.succeed(self._db, claim, products, unwritten):
                    return "succeeded"
                for blob_id in products.blob_ids:
                    blobs.discard(self._db, blob_id)
                return "finished after it was cancelled or reclaimed"
            case Failed(code=code, detail=detail):
                lifecycle.fail(self._db, claim, code, detail)
                return f"failed: {code}"
            case Crashed(cause=cause):
                lifecycle.crash(self._db, claim, cause)
                return "crashed"
            case None:
                lifecycle.release(self._db, claim)
                return "was stopped"

    def _outlast_outage(self, write: Callable[[], T]) -> T:
        deadline = time.monotonic() + self._lease.total_seconds()
        while True:
            try:
                return write()
            except OUTAGES:
                if time.monotonic() > deadline or self.stopping.wait(TICK_SECONDS):
                    raise


def _timed_out(limit: float) -> Failed:
    return Failed(
        code="time_limit",
        detail=f"The job ran past this server's limit of {limit:g} s. Set a `time_budget_s` "
        "below that, or raise LOWFOLD_JOB_TIME_LIMIT_SECONDS on the workers.",
    )
