"""Close a connection whose client has stalled, which also frees whatever its request holds."""

import asyncio
import socket
import struct
from contextlib import suppress
from functools import partial
from http import HTTPStatus

from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from app.web.problems import MEDIA_TYPE, Problem

LOOKS = 4
"""How many times a connection is looked at in the time that it may stall for."""
UNSENT_BYTES = 2**17
"""What the kernel may hold unsent. By default it takes megabytes, and until a third of them has
gone a slow reader looks like a stalled one."""
BURST_BYTES = 2 * 2**20
MOST_PATIENCE = 4
"""A client that limits its rate, as curl can, reads megabytes at once and then rests. So each
`BURST_BYTES` taken of an answer allow it to stall once longer, up to this many times in all."""

_CUT = "lowfold.cut"


def cut(scope: Scope) -> None:
    """Break a request's connection, so that its client cannot take the answer for whole.

    Any server does so when the application returns from an unfinished answer. This does it now.
    """
    if now := scope.get(_CUT):
        now()


class TimedConnection(HttpToolsProtocol):
    """Uvicorn times only the pause between requests. This times every wait for the client.

    Time in which the client is waiting, as for a held answer or the next event, does not count.
    """

    _stall_seconds: float
    _still_looks = 0
    _written = _taken = _unsent = 0
    """The bytes of answers: in all, those that the client has taken, and the rest."""
    _in_request = False

    @classmethod
    def allowing(cls, stall_seconds: float) -> type[asyncio.Protocol]:
        return type(cls.__name__, (cls,), {"_stall_seconds": stall_seconds})

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self.app = partial(self._counting, self.app)
        self._set_option(socket.IPPROTO_TCP, socket.TCP_NOTSENT_LOWAT, UNSENT_BYTES)
        self._look_later()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._in_request = True
        self.scope[_CUT] = self._cut  # type: ignore[literal-required]

    def on_headers_complete(self) -> None:
        # Only a whole head is progress, or a byte now and then would hold a connection for ever.
        self._moved()
        if not self.transport.get_write_buffer_size():
            self._written = self._taken = self._unsent = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._moved()
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_request = False
        super().on_message_complete()

    async def _counting(self, app: ASGIApp, scope: Scope, receive: Receive, send: Send) -> None:
        async def counted(message: Message) -> None:
            await send(message)
            self._written += len(message.get("body", b""))

        await app(scope, receive, counted)

    def _moved(self) -> None:
        if not self._unsent:  # Sending does not make up for not reading.
            self._still_looks = 0

    def _look_later(self) -> None:
        self._timer = self.loop.call_later(self._stall_seconds / LOOKS, self._look)

    def _look(self) -> None:
        self._unsent = self.transport.get_write_buffer_size()
        before, self._taken = self._taken, max(self._written - self._unsent, 0)
        waiting = self._unsent or self._awaits_request()
        self._still_looks = self._still_looks + 1 if waiting and self._taken <= before else 0
        patience = min(1 + self._taken // BURST_BYTES, MOST_PATIENCE) if self._unsent else 1
        if self._still_looks > LOOKS * patience:
            self._give_up()
        self._look_later()

    def _awaits_request(self) -> bool:
        cycle = self.cycle
        if cycle is None or cycle.response_complete:
            return True
        return cycle.more_body and not (self.flow.read_paused or cycle.waiting_for_100_continue)

    def _give_up(self) -> None:
        cycle = self.cycle
        answering = cycle is not None and cycle.response_started and not cycle.response_complete
        if self._unsent or answering:
            self._cut()
            return
        refused_already = cycle is not None and cycle.scope is self.scope and cycle.response_started
        if self._in_request and not refused_already and not self.transport.is_closing():
            self.transport.write(self._timed_out())
        self.transport.close()

    def _timed_out(self) -> bytes:
        status = HTTPStatus.REQUEST_TIMEOUT
        detail = (
            f"The rest of the request did not come within {self._stall_seconds:g} s. Send it "
            "again, or raise LOWFOLD_STALL_SECONDS."
        )
        problem = Problem(title=status.phrase, status=status, code="request_stalled", detail=detail)
        body = problem.model_dump_json()
        return (
            f"HTTP/1.1 {status.value} {status.phrase}\r\ncontent-type: {MEDIA_TYPE}\r\n"
            f"content-length: {len(body)}\r\nconnection: close\r\n\r\n{body}"
        ).encode()

    def _cut(self) -> None:
        # A reset drops what the kernel still holds, where a close would go on sending it.
        self._set_option(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if self.cycle:  # Uvicorn would otherwise log the unfinished answer as a fault.
            self.cycle.disconnected = True
        self.transport.abort()

    def _set_option(self, level: int, option: int, value: int | bytes) -> None:
        with suppress(OSError):  # The client may have gone already.
            if connection := self.transport.get_extra_info("socket"):
                connection.setsockopt(level, option, value)
