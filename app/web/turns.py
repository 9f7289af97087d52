"""A pool of threads on which workspaces take turns."""

from asyncio import Event
from collections import Counter, deque
from collections.abc import Callable
from typing import TypeVar

from anyio import CapacityLimiter, to_thread

T = TypeVar("T")


class Turns:
    """Runs `size` pieces of work at once, and one more for a workspace that has none running.

    So one workspace can use the whole pool, and still keeps no other waiting. A place that comes
    free goes to the workspace with the fewest running, and among those to the longest unserved.
    """

    def __init__(self, size: int) -> None:
        self._size = size
        self._threads = CapacityLimiter(size + 1)
        self._running: Counter[str] = Counter()
        self._waiting: dict[str, deque[Event]] = {}

    async def run(self, workspace_id: str, work: Callable[[], T]) -> T:
        self._waiting.setdefault(workspace_id, deque()).append(turn := Event())
        self._give_turns()
        try:
            await turn.wait()
            return await to_thread.run_sync(work, limiter=self._threads)
        finally:
            if turn.is_set():
                self._running[workspace_id] -= 1
            else:
                self._waiting[workspace_id].remove(turn)
            # To the back of the queue, even if it was alone there when its turn began.
            if rest := self._waiting.pop(workspace_id, None):
                self._waiting[workspace_id] = rest
            self._give_turns()

    def _give_turns(self) -> None:
        while self._waiting:
            workspace_id = min(self._waiting, key=self._running.__getitem__)
            if self._running.total() >= self._size + (not self._running[workspace_id]):
                return
            self._running[workspace_id] += 1
            queue = self._waiting.pop(workspace_id)
            queue.popleft().set()
            if queue:
                self._waiting[workspace_id] = queue
