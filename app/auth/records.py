"""The table of keys."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from app.db.records import Resource


class Key(Resource):
    __tablename__ = "keys"
    noun = "key"

    name: Mapped[str | None]
    digest: Mapped[str] = mapped_column(unique=True)
    read_only: Mapped[bool]
    revoked_at: Mapped[datetime | None]
