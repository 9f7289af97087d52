"""Wait for a database that is restarting, so that finished work is not thrown away."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from app.db.errors import OUTAGES

RETRY_SECONDS = 0.25

T = TypeVar("T")


def outlast(call: Callable[[], T], seconds: float, stopping: threading.Event | None = None) -> T:
    """Repeat the call while the database is down, for up to `seconds` after it first fails."""
    stopping, deadline = stopping or threading.Event(), None
    while True:
        try:
            return call()
        except OUTAGES:
            deadline = deadline or time.monotonic() + seconds
            if time.monotonic() > deadline or stopping.wait(RETRY_SECONDS):
                raise
