"""Wait for a database that is restarting or full, so that finished work is not thrown away."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from app.db.errors import OUTAGES, explain
from lowfold.errors import DiskFull
from workers.protocol import Crashed

RETRY_SECONDS = 0.25
FULL_RETRY_SECONDS = 2.0
"""Longer, because each try that fails still writes to Postgres's log."""

T = TypeVar("T")


def outlast(call: Callable[[], T], seconds: float, stopping: threading.Event | None = None) -> T:
    """Repeat the call while the database is down, for up to `seconds` after it first fails."""
    stopping, deadline = stopping or threading.Event(), None
    while True:
        try:
            return call()
        except OUTAGES as outage:
            pause = FULL_RETRY_SECONDS if isinstance(explain(outage), DiskFull) else RETRY_SECONDS
            deadline = deadline or time.monotonic() + seconds
            if time.monotonic() > deadline or stopping.wait(pause):
                raise


def crashed_by(outage: Exception) -> Crashed:
    """Return how an attempt ends when this outage has outlasted its patience."""
    error = explain(outage)
    return Crashed(cause=error.cause, code=error.code if isinstance(error, DiskFull) else "crashed")
