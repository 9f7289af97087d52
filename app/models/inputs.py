"""The rows that a model is asked about: JSON, a stored data set or a file."""

import re
from collections.abc import Mapping, Sequence

from fastapi import Request

from app.datasets import service as datasets
from app.datasets.schemas import ReadQuery
from app.errors import TooLarge
from app.models.schemas import RowSource
from app.tables import Table, read_file, read_records
from app.tables.columns import ColumnType
from app.web.bodies import Upload, parse, receive_file
from app.web.node import Node

_OPENS_A_SOURCE = re.compile(rb'\s*\{\s*(\}|"rows"\s*:\s*(\[|null)|"dataset_id"\s*:)')
_SNIFF_BYTES = 256


async def receive_rows(
    request: Request,
    node: Node,
    workspace_id: str,
    options: ReadQuery,
    expect: Mapping[str, ColumnType],
    keep: Sequence[str] = (),
) -> Table:
    """Read the request's rows, with the model's own column types."""

    def from_json(upload: Upload) -> Table:
        if upload.path.stat().st_size > (limit := node.settings.max_json_bytes):
            raise TooLarge(
                "body_too_large",
                f"The JSON is over {limit:,} bytes. Send a file, or raise LOWFOLD_MAX_JSON_BYTES.",
            )
        source = parse(RowSource, upload.path.read_bytes())
        if source.dataset_id is None:
            _check_count(node, len(source.rows or []))
            return read_records(source.rows or [], node.limits, expect=expect, keep=keep)
        dataset = datasets.get(node.db, workspace_id, source.dataset_id)
        _check_count(node, dataset.n_rows)
        return datasets.stored(dataset).read(node.db, expect=expect, keep=keep)

    def from_file(upload: Upload) -> Table:
        reading, name = options.for_reader(), upload.filename
        table = read_file(
            upload.path, reading, node.limits, filename=name, expect=expect, keep=keep
        )
        _check_count(node, table.n_rows)
        return table

    async with receive_file(request, node.settings) as upload:
        # The content type cannot tell these apart: curl labels both as a form.
        with upload.path.open("rb") as file:
            opening = file.read(_SNIFF_BYTES)
        if options.format is None and _OPENS_A_SOURCE.match(opening):
            return await node.on_predict_pool(lambda: from_json(upload))
        return await node.on_file_pool(lambda: from_file(upload))


def _check_count(node: Node, n_rows: int) -> None:
    if n_rows > (limit := node.settings.max_request_rows):
        raise TooLarge(
            "too_many_rows",
            f"One request takes up to {limit:,} rows, and this has {n_rows:,}. "
            'Send fewer, or upload the table and run a job with "task": "prediction".',
        )
