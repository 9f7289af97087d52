"""The tables of workspaces and keys."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.records import Record, Resource


class Workspace(Record):
    __tablename__ = "workspaces"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    served_at: Mapped[datetime | None]
    """When a worker last took one of its jobs."""


class Key(Resource):
    __tablename__ = "keys"
    noun = "key"

    name: Mapped[str | None]
    digest: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    revoked_at: Mapped[datetime | None]
