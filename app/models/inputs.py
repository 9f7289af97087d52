"""The rows that a model is asked about: JSON, a stored data set or a file."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self, TypeVar

from fastapi import Request

from app.datasets import service as datasets
from app.datasets.records import DatasetRecord
from app.datasets.schemas import ReadQuery
from app.models.records import ModelRecord
from app.models.schemas import RowSource
from app.tables.columns import ColumnType
from app.tables.isolation import read_file
from app.tables.json_shape import check_json
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tables.table import Table
from app.web.bodies import parse, receive_file, receive_small
from app.web.calls import Upload, this_call
from app.web.downloads import JSON
from app.web.large_work import SMALL_BYTES, SMALL_CELLS, hand_over_if, hand_over_if_wide
from app.web.node import Node
from app.web.openapi import FILE_BODY, request_body
from lowfold.card import ModelCard
from lowfold.errors import TooLarge
from lowfold.frames.lengths import Padded

ROW_CELLS = 200
"""A row's pass through a model takes about as long as reading or writing this many cells."""

_OPENS_A_SOURCE = re.compile(rb'\s*\{\s*(\}|"rows"\s*:\s*(\[|null)|"dataset_id"\s*:)')
_SNIFF_BYTES = 256
_EXAMPLES = {
    "dataset": {"value": {"dataset_id": "DATASET_ID"}},
    "rows": {"value": {"rows": [{"x1": 0.5, "x2": 1.5}]}},
}
ROWS_BODY = request_body(
    {JSON: {"schema": RowSource.model_json_schema(), "examples": _EXAMPLES}, **FILE_BODY}
)

T = TypeVar("T")


@dataclass(frozen=True)
class Asked:
    """How to read a request's rows."""

    workspace_id: str
    options: ReadQuery
    expect: Mapping[str, ColumnType]
    n_outputs: int
    """The cells that the model computes for each row."""
    keep: Sequence[str] = ()
    optional: Collection[str] = ()
    """Those of the expected columns that the rows may lack."""
    padded: Padded = ()
    """The channels whose last columns the rows may lack."""
    is_slow: bool = False
    """Whether even one row is work for the background process."""
    remedy: str = "Send a random sample of them."
    """For more rows than one request takes."""

    @classmethod
    def of(
        cls, model: ModelRecord, options: ReadQuery, n_outputs: int, keep: Sequence[str] = ()
    ) -> Self:
        """Read the columns that the model predicts from."""
        expect, padded = column_types(model, "columns"), model.card.get("padded", ())
        return cls(model.workspace_id, options, expect, n_outputs, keep, padded=padded)

    def with_optional(self, model: ModelRecord) -> Self:
        """Also read the job's columns of weights and of groups, where the rows have them."""
        expect = {**column_types(model, "optional"), **self.expect}
        return replace(self, expect=expect, optional=expect.keys() - self.expect.keys())


def column_types(model: ModelRecord, part: str) -> dict[str, ColumnType]:
    if model.card["generates"]:
        ModelCard.from_json(model.card).require_predictor()
    return {column["name"]: column["type"] for column in model.card.get(part, ())}


def is_large(n_rows: int, width: int) -> bool:
    """Whether this many rows through a model are work for the background process."""
    return n_rows * max(width, ROW_CELLS) > SMALL_CELLS


async def answer_rows(request: Request, answer: Callable[..., T], *asked: Asked) -> T:
    """Read the request's rows with the model's own column types, and answer on the predict pool.

    `answer` is given a table for each way in which they are asked for.
    """
    rows = _Rows(request.app.state.node, asked)
    try:
        return await rows.answer(request, answer)
    except TooLarge as error:
        raise rows.explained(error) from None


class _Rows:
    def __init__(self, node: Node, ways: Sequence[Asked]) -> None:
        self._node, self._ways, self._asked = node, ways, ways[0]
        self._n_read = sum(len(way.expect) for way in ways)
        self._n_outputs = sum(way.n_outputs for way in ways)
        self._n_kept = len(self._asked.keep)

    @property
    def _width(self) -> int:
        return self._n_read + self._n_kept + self._n_outputs

    @property
    def _limits(self) -> Limits:
        settings = self._node.settings
        by_cells = max(settings.max_request_cells // self._width, 1)
        return replace(self._node.limits, max_rows=min(settings.max_request_rows, by_cells))

    def explained(self, error: TooLarge) -> TooLarge:
        """Add to a refusal of the rows what to do, and which setting limits them."""
        if error.code != "too_many_rows":
            return error
        settings = self._node.settings
        cause = "The limit is LOWFOLD_MAX_REQUEST_ROWS."
        if self._limits.max_rows != settings.max_request_rows:
            cause = (
                f"LOWFOLD_MAX_REQUEST_CELLS allows {settings.max_request_cells:,} cells, and each "
                f"row has {self._width:,}: {self._n_read:,} read, {self._n_kept:,} kept and "
                f"{self._n_outputs:,} in its answer."
            )
        return TooLarge(error.code, f"{error.detail} {self._asked.remedy} {cause}")

    async def answer(self, request: Request, answer: Callable[..., T]) -> T:
        node, settings = self._node, self._node.settings

        def checked(tables: Sequence[Table]) -> T:
            table = tables[0]
            # The name of a block of columns keeps them all.
            self._n_kept = max(self._n_kept, len(table.arrays) - len(self._asked.expect))
            self._admit(table.n_rows)
            return answer(*tables)

        def from_json(text: bytes) -> T:
            return checked([self._from_json(text, asked) for asked in self._ways])

        body = await receive_small(request, settings)
        if body is not None and self._is_source(body):
            self._admit_json(len(body))
            # Commas and braces tell what parsing would, without its cost.
            hand_over_if(body.count(b",") > SMALL_CELLS or self._is_large(body.count(b"{") - 1))
            return await node.on_predict_pool(lambda: from_json(body))
        async with receive_file(request, settings, body) as upload:
            with upload.path.open("rb") as file:
                opening = file.read(_SNIFF_BYTES)
            size = upload.path.stat().st_size
            if self._is_source(opening):
                self._admit_json(size)
                hand_over_if(size > SMALL_BYTES)
                read = upload.path.read_bytes
                return await node.on_predict_pool(lambda: from_json(read()))
            # A short file may be found to hold many rows. They go with the request if it is
            # handed over then, and are not read twice.
            call = this_call.get()
            for asked in self._ways[len(call.tables) :]:
                from_file = partial(self._from_file, upload, asked)
                call.tables.append(await node.read_upload(upload, from_file, self._limits))
            response = await node.on_predict_pool(lambda: checked(call.tables))
            call.tables = []  # A slow client must not hold its memory.
            return response

    def _is_source(self, opening: bytes) -> bool:
        # The content type cannot tell JSON from a file: curl labels both as a form.
        return self._asked.options.format is None and bool(_OPENS_A_SOURCE.match(opening))

    def _is_large(self, n_rows: int) -> bool:
        return self._asked.is_slow or is_large(n_rows, self._width)

    def _admit(self, n_rows: int) -> None:
        self._limits.check_rows(n_rows)
        hand_over_if(self._is_large(n_rows))

    def _admit_json(self, n_bytes: int) -> None:
        if n_bytes > (most := self._node.settings.max_json_bytes):
            raise TooLarge(
                "body_too_large",
                f"The JSON is over {most:,} bytes. Send a file, or raise LOWFOLD_MAX_JSON_BYTES.",
            )

    def _from_json(self, text: bytes, asked: Asked) -> Table:
        db, limits = self._node.db, self._node.limits
        expect, keep, optional, padded = asked.expect, asked.keep, asked.optional, asked.padded
        # A short text with few brackets, such as one row, can be neither too deep nor too much.
        if len(text) > SMALL_BYTES or text.count(b"{") + text.count(b"[") > limits.max_json_depth:
            check_json([text], limits)
        source = parse(RowSource, text)
        if source.dataset_id is None:
            self._admit(len(rows := source.rows or []))
            return read_records(
                rows,
                limits,
                expect=expect,
                keep=keep,
                optional=optional,
                padded=padded,
                options=asked.options,
            )
        hand_over_if_wide(db, DatasetRecord, asked.workspace_id, source.dataset_id)
        dataset = datasets.get(db, asked.workspace_id, source.dataset_id)
        self._admit(dataset.n_rows)
        stored = datasets.stored(dataset)
        return stored.read_as_sent(db, self._limits, expect, keep, optional, padded)

    def _from_file(self, upload: Upload, asked: Asked, limits: Limits) -> Table:
        return read_file(
            upload.path,
            asked.options.for_reader(),
            limits,
            filename=upload.filename,
            expect=asked.expect,
            keep=asked.keep,
            optional=asked.optional,
            padded=asked.padded,
        )
