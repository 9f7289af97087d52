"""Claim jobs, and watch over the process that runs them. Nothing here imports torch."""

import logging
import socket
import threading
import time
from collections import Counter
from contextlib import AbstractContextManager, suppress
from dataclasses import replace
from datetime import timedelta

from app.db import blobs
from app.db.engine import Database
from app.db.errors import OUTAGES, explain
from app.db.records import new_id
from app.jobs import fleet, lifecycle
from app.jobs.lifecycle import Claim
from app.settings import MIB, Settings
from lowfold.control import Progress
from lowfold.errors import Conflict, DiskFull, LowfoldError
from workers import memory
from workers.child import Child
from workers.heartbeat import beating
from workers.outages import crashed_by, outlast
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
        self._set_limit, self._pools = settings.job_memory_bytes, memory.find_pools()
        self._share = memory.share(self._pools, Counter())
        self._child: Child | None = None
        self._warm_bytes = 0

    @property
    def queues(self) -> list[str]:
        return fleet.queues_of(self.device)

    @property
    def _memory_limit(self) -> int:
        return self._set_limit or self._share.n_bytes

    def online(self) -> AbstractContextManager[None]:
        """List this worker for the length of the block. Warm first, to settle the device."""
        member = fleet.Member(self.id, socket.gethostname(), self.device, tuple(self._pools))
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
                    with suppress(*OUTAGES):
                        self._share_memory()
                    if self._warm_bytes < self._memory_limit:
                        return self._child
                    raise self._failed_start(
                        f"it needs {self._warm_bytes // MIB:,} MiB before any job, and may have "
                        f"{self._describe_limit()}. Raise LOWFOLD_JOB_MEMORY_BYTES."
                    )
                case Crashed(cause=cause) if tries < START_TRIES:
                    log.warning("The worker is warming up again: %s", cause)
                    self.discard_child()
                    tries += 1
                case Failed(detail=cause) | Crashed(cause=cause) if self.device == "auto":
                    # A GPU can pass torch's checks, and still fail or crash in the first fit.
                    log.warning("The worker is trying the CPU, after this: %s", cause)
                    self.discard_child()
                    self.device = "cpu"
                case Failed(detail=cause) | Crashed(cause=cause):
                    raise self._failed_start(cause)
        return None

    def drain(self) -> None:
        """Run jobs until none that this worker can run is left."""
        try:
            # Warm first, so that a job is not held while another worker could start it.
            while (child := self.warm()) and (claim := self._claim()):
                self._run(child, claim)
        except OUTAGES as error:
            # The sweeper requeues any job in hand, and wakes a worker again.
            log.warning("The worker waits: %s", explain(error))

    def discard_child(self) -> None:
        if self._child:
            self._child.kill()
        self._child = None

    def _claim(self) -> Claim | None:
        self._db.require_room()  # A job that could store nothing would only use up its attempts.
        self._share_memory()
        return lifecycle.claim_next(self._db, self.id, self.queues, self._lease)

    def _share_memory(self) -> None:
        before = self._memory_limit
        neighbours = fleet.count_neighbours(self._db, self.id, self._lease)
        self._share = memory.share(self._pools, neighbours)
        if self._memory_limit != before:
            log.info("A job may now have %s", self._describe_limit())

    def _describe_limit(self) -> str:
        shared = not self._set_limit and self._share.n_workers > 1
        among = f", its share as one of {self._share.n_workers} workers" if shared else ""
        return f"{self._memory_limit // MIB:,} MiB{among}"

    def _failed_start(self, cause: str) -> CannotStart:
        self.discard_child()
        return CannotStart("worker_failed", f"The job process did not start: {cause}")

    def _run(self, child: Child, claim: Claim) -> None:
        log.info("The job started on %s", self.device, extra=claim.log_fields)
        unwritten: list[Progress] = []
        ending: Ending | None = None
        try:
            ending = self._watch(child, claim, unwritten)
        except OUTAGES as outage:
            log.warning("For a whole lease: %s", explain(outage), extra=claim.log_fields)
            ending = crashed_by(outage)
        finally:
            if not self._is_reusable(child, ending):
                self.discard_child()
        seconds = self._lease.total_seconds()
        try:
            outcome = outlast(
                lambda: self._settle(claim, ending, unwritten), seconds, self.stopping
            )
        except OUTAGES as outage:  # A disk with no room for a result may still take a status.
            outcome = self._settle(claim, crashed_by(outage), [])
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
                return _outgrown(self._describe_limit())
            try:
                if unwritten or ticked - renewed > lease / 3:
                    if not lifecycle.renew(self._db, claim, self._lease, unwritten):
                        return None
                    unwritten.clear()
                    renewed = ticked
                elif not lifecycle.is_held(self._db, claim):
                    return None
                self._share_memory()
            except OUTAGES as outage:
                if isinstance(explain(outage), DiskFull):  # The lease matters more than the curve.
                    unwritten[:] = [replace(report, point=None) for report in unwritten[-1:]]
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
            case Crashed(cause=cause, code=code):
                if lifecycle.crash(self._db, claim, cause, code):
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


def _outgrown(limit: str) -> Failed:
    return Failed(
        code=OUT_OF_MEMORY.code,
        detail=f"The job needed more memory than its worker's limit of {limit}. Use fewer rows "
        "or columns, or raise LOWFOLD_JOB_MEMORY_BYTES on the workers.",
    )
