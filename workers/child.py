"""A supervisor's handle on its job process."""

import json
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from dataclasses import asdict
from queue import Empty, SimpleQueue

import psutil
from pydantic import ValidationError

from app.jobs.lifecycle import Claim
from workers import memory
from workers.protocol import MESSAGE, OUT_OF_MEMORY, Crashed, Message, Staged

COMMAND = [sys.executable, "-P", "-m", "workers.job_process"]
"""A new interpreter, because a fork hangs once torch has used threads. With -P, an `app` folder
in the working directory cannot stand in for ours."""


class Child:
    """A job process, which starts to warm up as soon as it is made.

    On Linux it dies with the thread that made it, so make it on one that lasts.
    """

    def __init__(self, device: str) -> None:
        self.staged: list[str] = []
        """The blobs that it has staged for its latest job."""
        self._oom_kills = memory.count_oom_kills()
        self._process = subprocess.Popen(
            [*COMMAND, device], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._listener = threading.Thread(target=self._listen, name="job-process", daemon=True)
        self._listener.start()

    @property
    def is_alive(self) -> bool:
        return self._listener.is_alive()

    @property
    def resident_bytes(self) -> int:
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(self._process.pid).memory_info().rss
        return 0

    def start(self, claim: Claim) -> None:
        assert self._process.stdin
        self.staged, self._oom_kills = [], memory.count_oom_kills()
        with suppress(BrokenPipeError):  # The listener reports the death.
            self._process.stdin.write(f"{json.dumps(asdict(claim))}\n".encode())
            self._process.stdin.flush()

    def receive(self, timeout: float) -> Message | None:
        """Return the next message. The last one says how the process ended."""
        try:
            return self._messages.get(timeout=timeout)
        except Empty:
            return None

    def kill(self) -> None:
        """End the process. Afterwards, `staged` holds every blob that it announced."""
        assert self._process.stdin
        self._process.kill()
        self._listener.join()
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            try:
                for message in map(MESSAGE.validate_json, lines):
                    if isinstance(message, Staged):
                        self.staged.append(message.blob_id)
                    else:
                        self._messages.put(message)
            except ValidationError:  # It died in the middle of a line.
                self._process.kill()
        code = self._process.wait()
        if code == -signal.SIGKILL and memory.count_oom_kills() > self._oom_kills:
            self._messages.put(OUT_OF_MEMORY)
        else:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            self._messages.put(Crashed(cause=f"its process {how}"))
