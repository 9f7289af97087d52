"""Make, check and revoke keys."""

import hashlib
import secrets
from dataclasses import dataclass

from sqlalchemy import bindparam, select
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session

from app.auth.records import Key
from app.db.engine import Database, now
from app.db.records import Workspace, new_id
from lowfold.errors import LowfoldError, NotFound

DEFAULT_WORKSPACE = "default"


class Unauthorized(LowfoldError):
    """The request has no valid key."""

    status = 401


def invalid_key() -> Unauthorized:
    return Unauthorized(
        "invalid_key", "The key is unknown or revoked. `lowfold keys create` makes another."
    )


@dataclass(frozen=True)
class Caller:
    """Who sent a request."""

    key_id: str
    workspace_id: str
    read_only: bool


CALLER = select(Key.id, Key.workspace_id, Key.read_only).where(
    Key.digest == bindparam("digest"), Key.revoked_at.is_(None)
)
"""The fields of the `Caller` whose key has this digest, unless it was revoked."""
_UNREVOKED = select(Key.id).where(Key.id == bindparam("key_id"), Key.revoked_at.is_(None))


def new_secret() -> str:
    return f"lf_{secrets.token_urlsafe(32)}"


def create_key(
    db: Database, workspace: str, secret: str, *, name: str | None = None, read_only: bool = False
) -> Key:
    """Store a key, and its workspace if that is new."""
    with db.write() as session:
        known = session.scalar(select(Workspace.id).filter_by(name=workspace))
        workspace_id = known or _add_workspace(session, workspace)
        return _add_key(session, workspace_id, secret, name, read_only)


def create_first_key(db: Database, secret: str) -> bool:
    """Store this key if there never was one, and say whether it was stored."""
    try:
        with db.write() as session:
            # Revoked keys count, or a restart would bring a leaked first key back.
            if session.scalar(select(Key.id).limit(1)):
                return False
            # Never looked up: its unique name stops all but one of the nodes that saw no key.
            workspace_id = _add_workspace(session, DEFAULT_WORKSPACE)
            _add_key(session, workspace_id, secret, "first key", read_only=False)
    except IntegrityError:
        return False
    return True


def list_keys(db: Database) -> list[tuple[Key, str]]:
    """Return every key, oldest first, with the name of its workspace."""
    with db.read() as session:
        rows = session.execute(select(Key, Workspace.name).join(Workspace).order_by(Key.id))
        return [(key, workspace) for key, workspace in rows]


def revoke_key(db: Database, key_id: str) -> None:
    with db.write() as session:
        key = session.get(Key, key_id)
        if key is None:
            raise NotFound("not_found", "No key has that id. `lowfold keys list` shows the ids.")
        key.revoked_at = key.revoked_at or now(session)


def identify(db: Database, secret: str) -> Caller | None:
    row = db.look_up(CALLER, digest=digest(secret))
    return Caller(*row) if row else None


def is_revoked(db: Database, key_id: str) -> bool:
    return db.look_up(_UNREVOKED, key_id=key_id) is None


def require_unrevoked(session: Session, key_id: str | None) -> None:
    """Let a transaction commit only while this key is valid. A revocation waits for it."""
    if key_id and not session.scalar(_UNREVOKED.with_for_update(read=True), {"key_id": key_id}):
        raise invalid_key()


def _add_workspace(session: Session, name: str) -> str:
    session.add(workspace := Workspace(id=new_id("ws"), name=name))
    session.flush()
    return workspace.id


def _add_key(
    session: Session, workspace_id: str, secret: str, name: str | None, read_only: bool
) -> Key:
    key = Key(
        id=new_id("key"),
        workspace_id=workspace_id,
        name=name,
        digest=digest(secret),
        read_only=read_only,
    )
    session.add(key)
    return key


def digest(secret: str) -> str:
    # A slow password hash would add nothing to 256 random bits, and would tax every request.
    return hashlib.sha256(secret.encode()).hexdigest()
