"""Answer with the rows of a stored table: a page of JSON, or a file."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from app.datasets.service import StoredTable
from app.db.blobs import open_blob
from app.tables.writing import group_rows
from app.web.downloads import (
    JSON,
    PARQUET,
    RAW_CSV,
    AnswerFormat,
    negotiate,
    send_file,
    send_json,
    send_pieces,
)
from app.web.large_work import SMALL_COLUMNS, hand_over_if
from app.web.node import Node
from app.web.paging import Page

PAGE_ROWS = 100
PAGE_CELLS = 1_000_000
"""A page of a wide table is cut short at this size, and `next` goes on from there."""


class Rows(Page[dict[str, Any]]):
    """A page of a table's rows, in the table's order, each keyed by column."""


@dataclass(frozen=True)
class RowsRequest:
    """A request for some rows of a stored table."""

    request: Request
    limit: Annotated[
        int | None,
        Query(ge=1, le=10_000, description="By default 100 rows of JSON, or all rows of a file."),
    ] = None
    after: Annotated[
        int, Query(ge=0, le=2**53, description="The rows to skip: `next` of the page before.")
    ] = 0
    raw: Annotated[bool, Query(description=RAW_CSV)] = False

    async def answer(self, node: Node, stored: StoredTable) -> Response:
        wanted, width = AnswerFormat(negotiate(self.request), self.raw), len(stored.columns)
        n_rows = self.limit or stored.n_rows
        if wanted.media_type == JSON:
            n_rows = min(self.limit or PAGE_ROWS, max(PAGE_CELLS // width, 1))
        offset = min(self.after, stored.n_rows)
        stop = min(offset + n_rows, stored.n_rows)
        hand_over_if(width > SMALL_COLUMNS)
        return await node.on_file_pool(
            lambda: self._answer(node, stored, wanted, offset, stop), (stop - offset) * width
        )

    def _answer(
        self, node: Node, stored: StoredTable, wanted: AnswerFormat, offset: int, stop: int
    ) -> Response:
        if wanted.media_type == JSON:
            rows = stored.read(node.db, offset=offset, limit=stop - offset).rows()
            return send_json(items=rows, next=str(stop) if stop < stored.n_rows else None)
        whole = not offset and self.limit is None
        if wanted.media_type == PARQUET and whole and not stored.has_hidden_columns(node.db):
            return send_file(open_blob(node.db, stored.blob_id), PARQUET)
        step = group_rows(len(stored.columns))
        tables = (
            stored.read(node.db, offset=start, limit=min(step, stop - start))
            for start in range(offset, max(stop, offset + 1), step)
        )
        return send_pieces(wanted.pieces(tables), wanted.media_type)


WantedRows = Annotated[RowsRequest, Depends()]
