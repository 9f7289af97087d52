"""Wake-up messages. They carry nothing, so losing or repeating one does no harm."""

import logging
import ssl
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery
from filelock import FileLock
from kombu.transport.sqlalchemy import Channel, Transport
from redis.exceptions import AuthenticationError, OutOfMemoryError, ReadOnlyError

from app.db.errors import OUTAGES, DependencyDown, explain
from app.jobs.records import ANY_QUEUE, CUDA_QUEUE
from app.settings import Settings
from lowfold.errors import DiskFull

WAKE_TASK = "lowfold.wake"
POLL_SECONDS = 0.1
"""How often an idle worker looks for a message: a job's delay against an idle worker's load."""

log = logging.getLogger(__name__)


def celery_app(settings: Settings) -> Celery:
    """Return a Celery app on Redis, or on a SQLite file in the data directory."""
    app = Celery("lowfold", set_as_current=False)
    app.conf.update(
        task_queues={queue: {"routing_key": queue} for queue in (ANY_QUEUE, CUDA_QUEUE)},
        task_default_queue=ANY_QUEUE,
        task_ignore_result=True,
        task_publish_retry=False,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,  # Or a Redis that cannot write would end the worker.
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
        # This touches only late acknowledgements. Left off, each outage logs a long warning.
        worker_cancel_long_running_tasks_on_connection_loss=True,
    )
    # The read and write URLs outrank a stray CELERY_BROKER_URL in the environment.
    if settings.broker_url:
        url = _verified(settings.broker_url.get_secret_value())
        app.conf.update(
            broker_read_url=url,
            broker_write_url=url,
            broker_transport_options={
                "global_keyprefix": "lowfold:",
                "socket_timeout": 5,
                "socket_connect_timeout": 2,
                "socket_keepalive": True,
            },
            worker_disable_prefetch=True,
        )
        return app

    url = f"sqla+sqlite:///{settings.local_file('broker.db')}"
    app.conf.update(broker_read_url=url, broker_write_url=url)
    Transport.polling_interval = POLL_SECONDS  # As a transport option it crashes kombu.
    # Processes that create kombu's tables at once collide, and only a purge ever deletes its
    # delivered rows. The sweeper replaces any wake-up that is lost here.
    with FileLock(settings.local_file("broker.lock")), _connected(app) as connection:
        for queue in app.conf.task_queues:
            connection.default_channel.queue_declare(queue)
            connection.default_channel.queue_purge(queue)
    return app


def _verified(url: str) -> str:
    """Make a `rediss://` URL check the certificate and its host name, which kombu would not.

    This goes in the URL because any `ssl_` option there replaces all of `broker_use_ssl`.
    """
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required", **dict(parse_qsl(parts.query))}
    if options["ssl_cert_reqs"] not in ("none", "CERT_NONE"):
        # Kombu takes a word that it does not know, such as `REQUIRED`, to mean no check.
        options = {"ssl_check_hostname": "true", **options, "ssl_cert_reqs": "required"}
    return parts._replace(query=urlencode(options)).geturl()


def _cause(error: BaseException | None) -> str:
    """Say why the broker failed, without the addresses and paths that its own words hold."""
    while error:
        if isinstance(error, ssl.SSLCertVerificationError):
            reason = error.verify_message.partition(",")[0]
            return (
                f"The broker's TLS certificate was not accepted ({reason}). Use a host name that "
                "it holds, and name a private CA with `ssl_ca_certs` in LOWFOLD_BROKER_URL."
            )
        if isinstance(error, ssl.SSLError | FileNotFoundError):
            return "The broker's TLS failed. Check the port and the files in LOWFOLD_BROKER_URL."
        if isinstance(error, AuthenticationError):
            return "The broker refuses the password in LOWFOLD_BROKER_URL."
        if isinstance(error, OutOfMemoryError):
            return "The broker's memory is full. Raise Redis's `maxmemory`."
        if isinstance(error, ReadOnlyError):
            return "The broker is a read-only replica. Point LOWFOLD_BROKER_URL at its primary."
        if "MISCONF" in str(error):
            return "The broker's disk is full or cannot be written, so Redis refuses writes."
        if isinstance(error, OUTAGES) and isinstance(full := explain(error), DiskFull):
            return full.detail
        error = error.__cause__ or error.__context__
    return "The broker cannot be reached."


@contextmanager
def _connected(app: Celery) -> Iterator[Any]:
    with app.connection_for_write() as connection:
        channel = connection.ensure_connection(max_retries=0).default_channel
        try:
            yield connection
        finally:
            # Kombu leaves its session to the garbage collector, and a burst empties the pool.
            if isinstance(channel, Channel):
                channel.session.close()


class Broker:
    """The API's side of the broker."""

    def __init__(self, settings: Settings) -> None:
        self._app = celery_app(settings)
        self._sender = ThreadPoolExecutor(1, thread_name_prefix="wake")

    def wake(self, queue: str) -> None:
        """Wake one worker. This returns at once, even when the broker is down."""

        def send() -> None:
            with suppress(DependencyDown), self._reached() as connection:
                self._app.send_task(WAKE_TASK, queue=queue, connection=connection)

        self._sender.submit(send)

    def remind(self, queue: str) -> None:
        """Wake one worker unless a message is waiting, so that none pile up unread."""
        with self._reached() as connection:
            if not connection.default_channel.queue_declare(queue).message_count:
                self._app.send_task(WAKE_TASK, queue=queue, connection=connection)

    def require_working(self) -> None:
        """Raise `DependencyDown` with the cause, unless the broker would take a message."""
        with self._reached() as connection:
            channel = connection.default_channel
            channel.queue_declare(ANY_QUEUE)
            if not isinstance(channel, Channel):  # A Redis that is full still answers reads.
                channel.client.set("probe", "", ex=1)

    def close(self) -> None:
        self._sender.shutdown(cancel_futures=True)

    @contextmanager
    def _reached(self) -> Iterator[Any]:
        try:
            with _connected(self._app) as connection:
                yield connection
        except Exception as error:  # Each transport has errors of its own.
            detail = f"{_cause(error)} Jobs are accepted, and wait."
            log.warning("%s The error was: %s", detail, error)
            raise DependencyDown("broker_unavailable", detail) from None
