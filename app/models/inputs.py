"""The rows that a model is asked about: JSON, a stored data set or a file."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from fastapi import Request, Response

from app.datasets import service as datasets
from app.datasets.schemas import ReadQuery
from app.models.schemas import RowSource
from app.tables.columns import ColumnType
from app.tables.isolation import read_file
from app.tables.json_shape import check_json
from app.tables.records import read_records
from app.tables.table import Table
from app.web.bodies import Upload, parse, receive_file, receive_small
from app.web.node import Node
from lowfold.errors import TooLarge

_OPENS_A_SOURCE = re.compile(rb'\s*\{\s*(\}|"rows"\s*:\s*(\[|null)|"dataset_id"\s*:)')
_SNIFF_BYTES = 256


@dataclass(frozen=True)
class Asked:
    """How to read a request's rows."""

    workspace_id: str
    options: ReadQuery
    expect: Mapping[str, ColumnType]
    keep: Sequence[str] = ()
    n_extras: int = 0
    """The gradients and quantiles to be returned for each row, which count as cells."""
    optional: Collection[str] = ()
    """Those of the expected columns that the rows may lack."""


async def answer_rows(
    request: Request, asked: Asked, answer: Callable[[Table], Response]
) -> Response:
    """Read the request's rows with the model's own column types, and answer on the predict pool."""
    node: Node = request.app.state.node
    settings, options, expect, keep = node.settings, asked.options, asked.expect, asked.keep
    optional = asked.optional
    width = max(len(expect) + len(keep) + asked.n_extras, 1)
    most_rows = min(settings.max_request_rows, max(settings.max_request_cells // width, 1))
    limits = replace(node.limits, max_rows=most_rows)

    def is_source(opening: bytes) -> bool:
        # The content type cannot tell JSON from a file: curl labels both as a form.
        return options.format is None and bool(_OPENS_A_SOURCE.match(opening))

    def check_size(n_bytes: int) -> None:
        if n_bytes > settings.max_json_bytes:
            raise TooLarge(
                "body_too_large",
                f"The JSON is over {settings.max_json_bytes:,} bytes. Send a file, or raise "
                "LOWFOLD_MAX_JSON_BYTES.",
            )

    def from_json(text: bytes) -> Table:
        check_json([text], limits)
        source = parse(RowSource, text)
        if source.dataset_id is None:
            limits.check_rows(len(rows := source.rows or []))
            return read_records(
                rows, limits, expect=expect, keep=keep, optional=optional, options=options
            )
        dataset = datasets.get(node.db, asked.workspace_id, source.dataset_id)
        limits.check_rows(dataset.n_rows)
        return datasets.stored(dataset).read(node.db, expect=expect, keep=keep, optional=optional)

    def from_file(upload: Upload) -> Table:
        reading, name = options.for_reader(), upload.filename
        return read_file(
            upload.path, reading, limits, filename=name, expect=expect, keep=keep, optional=optional
        )

    body = await receive_small(request, settings)
    if body is not None and is_source(body):
        check_size(len(body))
        return await node.on_predict_pool(lambda: answer(from_json(body)))
    async with receive_file(request, settings, body) as upload:
        with upload.path.open("rb") as file:
            opening = file.read(_SNIFF_BYTES)
        if is_source(opening):
            check_size(upload.path.stat().st_size)
            return await node.on_predict_pool(lambda: answer(from_json(upload.path.read_bytes())))
        table = await node.on_file_pool(lambda: from_file(upload))
    return await node.on_predict_pool(lambda: answer(table))
