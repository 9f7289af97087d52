"""Refusals that come from what is, or is not, stored."""

from sqlalchemy.exc import (
    DontWrapMixin,
    InterfaceError,
    InternalError,
    OperationalError,
    TimeoutError,
)

from lowfold.errors import InvalidInput, LowfoldError

OUTAGES = (OperationalError, InterfaceError, InternalError, TimeoutError)
"""What SQLAlchemy raises when the same call may work later. An `InternalError` is how Postgres
ends a transaction that was left idle, as by a frozen process."""


class NotFound(LowfoldError):
    """It does not exist, or belongs to another workspace."""

    status = 404


class Conflict(LowfoldError):
    """It cannot be done in the present state."""

    status = 409


class UnstorableText(InvalidInput, DontWrapMixin):
    """Text that Postgres cannot hold, and that is therefore refused on SQLite too."""
