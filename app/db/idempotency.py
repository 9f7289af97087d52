"""Let a client repeat a creating request without creating twice."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import ForeignKey, delete, select
from sqlalchemy.orm import Mapped, Session, mapped_column

from app.db.engine import now
from app.db.records import Record, Workspace
from lowfold.errors import InvalidInput

LIFETIME = timedelta(hours=24)


class Receipt(Record):
    __tablename__ = "receipts"

    workspace_id: Mapped[str] = mapped_column(ForeignKey("workspaces.id"), primary_key=True)
    route: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    resource_id: Mapped[str]
    expires_at: Mapped[datetime] = mapped_column(index=True)


@dataclass(frozen=True)
class Creation:
    """A request to create something. Without a key, it is never a repeat."""

    workspace_id: str
    route: str
    key: str | None
    fingerprint: str
    api_key_id: str | None = None
    """The key that sent it."""

    def recall(self, session: Session) -> str | None:
        """Return the id of what this request made before, if it is a repeat.

        A twin that arrives during the transaction waits for it, and then finds its receipt.
        """
        if self.key is None:
            return None
        workspace = select(Workspace.id).where(Workspace.id == self.workspace_id)
        session.execute(workspace.with_for_update(key_share=True))
        receipt = session.get(Receipt, (self.workspace_id, self.route, self.key))
        if receipt is None:
            return None
        if receipt.fingerprint != self.fingerprint:
            raise InvalidInput(
                "idempotency_key_reused",
                "This Idempotency-Key was already sent with a different request. Use a new key.",
            )
        return receipt.resource_id

    def remember(self, session: Session, resource_id: str) -> None:
        if self.key is not None:
            expiry = now(session) + LIFETIME
            session.add(
                Receipt(
                    workspace_id=self.workspace_id,
                    route=self.route,
                    key=self.key,
                    fingerprint=self.fingerprint,
                    resource_id=resource_id,
                    expires_at=expiry,
                )
            )


def remove_expired(session: Session) -> None:
    session.execute(delete(Receipt).where(Receipt.expires_at < now(session)))
