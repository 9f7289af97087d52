"""Read request bodies.

Routes call these themselves. A body that FastAPI reads is read whole before the key is
checked, and counts as JSON only under a content type that `curl -d` does not send.
"""

import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path
from typing import IO, Annotated, TypeVar

from anyio import to_thread
from fastapi import Header, Request
from pydantic import BaseModel, ValidationError
from starlette.datastructures import UploadFile
from starlette.types import Message

from app.settings import Settings
from app.tables.json_shape import check_json
from app.tables.limits import Limits
from app.web.calls import Upload, this_call
from app.web.large_work import SMALL_BYTES, LargeWork, hand_over_if
from app.web.problems import invalid_request
from lowfold.errors import InvalidInput, TooLarge

WRITE_BYTES = 2**20
"""How much of an upload is gathered in memory for each write to disk."""

Body = TypeVar("Body", bound=BaseModel)

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        min_length=1,
        max_length=255,
        description="Sending the same key again within 24 hours returns the same resource.",
    ),
]


def parse(schema: type[Body], text: bytes | str) -> Body:
    try:
        return schema.model_validate_json(text)
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


async def receive_json(request: Request, settings: Settings) -> bytes:
    """Return a body that should be JSON, whatever content type it claims."""
    body = await _limited(request, settings.max_json_bytes, "LOWFOLD_MAX_JSON_BYTES").body()
    this_call.get().body = body
    hand_over_if(len(body) > SMALL_BYTES)
    await to_thread.run_sync(check_json, [body], Limits(max_json_depth=settings.max_json_depth))
    return body


async def receive_small(request: Request, settings: Settings) -> bytes | None:
    """Return the body if it is known to be short and is no form. Otherwise leave it unread."""
    length = request.headers.get("content-length")
    most = min(SMALL_BYTES, settings.max_upload_bytes)
    chunked = "transfer-encoding" in request.headers
    if length is None or chunked or int(length) > most or _is_form(request):
        return None
    this_call.get().body = body = await request.body()
    return body


@asynccontextmanager
async def receive_file(
    request: Request, settings: Settings, body: bytes | None = None
) -> AsyncIterator[Upload]:
    """Yield the body as a file: the form's `file` if it is multipart, or else the body itself.

    `body` is what `receive_small` has already read.
    """
    call = this_call.get()
    if call.upload:  # It came with a request that was handed over.
        yield call.upload
        return
    request = _limited(request, settings.max_upload_bytes, "LOWFOLD_MAX_UPLOAD_BYTES")
    with ExitStack() as files:
        folder = files.enter_context(tempfile.TemporaryDirectory(prefix="lowfold-upload-"))
        file = files.enter_context(Path(folder, "body").open("wb"))
        filename = None
        if body is not None:
            file.write(body)
        elif _is_form(request):
            filename = await _copy_form(request, file)
        else:
            await _copy_body(request, file)
        file.flush()
        call.upload = Upload(Path(file.name), filename)
        try:
            yield call.upload
        except LargeWork as work:
            work.files = files.pop_all()
            raise


def _is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/form-data")


async def _copy_body(request: Request, file: IO[bytes]) -> None:
    pending = bytearray()
    async for piece in request.stream():
        pending += piece
        if len(pending) >= WRITE_BYTES:
            await to_thread.run_sync(file.write, pending)
            pending.clear()
    file.write(pending)


async def _copy_form(request: Request, file: IO[bytes]) -> str | None:
    async with request.form(max_files=1, max_fields=10) as form:
        part = form.get("file")
        if not isinstance(part, UploadFile) or len(form.multi_items()) > 1:
            raise InvalidInput(
                "invalid_form",
                'The form must hold one file named "file", as from `curl -F file=@table.csv`, '
                "and nothing else. Options go in the query.",
            )
        await to_thread.run_sync(lambda: shutil.copyfileobj(part.file, file))
        return part.filename


def _limited(request: Request, limit: int, setting: str) -> Request:
    refusal = TooLarge(
        "body_too_large", f"The body is over {limit:,} bytes. Send less, or raise {setting}."
    )
    if int(request.headers.get("content-length", 0)) > limit:
        raise refusal
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise refusal
        return message

    return Request(request.scope, receive)
