"""Waiting for a job to end."""

import logging
import math
import time
from contextlib import suppress

from lowfold.client.connection import Call, Connection, Json, notices, route
from lowfold.client.errors import JobFailed, Unavailable, warn_caller
from lowfold.client.progress import progress_bar
from lowfold.client.retries import Retries
from lowfold.errors import Conflict

WATCHED_HOLD_SECONDS = 0.5
"""How long the service holds each look at a job whose progress is being shown."""
QUIET_HOLD_SECONDS = 20
"""The same when it is not. Either way the answer comes as soon as the job ends."""

log = logging.getLogger(__name__)


def wait_for_success(
    connection: Connection, job: Json, timeout: float | None, *, cancel_on_interrupt: bool
) -> None:
    """Keep `job` up to date until it ends, and then raise its failure or its warnings."""
    way_back = f'`client.job("{job["id"]}")` finds it again, to `wait()` for or `cancel()`.'
    try:
        log.info("Job %s: %s", job["id"], job["task"])
        _follow(connection, job, time.monotonic() + (math.inf if timeout is None else timeout))
    except KeyboardInterrupt:
        if not cancel_on_interrupt:
            raise KeyboardInterrupt(f"The job goes on. {way_back}") from None
        with suppress(Conflict):  # It has just ended.
            job.update(connection.json(Call("POST", route("jobs", job["id"], "cancel"))))
            log.info("Cancelled.")
        raise
    except Unavailable as error:
        raise Unavailable(error.code, f"{error} The job is kept, as {job['id']}.") from None
    if job["finished_at"] is None:
        raise TimeoutError(f"The job is still {job['status']} after {timeout:g} s. {way_back}")
    require_success(job)
    warn_caller(notices(job["warnings"]))


def require_success(job: Json) -> None:
    if job["status"] != "succeeded":
        error = job["error"] or {"code": "cancelled", "detail": "The job was cancelled."}
        raise JobFailed(error["code"], error["detail"], job["id"])


def _follow(connection: Connection, job: Json, deadline: float) -> None:
    # Held requests and not the event stream, which a proxy may buffer and no deadline ends.
    with progress_bar() as show:
        watched = show or log.isEnabledFor(logging.INFO)
        longest_hold = WATCHED_HOLD_SECONDS if watched else QUIET_HOLD_SECONDS
        logged_stage = None
        while job["finished_at"] is None:
            if show:
                show(job["progress"], job["stage"])
            elif job["stage"] != logged_stage:
                log.info("%3.0f%% %s", 100 * job["progress"], logged_stage := job["stage"])
            asked_at = time.monotonic()
            hold = max(min(longest_hold, deadline - asked_at), 0)
            look = Call("GET", route("jobs", job["id"]), headers={"Prefer": f"wait={hold:.2f}"})
            job.update(connection.json(look, Retries(patient=True)))
            if job["finished_at"] or time.monotonic() >= deadline:
                return
            # A service that is closing answers at once.
            time.sleep(max(asked_at + min(hold, WATCHED_HOLD_SECONDS) - time.monotonic(), 0))
