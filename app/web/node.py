"""What one API process holds for all of its requests."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from anyio import CapacityLimiter, to_thread
from fastapi import Depends, Request

from app.db.engine import Database
from app.db.records import DeletionCheck
from app.settings import Settings
from app.tables.limits import Limits
from app.web.rates import RateLimiter

T = TypeVar("T")


class Node:
    """Heavy work gets pools of its own, so that it cannot take the threads of light requests."""

    def __init__(self, settings: Settings, check_deletion: DeletionCheck) -> None:
        self.settings = settings
        self.check_deletion = check_deletion
        self.limits = Limits(
            max_cells=settings.max_cells,
            max_columns=settings.max_columns,
            max_decompressed_bytes=settings.max_decompressed_bytes,
            max_json_depth=settings.max_json_depth,
            max_memory_bytes=settings.reader_memory_bytes,
            max_seconds=settings.reader_time_limit_seconds,
        )
        self.db = Database(settings)
        self.rates = RateLimiter(settings.max_requests_per_minute)
        self.closing = False
        """Set at shutdown, when held requests should answer with what they have."""
        self._files = CapacityLimiter(settings.reader_processes)
        self._models = CapacityLimiter(settings.predict_threads)

    async def on_file_pool(self, work: Callable[[], T]) -> T:
        return await to_thread.run_sync(work, limiter=self._files)

    async def on_predict_pool(self, work: Callable[[], T]) -> T:
        return await to_thread.run_sync(work, limiter=self._models)


async def _node(request: Request) -> Node:
    node: Node = request.app.state.node
    return node


ThisNode = Annotated[Node, Depends(_node)]
