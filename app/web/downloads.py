"""Answer with a table as JSON, CSV or Parquet, as `Accept` asks."""

import json
import tempfile
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from typing import IO, Any

from anyio import from_thread
from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic_core import to_json
from starlette.types import Receive, Scope, Send

from app.tables.table import Table
from app.tables.writing import csv_pieces, parquet_pieces
from app.web.node import Node
from lowfold.errors import LowfoldError, Notice

JSON, CSV, PARQUET = "application/json", "text/csv", "application/vnd.apache.parquet"
_ACCEPTED = {
    **dict.fromkeys((JSON, "*/*", "application/*"), JSON),
    **dict.fromkeys((CSV, "text/*"), CSV),
    **dict.fromkeys((PARQUET, "application/x-parquet", "application/parquet"), PARQUET),
}
_NO_SNIFFING = {"X-Content-Type-Options": "nosniff"}
RAW_CSV = "In CSV, leave text that starts like a formula as it is."
WARNINGS_HEADER = "Lowfold-Warnings"
MAX_HEADER_BYTES = 3000
"""Proxies commonly refuse an answer with over 4 KiB of headers."""
SEND_BYTES = 2**20
"""A longer answer waits on disk for its client, and is sent in pieces of this size."""
JSON_PIECE_CELLS = 50_000
"""The cells made into JSON at once, each taking about 100 bytes until it is written."""

TABLE_FORMATS: dict[int | str, dict[str, Any]] = {
    200: {
        "content": {
            CSV: {"schema": {"type": "string"}},
            PARQUET: {"schema": {"type": "string", "format": "binary"}},
        }
    }
}


class NotAcceptable(LowfoldError):
    """None of the formats in `Accept` is on offer."""

    status = 406


@dataclass(frozen=True)
class AnswerFormat:
    """How the caller wants a table."""

    media_type: str
    raw: bool

    def pieces(self, tables: Iterator[Table]) -> Iterator[bytes]:
        """Yield the tables as one file, holding one of them at a time."""
        if self.media_type == JSON:
            return _json_pieces(tables)
        return csv_pieces(tables, self.raw) if self.media_type == CSV else parquet_pieces(tables)

    def stream(self, node: Node, tables: Iterator[Table]) -> Response:
        """Answer with the tables as one, making each on the predict pool as the last is sent."""
        return stream_pieces(node, self.pieces(tables), self.media_type)


def stream_pieces(
    node: Node, pieces: Iterator[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Make each piece in a turn of its own, so others go between. A lost client ends it."""

    async def sent() -> AsyncIterator[bytes]:
        while (piece := await node.on_predict_pool(lambda: next(pieces, None))) is not None:
            yield piece

    return StreamingResponse(sent(), 200, _NO_SNIFFING | dict(headers or {}), media_type)


def _json_pieces(tables: Iterator[Table]) -> Iterator[bytes]:
    for i, table in enumerate(tables):
        yield (b"," if i else b'{"rows":[') + to_json(table.rows())[1:-1]
    yield b"]}"


def negotiate(request: Request) -> str:
    """Return the media type that the caller likes best."""
    offers: dict[str, float] = {}
    for entry in (request.headers.get("accept") or JSON).lower().split(","):
        media_type, *parameters = (part.strip() for part in entry.split(";"))
        weights = [part[2:] for part in parameters if part.startswith("q=")]
        try:
            weight = float(weights[0]) if weights else 1.0
        except ValueError:
            continue
        if media_type in _ACCEPTED and weight > 0:
            offers[media_type] = weight
    if not offers:
        raise NotAcceptable("not_acceptable", f"Accept one of {JSON}, {CSV} and {PARQUET}.")
    return _ACCEPTED[max(offers, key=lambda kind: (offers[kind], "*" not in kind))]


def send_json(**fields: Any) -> Response:
    """Answer with an object that is already valid, sparing it FastAPI's second pass."""
    return Response(to_json(fields, inf_nan_mode="null"), media_type=JSON)


def send_pieces(
    pieces: Iterator[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    """On a pool's thread: make the whole answer, so that a slow client does not hold the turn."""
    opening = bytearray()
    while len(opening) <= SEND_BYTES:
        if (piece := next(pieces, None)) is None:
            return Response(bytes(opening), 200, _NO_SNIFFING | dict(headers or {}), media_type)
        opening += piece
    with ExitStack() as on_failure:
        file = on_failure.enter_context(tempfile.TemporaryFile())
        file.write(opening)
        del opening
        for piece in pieces:
            from_thread.check_cancelled()
            file.write(piece)
        response = send_file(file, media_type, headers)
        on_failure.pop_all()
    return response


def send_file(
    file: IO[bytes], media_type: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Stream a file from its start, and close it."""
    size = file.seek(0, 2)
    file.seek(0)
    headers = {"Content-Length": str(size), **_NO_SNIFFING, **(headers or {})}
    return _FileResponse(file, media_type, headers)


class _FileResponse(StreamingResponse):
    def __init__(self, file: IO[bytes], media_type: str, headers: Mapping[str, str]) -> None:
        super().__init__(iter(lambda: file.read(SEND_BYTES), b""), 200, headers, media_type)
        self._file = file

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        with self._file:  # At once if the answer is cut, and not when garbage is next collected.
            await super().__call__(scope, receive, send)


def attachment_header(name: str) -> dict[str, str]:
    """The name is not escaped, so it must hold none of a user's text."""
    return {"Content-Disposition": f'attachment; filename="{name}"'}


def warnings_header(warnings: Sequence[Notice]) -> dict[str, str]:
    if not warnings:
        return {}
    # JSON's escapes keep a user's text on one line of ASCII.
    text = json.dumps([asdict(notice) for notice in warnings])
    if len(text) > MAX_HEADER_BYTES:
        codes = dict.fromkeys(notice.code for notice in warnings)
        text = json.dumps([{"code": code, "message": "Ask for JSON to see it."} for code in codes])
    return {WARNINGS_HEADER: text}
