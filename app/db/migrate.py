"""Bring the schema up to date."""

from alembic import command
from alembic.config import Config
from sqlalchemy import func, select

from app.db.engine import Database

MIGRATION_LOCK = 0x4C4F57464F4C44
"""The advisory lock on which nodes that start together take turns."""


def migrate(db: Database, revision: str = "head") -> None:
    """Apply every outstanding migration, up to this revision, in one transaction."""
    with db.engine.begin() as connection:
        if connection.dialect.name == "postgresql":
            connection.execute(select(func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "migrations:.")
        command.upgrade(config, revision)
    if db.sqlite:
        db.sqlite.rebuild_once()
