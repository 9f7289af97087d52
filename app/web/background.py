"""The background process: a second copy of the API, which answers the large requests.

Threads would not do. Whichever is running Python holds the interpreter, and a one-row prediction
asks for it again after each of its hundreds of tensor operations.
"""

import asyncio
import ctypes
import logging
import multiprocessing
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

import pyarrow as pa
import uvloop
from anyio import to_thread
from fastapi import FastAPI

from app.logs import configure_logging
from app.settings import NICENESS, Settings
from app.web.relay import answer_relayed

IDLE_SECONDS = 5
"""How long freed memory is kept for the next request. Taking it again costs a fifth of its time."""
LONG_ANSWER_BYTES = 2**26
"""Beside writing an answer this long that cost is slight, so its memory is returned at once."""

_REQUEST, _CLOSING = b"r", b"c"
_M_ARENA_MAX = -8

log = logging.getLogger(__name__)


class Background:
    """The API's side of it. Make it before the API has any threads or connections of its own."""

    def __init__(self, create_app: Callable[[Settings], FastAPI], settings: Settings) -> None:
        self._arguments = create_app, settings
        self._lock = threading.Lock()
        # A fork is ready at once, and shares the memory that torch's import has taken.
        self._start("fork" if sys.platform == "linux" else "spawn")

    def connect(self) -> socket.socket:
        """Return a socket for one request, having started the process again if it had ended."""
        ours, theirs = socket.socketpair()
        with self._lock, theirs:
            try:
                socket.send_fds(self._control, [_REQUEST], [theirs.fileno()])
            except ConnectionError:
                self.stop()
                status = self._process.exitcode
                log.warning("The background process ended with status %s. Starting another", status)
                self._start("spawn")
                socket.send_fds(self._control, [_REQUEST], [theirs.fileno()])
        return ours

    def close_soon(self) -> None:
        with suppress(OSError):
            self._control.send(_CLOSING, socket.MSG_DONTWAIT)

    def stop(self) -> None:
        self._control.close()
        self._process.kill()
        self._process.join()

    def _start(self, method: str) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            processes = multiprocessing.get_context(method)
            arguments = (theirs, *self._arguments)
            self._process = processes.Process(target=_main, args=arguments)  # type: ignore[attr-defined]
            self._process.start()


def _main(
    control: socket.socket, create_app: Callable[[Settings], FastAPI], settings: Settings
) -> None:
    # It ends when the API's end of `control` closes, as a worker does with its pipe. A copy of
    # either, left open here, would prevent that.
    os.closerange(3, control.fileno())
    os.closerange(control.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    for number in (signal.SIGINT, signal.SIGTERM):  # The API lets requests finish first.
        signal.signal(number, signal.SIG_IGN)
    os.nice(NICENESS)
    configure_logging()
    _use_one_heap()
    uvloop.run(_serve(control, create_app(settings)))


def _use_one_heap() -> None:
    """Arrow and the GNU C library would each keep, for every thread, what it has freed."""
    pa.set_memory_pool(pa.system_memory_pool())
    with suppress(AttributeError):
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _return_memory() -> None:
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


async def _serve(control: socket.socket, app: FastAPI) -> None:
    n_recent = 0

    def take_order() -> None:
        order, descriptors, *_ = socket.recv_fds(control, 1, 1)
        if not order:
            os._exit(0)
        app.state.node.closing |= order == _CLOSING
        for descriptor in descriptors:
            requests.create_task(answer(socket.socket(fileno=descriptor)))

    async def answer(connection: socket.socket) -> None:
        nonlocal n_recent
        n_recent += 1
        if await answer_relayed(app, connection) > LONG_ANSWER_BYTES:
            await to_thread.run_sync(_return_memory)
        await asyncio.sleep(IDLE_SECONDS)
        n_recent -= 1
        if not n_recent:
            await to_thread.run_sync(_return_memory)

    async with asyncio.TaskGroup() as requests:
        asyncio.get_running_loop().add_reader(control, take_order)
        await asyncio.Event().wait()
