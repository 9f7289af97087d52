"""Answer with the rows of a stored table: a page of JSON, or a file."""

import tempfile
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Query, Request, Response

from app.datasets.service import StoredTable
from app.db.blobs import open_blob
from app.tables.writing import group_rows
from app.web.downloads import JSON, PARQUET, RAW_CSV, AnswerFormat, negotiate, send_file, send_json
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
        return await node.on_file_pool(lambda: self._answer(node, stored))

    def _answer(self, node: Node, stored: StoredTable) -> Response:
        wanted = AnswerFormat(negotiate(self.request), self.raw)
        offset = min(self.after, stored.n_rows)
        if wanted.media_type == JSON:
            page = min(self.limit or PAGE_ROWS, max(PAGE_CELLS // len(stored.columns), 1))
            table = stored.read(node.db, offset=offset, limit=page)
            end = offset + table.n_rows
            return send_json(items=table.rows(), next=str(end) if end < stored.n_rows else None)
        if wanted.media_type == PARQUET and not offset and self.limit is None:
            return send_file(open_blob(node.db, stored.blob_id), PARQUET)
        stop = min(offset + (self.limit or stored.n_rows), stored.n_rows)
        step = group_rows(len(stored.columns))
        tables = (
            stored.read(node.db, offset=start, limit=min(step, stop - start))
            for start in range(offset, max(stop, offset + 1), step)
        )
        file = tempfile.TemporaryFile()  # noqa: SIM115 (the response closes it)
        file.writelines(wanted.pieces(tables))
        return send_file(file, wanted.media_type)


WantedRows = Annotated[RowsRequest, Depends()]
