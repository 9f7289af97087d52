"""Alembic's entry point, for `lowfold migrate` and for `alembic revision --autogenerate`."""

from alembic import context
from sqlalchemy import Connection

import app.auth.records
import app.db.idempotency
import app.jobs.products  # noqa: F401 (between them, these three import every table)
from app.db.engine import Database
from app.db.records import Record
from app.settings import Settings


def run(connection: Connection) -> None:
    context.configure(connection, target_metadata=Record.metadata, render_as_batch=True)
    context.run_migrations()


if given := context.config.attributes.get("connection"):
    run(given)
else:
    with Database(Settings()).engine.begin() as opened:
        run(opened)
