"""How often a key may call."""

import math
import threading
import time

from lowfold.errors import TooMany


class RateLimiter:
    """A bucket for each valid key, which holds a minute's requests and refills evenly."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._buckets: dict[str, tuple[float, float]] = {}
        self._lock = threading.Lock()

    def admit(self, key_id: str) -> None:
        """Count a request, or refuse it. A refused one is not counted."""
        per_second = self._per_minute / 60
        with self._lock:
            moment = time.monotonic()
            left, then = self._buckets.get(key_id, (self._per_minute, moment))
            left = min(left + (moment - then) * per_second, self._per_minute)
            if left >= 1:
                self._buckets[key_id] = (left - 1, moment)
                return
        wait = math.ceil((1 - left) / per_second)
        raise TooMany(
            "rate_limited",
            f"This key may make {self._per_minute:,} requests a minute. Wait {wait} s, send more "
            "rows in each request, or raise LOWFOLD_MAX_REQUESTS_PER_MINUTE.",
            retry_after=wait,
        )
