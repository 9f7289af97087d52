"""Carry one request to the background process over a socket, and its answer back."""

import asyncio
import logging
import pickle
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from anyio import CancelScope, sleep_forever, to_thread
from fastapi import Response
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.db.errors import DependencyDown
from app.logs import request_id
from app.web.calls import Call, this_call
from app.web.connections import cut
from app.web.downloads import SEND_BYTES
from app.web.large_work import LargeWork

_REQUEST_FIELDS = (
    *("type", "asgi", "http_version", "scheme", "server", "root_path"),
    *("method", "path", "raw_path", "query_string", "headers"),
)
_LENGTH_BYTES = 4

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Request:
    id: str | None
    scope: Scope
    call: Call


class RelayedResponse(Response):
    """Whatever the background process answers. It is passed on as fast as the client takes it."""

    def __init__(self, connect: Callable[[], socket.socket], work: LargeWork) -> None:
        self._connect, self._work = connect, work

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            channel = await _Channel.on(await to_thread.run_sync(self._connect))
            try:
                fields = {name: scope[name] for name in _REQUEST_FIELDS}
                await channel.send(_Request(request_id.get(), fields, this_call.get()))
                await self._relay(channel, scope, receive, send)
            finally:
                with CancelScope(shield=True):  # It may still be reading the upload.
                    await channel.hang_up()
        finally:
            await self._remove_files()

    async def _relay(self, channel: "_Channel", scope: Scope, receive: Receive, send: Send) -> None:
        async def until_client_leaves() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            relaying.cancel()

        start = None
        with CancelScope() as relaying:
            listener = asyncio.create_task(until_client_leaves())
            try:
                if (start := await channel.receive()) is None:
                    raise DependencyDown(
                        "work_interrupted",
                        "The process that does large work ended, which it does when the server "
                        "runs out of memory. Try again, or send less at once.",
                    )
                await self._remove_files()
                await send(start)
                while piece := await channel.receive():
                    await send(piece)
                    if not piece.get("more_body"):
                        return
                cut(scope)
            finally:
                listener.cancel()
        if start is None:
            raise ClientDisconnect

    async def _remove_files(self) -> None:
        with CancelScope(shield=True):  # On a thread, since a large file takes a while to free.
            await to_thread.run_sync(self._work.files.close)


async def answer_relayed(app: ASGIApp, connection: socket.socket) -> int:
    """In the background process: answer the request on this socket, and return the bytes sent."""
    channel = await _Channel.on(connection)
    try:
        if request := await channel.receive():
            await _answer(app, request, channel)
    except Exception:
        log.exception("The request met a fault")
    finally:
        channel.close()
    return channel.n_sent


async def _answer(app: ASGIApp, request: _Request, channel: "_Channel") -> None:
    request_id.set(request.id)
    this_call.set(replace(request.call, may_hand_over=False))
    unread: list[Message] = [{"type": "http.request", "body": request.call.body}]

    async def receive() -> Message:
        if not unread:
            await sleep_forever()
        return unread.pop()

    async def send(message: Message) -> None:
        # In pieces, so that the API never holds a large answer, or is held up by copying it.
        body = message.get("body", b"")
        last = max(len(body) - 1, 0) // SEND_BYTES * SEND_BYTES
        for start in range(0, last, SEND_BYTES):
            await channel.send(
                {**message, "body": body[start : start + SEND_BYTES], "more_body": True}
            )
        await channel.send({**message, "body": body[last:]} if last else message)

    async def until_sender_leaves() -> None:
        await channel.receive()
        answering.cancel()

    with CancelScope() as answering:
        listener = asyncio.create_task(until_sender_leaves())
        try:
            await app(request.scope, receive, send)
        finally:
            listener.cancel()


class _Channel:
    """Messages on a socket with no address, so that only this node's two processes reach it."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self.n_sent = 0

    @classmethod
    async def on(cls, connection: socket.socket) -> "_Channel":
        return cls(*await asyncio.open_unix_connection(sock=connection))

    async def send(self, message: Message | _Request) -> None:
        """Send it, unless the other side has gone, which `receive` tells."""
        if not self._writer.is_closing():
            data = pickle.dumps(message)
            self.n_sent += len(data)
            self._writer.writelines([len(data).to_bytes(_LENGTH_BYTES), data])
            with suppress(ConnectionError):
                await self._writer.drain()

    async def receive(self) -> Any:
        """Return the next message, or None once the other side has gone."""
        try:
            length = int.from_bytes(await self._reader.readexactly(_LENGTH_BYTES))
            return pickle.loads(await self._reader.readexactly(length))
        except (asyncio.IncompleteReadError, ConnectionError):
            return None

    async def hang_up(self) -> None:
        """Say that no more is wanted, and wait for the other side to have stopped."""
        try:
            if not self._writer.is_closing():
                self._writer.write_eof()
            with suppress(ConnectionError):
                while await self._reader.read(2**20):
                    pass
        finally:
            self.close()

    def close(self) -> None:
        self._writer.close()
