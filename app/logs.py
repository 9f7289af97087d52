"""One log format for the API, the workers and their job processes."""

import logging


def configure_logging() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    for chatty in ("alembic", "celery", "httpx", "kombu"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
