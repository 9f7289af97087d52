"""What every table shares, with column types that act alike on SQLite and Postgres."""

import re
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, ClassVar, Self

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, Double, ForeignKey, Text, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column
from sqlalchemy.types import TypeDecorator

from app.db.errors import UnstorableText
from lowfold.errors import NotFound

JsonObject = dict[str, Any]

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")


class _Text(TypeDecorator[str]):
    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        if value and _UNSTORABLE.search(value):
            raise UnstorableText(
                "invalid_text", f"{value[:80]!a} holds a NUL or invalid Unicode. Remove it."
            )
        return value


class _Utc(TypeDecorator[datetime]):
    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Record(DeclarativeBase):
    """A row of any table."""

    # JSON and not JSONB, which reorders keys and refuses an escaped NUL in a user's label.
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: _Text,
        int: BigInteger,
        float: Double,
        datetime: _Utc,
        JsonObject: JSON(none_as_null=True),
        list[JsonObject]: JSON(none_as_null=True),
    }


def new_id(prefix: str) -> str:
    """Return an id that sorts after those made before it."""
    return f"{prefix}_{time.time_ns() // 1000:014x}{secrets.token_hex(5)}"


class Workspace(Record):
    """The owner of every resource, blob and receipt."""

    __tablename__ = "workspaces"

    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(unique=True)
    served_at: Mapped[datetime | None]
    """When a worker last took one of its jobs."""
    n_jobs: Mapped[int] = mapped_column(server_default="0")
    """How many it has ever had, so that no two get one number in their titles."""


class Resource(Record):
    """A row that belongs to a workspace."""

    __abstract__ = True
    noun: ClassVar[str]

    id: Mapped[str] = mapped_column(primary_key=True)
    workspace_id: Mapped[str] = mapped_column(ForeignKey("workspaces.id"))
    created_at: Mapped[datetime] = mapped_column(default=lambda: datetime.now(UTC))

    @classmethod
    def find(cls, session: Session, workspace_id: str, id: str, *, lock: bool = False) -> Self:
        """Return the workspace's row, locked until the transaction ends if asked."""
        query = select(cls).where(cls.id == id, cls.workspace_id == workspace_id)
        row = session.scalar(query.with_for_update() if lock else query)
        if row is None:
            raise NotFound("not_found", f'There is no {cls.noun} "{id[:80]}" in this workspace.')
        return row


class Titled(Resource):
    """A job or a model, which people must be able to tell from the others."""

    __abstract__ = True

    name: Mapped[str | None]
    default_title: Mapped[str | None]
    """Null only if a node of an earlier release stored the row after the migration."""

    @property
    def title(self) -> str:
        return (self.name or "").strip() or self.default_title or self.id


DeletionCheck = Callable[[Session, Resource], None]
"""Called with a row that is locked for deletion, and raises `Conflict` to keep it. Through it a
data set or a model is kept for a job, or leaves one, without knowing that there are jobs."""
