"""Which requests are too large to share the API's interpreter with other callers' small ones.

A route that meets large work hands its request over, and the background process answers it from
the start. So it must do that after reading its body, and before changing anything.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import JSON, Select, Text, cast, func, select
from sqlalchemy.orm import Session

from app.db.engine import Database
from app.db.records import Resource
from app.tables.limits import Limits
from app.web.calls import this_call
from lowfold.errors import TooLarge

# Each of these holds the interpreter for a few tens of milliseconds at most. Lower ones would have
# more calls wait their turn behind large work.
SMALL_BYTES = 2**20
SMALL_CELLS = 50_000
SMALL_COLUMNS = 2_000
SMALL_RECORD_BYTES = 2**19
"""The JSON in the records behind one answer, which is mostly lists of columns."""

_SMALL_FILE = Limits(
    max_cells=2_000_000, max_columns=SMALL_COLUMNS, max_decompressed_bytes=2**24, max_seconds=10
)


class LargeWork(Exception):
    """Leaves a route, for the handler that passes its request on."""

    def __init__(self) -> None:
        self.files = ExitStack()
        """What is to be removed once the request has been answered."""


def hand_over_if(is_large: bool) -> None:
    """Leave a large request to the background process. There, this does nothing."""
    if is_large and this_call.get().may_hand_over:
        raise LargeWork


def hand_over_if_bulky(session: Session, records: Select[*tuple[Any, ...]]) -> None:
    """Hand over if these records hold much JSON, which is measured without loading it."""
    if this_call.get().may_hand_over:
        documents = [part for part in records.subquery().columns if isinstance(part.type, JSON)]
        sizes = [func.sum(func.length(cast(document, Text))) for document in documents]
        n_bytes = sum(filter(None, session.execute(select(*sizes)).one())) if sizes else 0
        hand_over_if(n_bytes > SMALL_RECORD_BYTES)


def hand_over_if_wide(db: Database, kind: type[Resource], workspace_id: str, id: str) -> None:
    """The same for one record."""
    with db.read() as session:
        hand_over_if_bulky(session, select(kind).filter_by(workspace_id=workspace_id, id=id))


@contextmanager
def reading_limits(file: Path, limits: Limits) -> Iterator[Limits]:
    """Yield the limits to read a file under, and hand over if it is not small.

    A short file can unpack to a large table, which only reading it under low limits can show.
    """
    if not this_call.get().may_hand_over:
        yield limits
        return
    hand_over_if(file.stat().st_size > SMALL_BYTES)
    lowered = ("max_cells", "max_columns", "max_decompressed_bytes", "max_seconds")
    small = {name: min(getattr(limits, name), getattr(_SMALL_FILE, name)) for name in lowered}
    try:
        yield replace(limits, **small)
    except TooLarge as error:
        hand_over_if(error.code != "too_many_rows")
        raise
