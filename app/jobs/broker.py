"""Wake-up messages. They carry nothing, so losing or repeating one does no harm."""

import logging
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from celery import Celery
from filelock import FileLock
from kombu.transport.sqlalchemy import Channel, Transport

from app.jobs.records import ANY_QUEUE, CUDA_QUEUE
from app.settings import Settings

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
        worker_enable_remote_control=False,
        worker_prefetch_multiplier=1,
        # This touches only late acknowledgements. Left off, each outage logs a long warning.
        worker_cancel_long_running_tasks_on_connection_loss=True,
    )
    # The read and write URLs outrank a stray CELERY_BROKER_URL in the environment.
    if settings.broker_url:
        url = settings.broker_url.get_secret_value()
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
        self._sender.submit(self._send, queue, unless_pending=False)

    def remind(self, queue: str) -> None:
        """Wake one worker unless a message is waiting, so that none pile up unread."""
        self._send(queue, unless_pending=True)

    def is_reachable(self) -> bool:
        try:
            with _connected(self._app) as connection:
                connection.default_channel.queue_declare(ANY_QUEUE)
        except Exception:  # Each transport has errors of its own.
            return False
        return True

    def close(self) -> None:
        self._sender.shutdown(cancel_futures=True)

    def _send(self, queue: str, *, unless_pending: bool) -> None:
        try:
            with _connected(self._app) as connection:
                if unless_pending and connection.default_channel.queue_declare(queue).message_count:
                    return
                self._app.send_task(WAKE_TASK, queue=queue, connection=connection)
        except Exception as error:
            log.warning("The broker cannot be reached, so queued jobs wait: %s", error)
