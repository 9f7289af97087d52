"""Lists, newest first."""

from collections.abc import Callable, Mapping
from itertools import islice
from typing import Annotated, Any, Generic, TypeVar

from fastapi import Query
from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Row, Select, select
from sqlalchemy.orm import InstrumentedAttribute, Session

from app.db.records import Resource
from app.web.large_work import hand_over_if_bulky
from lowfold.errors import NotFound

Item = TypeVar("Item")
Shown = TypeVar("Shown", bound=BaseModel)
Stored = TypeVar("Stored", bound=Resource)

PageSize = Annotated[int, Query(ge=1, le=200, description="The most items to return.")]
After = Annotated[str | None, Query(description="The `next` of the page before.")]

BRIEF_ENTRIES = 10
MOST_FIELDS = 50
"""No schema has more, so a larger object is keyed by column."""
Brief = Annotated[
    bool,
    Query(
        description=f"Within each item, give only the first {BRIEF_ENTRIES} entries of a list, "
        f"such as its columns, and of an object that is keyed by over {MOST_FIELDS} columns."
    ),
]


class RecordSchema(BaseModel):
    """An answer whose fields are read from a record."""

    model_config = ConfigDict(from_attributes=True, use_attribute_docstrings=True)


class Page(BaseModel, Generic[Item]):
    """One page of a list."""

    # Not docstrings: pydantic would look for them at each `Page[...]`, and can fail there.
    items: list[Item] = Field(description="This page's items.")
    next: str | None = Field(description="Send it as `after` for the next page. Null on the last.")


def page_of(
    session: Session,
    kind: type[Stored],
    workspace_id: str,
    limit: int,
    after: str | None,
    to_item: Callable[[Stored], Shown],
    filters: Mapping[str, Any],
    brief: bool = False,
) -> Page[Shown]:
    """Return a page of the workspace's rows that equal each filter that is not None."""
    query = select(kind).filter_by(
        workspace_id=workspace_id, **{k: v for k, v in filters.items() if v is not None}
    )

    def shown(row: Row[*tuple[Any, ...]]) -> Shown:
        item = to_item(row[0])
        return item.model_copy(update=_cut_short(dict(item))) if brief else item

    return page_by_id(session, query, kind.id, workspace_id, limit, after, shown)


def _cut_short(value: Any) -> Any:
    if isinstance(value, list):
        return [_cut_short(entry) for entry in value[:BRIEF_ENTRIES]]
    if isinstance(value, dict):
        entries = islice(value.items(), BRIEF_ENTRIES if len(value) > MOST_FIELDS else None)
        return {key: _cut_short(entry) for key, entry in entries}
    return value


def page_by_id(
    session: Session,
    query: Select[*tuple[Any, ...]],
    ids: InstrumentedAttribute[str],
    workspace_id: str,
    limit: int,
    after: str | None,
    to_item: Callable[[Row[*tuple[Any, ...]]], Item],
) -> Page[Item]:
    """Return a page of any query's rows, with a cursor that only this workspace can use."""
    if after is not None:
        # The cursor holds a place and not a row, so it survives the deletion of that row.
        owner, _, last_id = after.partition(".")
        if owner != workspace_id:
            raise NotFound("not_found", "`after` is not a `next` from this workspace's list.")
        query = query.where(ids < last_id)
    query = query.add_columns(ids.label("place")).order_by(ids.desc()).limit(limit + 1)
    hand_over_if_bulky(session, query)
    rows = session.execute(query).all()
    cursor = f"{workspace_id}.{rows[limit - 1].place}" if len(rows) > limit else None
    return Page(items=[to_item(row) for row in rows[:limit]], next=cursor)
