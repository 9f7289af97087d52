"""Every error as RFC 9457 `application/problem+json`."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.db.errors import OUTAGES, explain
from app.tasks.contract import Schema
from lowfold.errors import InvalidInput, LowfoldError, TooMany, full_temporary_disk

MEDIA_TYPE = "application/problem+json"
MAX_FAULTS = 5
"""How many of a request's faults one answer lists."""


log = logging.getLogger(__name__)


class Problem(Schema):
    """Why a request was refused."""

    type: str = "about:blank"
    """Always `about:blank`: `code` tells problems apart."""
    title: str
    """The name of the HTTP status."""
    status: int
    """The HTTP status."""
    code: str
    """A stable name for the cause."""
    detail: str
    """The cause and its remedy, in plain words."""


def invalid_request(faults: Sequence[Mapping[str, Any]]) -> InvalidInput:
    """Put pydantic's errors into words, without echoing the values that were sent."""
    sentences = [_describe(fault) for fault in faults[:MAX_FAULTS]]
    if len(faults) > MAX_FAULTS:
        sentences.append(f"There are {len(faults) - MAX_FAULTS} more faults.")
    code = "invalid_json" if faults[0]["type"] == "json_invalid" else "invalid_request"
    return InvalidInput(code, " ".join(sentences))


def _describe(fault: Mapping[str, Any]) -> str:
    field = ".".join(str(part)[:80] for part in fault["loc"])
    if fault["type"] == "extra_forbidden":
        return f'There is no field "{field}". Check its spelling against /docs.'
    if fault["type"] == "missing":
        return f'The field "{field}" is required.'
    message = fault["msg"].removeprefix("Value error, ").rstrip(".")[:400]
    return f'Field "{field}": {message}.' if field else f"{message}."


def _answer(
    status: int, code: str, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    detail = detail.encode(errors="backslashreplace").decode()  # It may quote a lone surrogate.
    problem = Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=detail)
    standard = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "5"}}
    return Response(problem.model_dump_json(), status, headers or standard.get(status), MEDIA_TYPE)


async def _handle(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        # The first part of each place is only "query", "path" or "header".
        error = invalid_request([{**fault, "loc": fault["loc"][1:]} for fault in error.errors()])
    elif isinstance(error, OUTAGES):
        error = explain(error)
    elif isinstance(error, OSError):
        error = full_temporary_disk(error) or error
    if isinstance(error, TooMany):
        return _answer(429, error.code, error.detail, {"Retry-After": str(error.retry_after)})
    if isinstance(error, LowfoldError):
        if error.status >= 500:
            log.warning("%s", error.detail)
        return _answer(error.status, error.code, error.detail)
    if isinstance(error, HTTPException):
        code = HTTPStatus(error.status_code).name.lower()
        detail = f"{error.detail.rstrip('.')}. /docs describes every call."
        return _answer(error.status_code, code, detail, error.headers)
    if isinstance(error, ClientDisconnect):
        return _answer(400, "incomplete_body", "The body was cut off. Send it again.")
    raise error


def internal_error() -> Response:
    detail = "Lowfold met a fault. The server's log has the cause, under this X-Request-ID."
    return _answer(500, "internal_error", detail)


def answer_errors_as_problems(app: FastAPI) -> None:
    refusals = (LowfoldError, RequestValidationError, HTTPException, ClientDisconnect)
    for kind in (*refusals, *OUTAGES, OSError):
        app.add_exception_handler(kind, _handle)
