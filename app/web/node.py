"""What one API process holds for all of its requests."""

import math
from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from app.db.engine import Database
from app.db.records import DeletionCheck
from app.settings import Settings
from app.tables.limits import Limits
from app.web.calls import Upload, this_call
from app.web.large_work import SMALL_CELLS, hand_over_if, reading_limits
from app.web.rates import RateLimiter
from app.web.turns import Turns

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
        self._files = Turns(settings.reader_processes)
        self._models = Turns(settings.predict_threads)

    async def on_file_pool(self, work: Callable[[], T], n_cells: float = math.inf) -> T:
        """Read or make a file. Unless it is known to have few cells, the request is handed over."""
        hand_over_if(n_cells > SMALL_CELLS)
        return await self._files.run(this_call.get().workspace_id, work)

    async def read_upload(
        self, upload: Upload, read: Callable[[Limits], T], limits: Limits | None = None
    ) -> T:
        """Read a file under the limits that `read` is given. A large one is handed over."""
        with reading_limits(upload.path, limits or self.limits) as allowed:
            return await self.on_file_pool(lambda: read(allowed), n_cells=0)

    async def on_predict_pool(self, work: Callable[[], T]) -> T:
        return await self._models.run(this_call.get().workspace_id, work)


async def _node(request: Request) -> Node:
    node: Node = request.app.state.node
    return node


ThisNode = Annotated[Node, Depends(_node)]
