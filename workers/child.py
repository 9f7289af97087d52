"""A supervisor's handle on its job process."""

import re
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue

from pydantic import ValidationError

from workers.protocol import MESSAGE, OUT_OF_MEMORY, Crashed, Message


class Child:
    """A job process, which starts to warm up as soon as it is made."""

    def __init__(self, device: str) -> None:
        # A new interpreter, because a fork hangs once torch has used threads; -P, so that an
        # `app` folder in the working directory cannot stand in for ours.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "workers.job_process", device],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self._messages: SimpleQueue[Message] = SimpleQueue()
        self._oom_kills = _count_oom_kills()
        threading.Thread(target=self._listen, name="job-process", daemon=True).start()

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def start(self, job_id: str) -> None:
        assert self._process.stdin
        self._oom_kills = _count_oom_kills()
        with suppress(BrokenPipeError):  # The listener reports the death.
            self._process.stdin.write(f"{job_id}\n".encode())
            self._process.stdin.flush()

    def receive(self, timeout: float) -> Message | None:
        """Return the next message. The last one says how the process ended."""
        try:
            return self._messages.get(timeout=timeout)
        except Empty:
            return None

    def kill(self) -> None:
        assert self._process.stdin
        self._process.kill()
        self._process.wait()
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _listen(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            try:
                for line in lines:
                    self._messages.put(MESSAGE.validate_json(line))
            except ValidationError:  # It died in the middle of a line.
                self._process.kill()
        code = self._process.wait()
        if code == -signal.SIGKILL and _count_oom_kills() > self._oom_kills:
            self._messages.put(OUT_OF_MEMORY)
        else:
            how = f"was killed by signal {-code}" if code < 0 else f"exited with status {code}"
            self._messages.put(Crashed(cause=f"its process {how}"))


def _count_oom_kills() -> int:
    """Count the kernel's kills for want of memory, which otherwise look like any `kill -9`."""
    for counters in ("/sys/fs/cgroup/memory.events", "/proc/vmstat"):
        with suppress(OSError):
            if found := re.search(r"^oom_kill (\d+)", Path(counters).read_text(), re.MULTILINE):
                return int(found[1])
    return 0
