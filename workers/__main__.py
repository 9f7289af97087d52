"""A worker node, as `lowfold worker` and `lowfold serve` start it."""

import argparse
import logging
import os
import signal
import socket
import sys
import threading
import warnings
from typing import Any

from celery import signals
from celery.exceptions import SecurityWarning

from app.jobs.broker import POLL_SECONDS, WAKE_TASK, celery_app
from app.logs import configure_logging
from app.settings import Settings
from workers.supervisor import CannotStart, Supervisor

log = logging.getLogger(__name__)


def consume(settings: Settings, supervisor: Supervisor) -> None:
    """Run a Celery worker whose one task drains the queue of jobs."""
    app = celery_app(settings)
    failures: list[CannotStart] = []

    def wake() -> None:
        try:
            supervisor.drain()
        except CannotStart as error:  # Staying listed would promise queued jobs a worker.
            failures.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    def stop(**_: Any) -> None:
        supervisor.stopping.set()

    def announce(sender: Any, **_: Any) -> None:
        # The threads pool does not rouse Celery's event loop when a task ends. Without this
        # timer, the loop sleeps for a second or more before it asks for the next message.
        sender.timer.call_repeatedly(POLL_SECONDS, lambda: None)
        log.info("%s is ready on %s", supervisor.id, supervisor.device)
        app.send_task(WAKE_TASK, queue=supervisor.queues[-1], retry=True)

    app.task(name=WAKE_TASK)(wake)
    signals.setup_logging.connect(lambda **_: None, weak=False)  # Keep our own logging.
    signals.worker_ready.connect(announce, weak=False)
    signals.worker_shutting_down.connect(stop, weak=False)
    warnings.simplefilter("ignore", SecurityWarning)  # It is about pickle, which is off.
    # The threads pool keeps the consumer alive during a job. With `solo` or late
    # acknowledgement, Redis would deliver a long job's message a second time.
    app.Worker(
        hostname=f"lowfold-{os.getpid()}@{socket.gethostname()}",
        pool="threads",
        concurrency=1,
        queues=supervisor.queues,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
    if failures:
        raise failures[0]


def stop_with_parent() -> None:
    while os.read(sys.stdin.fileno(), 1):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("device")
    parser.add_argument("--attached", action="store_true", help="stop when standard input closes")
    arguments = parser.parse_args()

    configure_logging()
    settings = Settings()
    supervisor = Supervisor(settings, arguments.device)
    for number in (signal.SIGINT, signal.SIGTERM):  # Until Celery installs its own.
        signal.signal(number, lambda *_: sys.exit(0))
    if arguments.attached:
        threading.Thread(target=stop_with_parent, daemon=True).start()
    try:
        # Only torch can say whether `auto` is a GPU, and that decides the queues.
        supervisor.warm()
        with supervisor.online():
            consume(settings, supervisor)
    except CannotStart as error:
        sys.exit(error.detail)
    finally:
        supervisor.stopping.set()
        supervisor.discard_child()


if __name__ == "__main__":
    main()
