"""End whatever a key has open once it is revoked, by any process on any node."""

import asyncio
import time

from anyio import CancelScope, to_thread
from fastapi import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.auth.service import invalid_key, is_revoked
from app.db.engine import Database
from app.db.errors import OUTAGES
from app.web.calls import Call, this_call
from app.web.connections import cut
from lowfold.errors import LowfoldError

POLL_SECONDS = 1.0
"""How long a request that is sending nothing outlives its key."""
TRUSTED_SECONDS = 0.1
"""No stored data is sent on a check older than this. It spares a quick call a second query, and is
no longer than the pause between two looks at a job, so that each look's news is checked."""


class EndRevoked:
    """ASGI middleware. A revoked key's request gets a 401, or if its answer has begun, no more."""

    def __init__(self, app: ASGIApp, db: Database) -> None:
        self._app, self._db = app, db

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = _OpenRequest(self._db, this_call.get(), scope, receive, send)
        try:
            with request.running:
                await self._app(scope, receive, request.send)
        finally:
            request.stop_watching()


class _OpenRequest:
    def __init__(
        self, db: Database, call: Call, scope: Scope, receive: Receive, send: Send
    ) -> None:
        self._db, self._call, self._scope = db, call, scope
        self._receive, self._send = receive, send
        self.running = CancelScope()
        # On a busy node every prediction takes over TRUSTED_SECONDS, and could least spare a query.
        predicts = scope["method"] == "POST" and scope["path"].endswith("/predict")
        self._trusted_until = time.monotonic() + (POLL_SECONDS if predicts else TRUSTED_SECONDS)
        self._start: Message | None = None
        self._ended = False
        # A timer first, since it costs less than a task and most requests end before it.
        self._watcher: asyncio.TimerHandle | asyncio.Task[None]
        self._watcher = asyncio.get_running_loop().call_later(POLL_SECONDS, self._start_watching)

    def _start_watching(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    def stop_watching(self) -> None:
        self._watcher.cancel()

    async def _watch(self) -> None:
        while not self._ended:
            await self._end_if_revoked()
            await asyncio.sleep(POLL_SECONDS)

    async def send(self, message: Message) -> None:
        if (moment := time.monotonic()) >= self._trusted_until:
            self._trusted_until = moment + TRUSTED_SECONDS
            await self._end_if_revoked()
        if self._ended:
            return
        if message["type"] == "http.response.start":
            self._start = message
        await self._send(message)
        if message is not self._start and not message.get("more_body"):
            self._ended = True

    async def _end_if_revoked(self) -> None:
        if self._ended or not await self._is_revoked() or self._ended:
            return
        self._ended = True
        if self._start is None:
            handle = self._scope["app"].exception_handlers[LowfoldError]
            refusal = await handle(Request(self._scope), invalid_key())
            await refusal(self._scope, self._receive, self._send)
        elif b"text/event-stream" in dict(self._start["headers"]).get(b"content-type", b""):
            # Its client knows that it is unfinished, connects again, and is told why.
            await self._send({"type": "http.response.body"})
        else:
            cut(self._scope)
        self.running.cancel()

    async def _is_revoked(self) -> bool:
        if (key_id := self._call.key_id) is None:
            return False
        try:
            return await to_thread.run_sync(is_revoked, self._db, key_id)
        except OUTAGES:  # The sender of a job that was accepted must still learn its id.
            return False
