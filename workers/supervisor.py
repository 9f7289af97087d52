"""Claim jobs, and watch over the process that runs them. Nothing here imports torch."""

import logging
import socket
import threading
import time
from contextlib import AbstractContextManager
from datetime import timedelta

from app.db import blobs
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.db.records import new_id
from app.jobs import fleet, lifecycle
from app.jobs.lifecycle import Claim
from app.settings import MIB, Settings
from lowfold.control import Progress
from lowfold.errors import Conflict, LowfoldError
from workers import memory
from workers.child import Child
from workers.heartbeat import beating
from workers.outages import outlast
from workers.protocol import FILES_EXPIRED, OUT_OF_MEMORY, Crashed, Failed, Ready, Report, Succeeded

TICK_SECONDS = 0.25
"""How often progress is written and a cancel is looked for, against the load on the database."""

RECYCLE_GROWTH_BYTES = 1024 * MIB
RECYCLE_GROWTH_SHARE = 0.25
"""A process that keeps more after a job, in bytes or as a share of the room under its limit, is
replaced: seconds of warming against memory that would be charged to the next job."""

START_TRIES = 3
"""How often a process may die while warming. More hides a broken installation for longer."""

Ending = Succeeded | Failed | Crashed

log = logging.getLogger(__name__)


class CannotStart(LowfoldError):
    """No job process can be had, so the worker is of no use."""


class Supervisor:
    """Keeps one warm job process, and runs one job in it at a time.

    A healthy process is kept for the next job. Starting a fresh one beside each job would
    isolate jobs better, but its import of torch would take seconds of CPU from the running one.
    """

    def __init__(self, settings: Settings, device: str) -> None:
        self.id = new_id("worker")
        self.device = device
        self.stopping = threading.Event()
        self._db = Database(settings)
        self._lease = timedelta(seconds=settings.lease_seconds)
        self._time_limit = settings.job_time_limit_seconds
        self._memory_limit = settings.job_memory_bytes or memory.default_limit()
        self._child: Child | None = None
        self._warm_bytes = 0

    @property
    def queues(self) -> list[str]:
        return fleet.queues_of(self.device)

    def online(self) -> AbstractContextManager[None]:
        """List this worker for the length of the block. Warm first, to settle the device."""
        member = fleet.Member(self.id, socket.gethostname(), self.device)
        return beating(self._db, member, self._lease)

    def warm(self) -> Child | None:
        """Return a process that is ready for a job, or None if the worker is stopping."""
        if self._child and self._child.is_alive:
            return None if self.stopping.is_set() else self._child
        self.discard_child()
        tries = 1
        while not self.stopping.is_set():
            self._child = self._child or Child(self.device)
            match self._child.receive(TICK_SECONDS):
                case Ready(device=device):
                    self.device, self._warm_bytes = device, self._child.resident_bytes
                    if self._warm_bytes < self._memory_limit:
                        return self._child
                    raise self._failed_start(
                        f"it needs {self._warm_bytes // MIB:,} MiB before any job, and may have "
                        f"{self._memory_limit // MIB:,}. Raise LOWFOLD_JOB_MEMORY_BYTES."
                    )
                case Crashed(cause=cause) if tries < START_TRIES:
                    log.warning("The worker is warming up again: %s", cause)
                    self.discard_child()
                    tries += 1
                case Failed(detail=cause) | Crashed(cause=cause):
                    raise self._failed_start(cause)
        return None

    def drain(self) -> None:
        """Run jobs until none that this worker can run is left."""
        try:
            # Warm first, so that a job is not held while another worker could start it.
            while (child := self.warm()) and (
                claim := lifecycle.claim_next(self._db, self.id, self.queues, self._lease)
            ):
                self._run(child, claim)
        except OUTAGES as error:
            # The sweeper requeues any job in hand, and wakes a worker again.
            log.warning("The database cannot be reached: %s", type(error).__name__)

    def discard_child(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _failed_start(self, cause: str) -> CannotStart:
        self.discard_child()
        return CannotStart("worker_failed", f"The job process did not start: {cause}")

    def _run(self, child: Child, claim: Claim) -> None:
        log.info("The job started on %s", self.device, extra=claim.log_fields)
        unwritten: list[Progress] = []
        ending: Ending | None = Crashed(cause="its worker lost the database")
        try:
            ending = self._watch(child, claim, unwritten)
        except OUTAGES:
            log.warning("The database has been down for a whole lease", extra=claim.log_fields)
        finally:
            if not self._is_reusable(child, ending):
                self.discard_child()
        seconds = self._lease.total_seconds()
        outcome = outlast(lambda: self._settle(claim, ending, unwritten), seconds, self.stopping)
        log.info("The job %s", outcome, extra=claim.log_fields)
        for blob_id in child.staged:  # This spares those that the job's success attached.
            blobs.discard(self._db, blob_id)

    def _watch(self, child: Child, claim: Claim, unwritten: list[Progress]) -> Ending | None:
        """Relay progress until the job ends. None means that it is no longer this worker's."""
        child.start(claim)
        lease = self._lease.total_seconds()
        started = renewed = ticked = time.monotonic()
        while not self.stopping.is_set():
            message = child.receive(max(0.0, ticked + TICK_SECONDS - time.monotonic()))
            if isinstance(message, Ending):
                return message
            if isinstance(message, Report):
                unwritten.append(message.progress)
            if time.monotonic() - ticked < TICK_SECONDS:
                continue
            ticked = time.monotonic()
            if ticked - started > self._time_limit:
                return _timed_out(self._time_limit)
            # A look, and not an rlimit: CUDA and thread pools reserve far more than they use.
            if child.resident_bytes > self._memory_limit:
                return _outgrown(self._memory_limit)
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

    def _is_reusable(self, child: Child, ending: Ending | None) -> bool:
        room = self._memory_limit - self._warm_bytes
        allowed = min(RECYCLE_GROWTH_BYTES, RECYCLE_GROWTH_SHARE * room)
        sound = isinstance(ending, Succeeded) or (isinstance(ending, Failed) and ending.reusable)
        return sound and child.resident_bytes - self._warm_bytes < allowed

    def _settle(self, claim: Claim, ending: Ending | None, unwritten: list[Progress]) -> str:
        """Write how the attempt ended, and return that in words for the log."""
        match ending:
            case Succeeded(products=products):
                try:
                    if lifecycle.succeed(self._db, claim, products, unwritten):
                        return "succeeded"
                except Conflict:
                    return self._settle(claim, FILES_EXPIRED, unwritten)
            case Failed(code=code, detail=detail):
                if lifecycle.fail(self._db, claim, code, detail):
                    return f"failed: {code}"
            case Crashed(cause=cause):
                if lifecycle.crash(self._db, claim, cause):
                    return "crashed"
            case None:
                if lifecycle.release(self._db, claim):
                    return "was handed back"
        return "is no longer this worker's"


def _timed_out(limit: float) -> Failed:
    return Failed(
        code="time_limit",
        detail=f"The job ran past this server's limit of {limit:g} s. Set a `time_budget_s` "
        "below that, or raise LOWFOLD_JOB_TIME_LIMIT_SECONDS on the workers.",
    )


def _outgrown(limit: int) -> Failed:
    return Failed(
        code=OUT_OF_MEMORY.code,
        detail=f"The job needed more memory than its worker's limit of {limit // MIB:,} MiB. Use "
        "fewer rows or columns, or raise LOWFOLD_JOB_MEMORY_BYTES on the workers.",
    )
