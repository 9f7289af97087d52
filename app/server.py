"""`lowfold serve`: the API, and the local workers that live and die with it."""

import logging
import os
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import uvicorn

from app.auth import service as auth
from app.db.engine import Database
from app.db.migrate import migrate
from app.imports import uncollected
from app.settings import NICENESS, Settings

WORKER_COMMAND = [sys.executable, "-P", "-m", "workers"]
"""With -P, an `app` or `workers` folder in the working directory cannot stand in for ours."""

RESTART_SECONDS = 1.0
GRACE_SECONDS = 10
"""How long requests in flight, and then workers, are given to finish at shutdown."""

log = logging.getLogger(__name__)


def serve(settings: Settings, host: str, port: int, n_workers: int) -> None:
    """Migrate, and serve until interrupted."""
    db = Database(settings)
    migrate(db)
    secret = settings.api_key.get_secret_value() if settings.api_key else auth.new_secret()
    created = auth.create_first_key(db, secret)
    link = dashboard_url(host, port)
    if created and not settings.api_key:
        print(f"Your first key, shown only now:\n\n  export LOWFOLD_API_KEY={secret}\n", flush=True)
        link += f"#key={secret}"  # A browser never sends a fragment to a server.
    elif settings.api_key and auth.identify(db, secret) is None:
        log.warning("LOWFOLD_API_KEY is not a valid key here. `lowfold keys create` makes one.")
    db.engine.dispose()

    # Uvicorn raises the signal again when it has stopped, which would skip the clean-up.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with _local_workers(n_workers), ExitStack() as at_end:
        with uncollected():  # Slow, so the workers warm up meanwhile.
            from app.main import create_app, create_background_app
            from app.web.background import Background
            from app.web.connections import TimedConnection

        background = Background(create_background_app, settings)
        at_end.callback(background.stop)
        app = create_app(settings, background)

        class _AnnouncingServer(uvicorn.Server):
            async def startup(self, sockets: list[socket.socket] | None = None) -> None:
                await super().startup(sockets)
                # The link waits until it works. The key cannot, since a start may fail.
                if "#" in link:
                    print(f"\nOpen the dashboard, signed in:\n\n  {link}\n", flush=True)
                else:
                    log.info("The dashboard is at %s", link)

            async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
                app.state.node.closing = True
                background.close_soon()
                await super().shutdown(sockets)

        config = uvicorn.Config(
            app,
            host,
            port,
            http=TimedConnection.allowing(settings.stall_seconds),
            log_config=None,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        with suppress(KeyboardInterrupt):
            _AnnouncingServer(config).run()


def dashboard_url(host: str, port: int) -> str:
    """Return the address that a browser on this machine can open."""
    host = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


@contextmanager
def _local_workers(count: int) -> Iterator[None]:
    environment = dict(os.environ)
    if count > 1:  # Workers that each took every core would spend their time waiting for one.
        environment.setdefault("OMP_NUM_THREADS", str(max(1, (os.cpu_count() or 1) // count)))
    stop = threading.Event()
    threads = [
        threading.Thread(target=_keep_worker, args=(environment, stop)) for _ in range(count)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join()


def _keep_worker(environment: dict[str, str], stop: threading.Event) -> None:
    while not stop.is_set():
        # An attached worker stops when this pipe closes, as it does even after `kill -9`.
        worker = subprocess.Popen(
            [*WORKER_COMMAND, "auto", "--attached"],
            stdin=subprocess.PIPE,
            env=environment,
            start_new_session=True,
        )
        with suppress(ProcessLookupError):
            os.setpriority(os.PRIO_PROCESS, worker.pid, os.nice(0) + NICENESS)
        while not stop.wait(RESTART_SECONDS) and worker.poll() is None:
            pass
        if not stop.is_set():
            log.warning(
                "Worker %d ended with status %d. Starting another", worker.pid, worker.wait()
            )
        try:
            worker.communicate(timeout=GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            worker.kill()
            worker.wait()
