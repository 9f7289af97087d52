"""The process in which jobs run: `python -m workers.job_process DEVICE`."""

import ctypes
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from pathlib import Path
from queue import SimpleQueue

from app.imports import uncollected
from app.jobs.lifecycle import Claim
from app.logs import configure_logging
from lowfold.errors import LowfoldError
from workers.protocol import Failed, Message, Ready

SPIN_COUNT = "2000"
"""How long OpenMP's threads spin before they sleep. Its default of 300,000 suits an idle machine,
and makes a fit several times slower when another process, such as the API, wants a core."""

PR_SET_PDEATHSIG = 1


class JobFields(logging.Filter):
    """Adds the running job's id and attempt to whatever this process logs."""

    claim: Claim | None = None

    def filter(self, record: logging.LogRecord) -> bool:
        if self.claim:
            vars(record).update(self.claim.log_fields)
        return True


def main(wanted_device: str) -> None:
    # A service manager signals every process at once. Only the supervisor should act on
    # that, so that the job is handed back and not counted as a crash.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    with suppress(OSError):  # When memory runs out, Linux should kill this and not the API.
        Path("/proc/self/oom_score_adj").write_text("1000")
    if sys.platform == "linux":
        # `_listen` cannot run while this process is stopped, or while C code holds the GIL.
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
    configure_logging()
    fields = JobFields()
    for handler in logging.getLogger().handlers:
        handler.addFilter(fields)

    # Whatever a library prints goes to the log, and cannot garble a message.
    channel = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())

    def send(message: Message) -> None:
        channel.write(message.model_dump_json().encode() + b"\n")
        channel.flush()

    claims: SimpleQueue[Claim] = SimpleQueue()
    threading.Thread(target=_listen, args=(claims,), daemon=True).start()

    os.environ.setdefault("GOMP_SPINCOUNT", SPIN_COUNT)
    # Imported late: torch takes seconds, during which the supervisor may die.
    with uncollected():
        from workers.runner import Runner

    try:
        runner = Runner(wanted_device, send)
    except LowfoldError as error:
        send(Failed(code=error.code, detail=error.detail))
        return
    send(Ready(device=runner.device))
    while True:
        fields.claim = claims.get()
        send(runner.run(fields.claim.job_id))


def _listen(claims: SimpleQueue[Claim]) -> None:
    # Standard input closes however the supervisor ends, even by `kill -9`.
    with os.fdopen(os.dup(sys.stdin.fileno())) as orders:
        for line in orders:
            claims.put(Claim(**json.loads(line)))
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
