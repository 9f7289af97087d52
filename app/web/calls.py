"""What is known of the request being answered, wherever the work for it runs."""

import hashlib
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from starlette.types import ASGIApp, Receive, Scope, Send

from app.tables.table import Table


@dataclass(frozen=True)
class Upload:
    """A file that was sent, on disk until the request ends."""

    path: Path
    """The API removes its whole folder, even if the background process dies while using it."""
    filename: str | None

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass
class Call:
    """One request. It is filled in as the request goes on, by its task and its threads alike."""

    may_hand_over: bool = False
    """Whether there is a background process to give it to, should it turn out to be large."""
    key_id: str | None = None
    workspace_id: str = ""
    body: bytes = b""
    """The body, if it was read into memory."""
    upload: Upload | None = None
    """The body, if it was written to disk."""
    tables: list[Table] = field(default_factory=list)
    """The rows in that file, for each way in which they have been read."""


this_call: ContextVar[Call] = ContextVar("this_call")


class BeginCalls:
    """ASGI middleware that gives each request its `Call`."""

    def __init__(self, app: ASGIApp, may_hand_over: bool) -> None:
        self._app, self._may_hand_over = app, may_hand_over

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        this_call.set(Call(self._may_hand_over))
        await self._app(scope, receive, send)
