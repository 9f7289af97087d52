"""When to try a call again, and when to give up."""

import logging
import random
import time

from lowfold.errors import LowfoldError

MOST_RETRIES = 4
"""Enough to pass a dropped connection, and few enough to report a stopped service in seconds."""
PATIENCE_SECONDS = 60
"""No retry starts later than this after the first failure. A restart takes far less."""
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 2

log = logging.getLogger(__name__)


class Retries:
    """The failures of one call. A `patient` one is bounded by time alone."""

    def __init__(self, *, patient: bool = False) -> None:
        self._patient = patient
        self._deadline = 0.0
        self.count = 0

    def pause_or_raise(self, error: LowfoldError, least_seconds: float = 0) -> None:
        if not self.count:
            self._deadline = time.monotonic() + PATIENCE_SECONDS
        backoff = min(FIRST_PAUSE_SECONDS * 2**self.count, LONGEST_PAUSE_SECONDS)
        # The jitter spreads clients that failed together. It leaves the caller's seed alone.
        pause = max(backoff * random.SystemRandom().uniform(0.5, 1), least_seconds)
        used_up = self.count >= MOST_RETRIES and not self._patient
        if used_up or time.monotonic() + pause > self._deadline:
            raise error from None
        log.debug("Trying again in %.1f s after %s", pause, error.code)
        time.sleep(pause)
        self.count += 1
