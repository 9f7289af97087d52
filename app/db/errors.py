"""What goes wrong between the service and its database."""

from sqlalchemy.exc import (
    DontWrapMixin,
    InterfaceError,
    InternalError,
    OperationalError,
    TimeoutError,
)

from lowfold.errors import InvalidInput

OUTAGES = (OperationalError, InterfaceError, InternalError, TimeoutError)
"""What SQLAlchemy raises when the same call may work later. An `InternalError` is how Postgres
ends a transaction that was left idle, as by a frozen process."""


class UnstorableText(InvalidInput, DontWrapMixin):
    """Text that Postgres cannot hold, and that is therefore refused on SQLite too."""
