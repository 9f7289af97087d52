"""A service's refusals as exceptions, and its notices as warnings."""

import inspect
import time
from collections.abc import Iterable
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from lowfold.client.advice import as_argument
from lowfold.errors import (
    Conflict,
    InvalidInput,
    LowfoldError,
    NotFound,
    Notice,
    TooLarge,
    TooMany,
    warn,
)


class KeyRefused(LowfoldError):
    """The key is absent, wrong or read-only."""

    status = 401


class Unavailable(LowfoldError):
    """The service cannot be reached, or has a fault. The same call may work later."""

    status = 503


class JobFailed(LowfoldError):
    """The job was accepted, and then failed or was cancelled."""

    def __init__(self, code: str, detail: str, job_id: str = "") -> None:
        super().__init__(code, detail)
        self.job_id = job_id


_BY_STATUS = {kind.status: kind for kind in (KeyRefused, NotFound, Conflict, TooLarge)}
_BY_STATUS[403] = KeyRefused


def error_of(response: httpx.Response, url: str) -> LowfoldError:
    """Return the exception for an answer that is no success, once its body has been read."""
    status = response.status_code
    answered = f"{status} {response.reason_phrase}"
    if response.headers.get("content-type") == "application/problem+json":
        problem = response.json()
        code, detail = problem.get("code", "refused"), problem.get("detail", answered)
    elif status in (TooLarge.status, TooMany.status):
        code = "body_too_large" if status == TooLarge.status else "rate_limited"
        detail = f"A proxy in front of Lowfold answered {answered}. Send less, or raise its limit."
    else:
        return unreachable(url, answered)
    if status == TooMany.status:
        return TooMany(code, detail, round(retry_after(response)))
    if status == 500:
        return Unavailable(code, f"{detail} ({response.headers.get('X-Request-ID')})")
    error = _BY_STATUS.get(status, Unavailable if status > 500 else InvalidInput)(code, detail)
    if argument := as_argument(detail):
        error.add_note(f"Reading options go in `read`, as in {argument}.")
    return error


def unreachable(url: str, cause: str) -> Unavailable:
    return Unavailable(
        "unreachable",
        f"No answer from Lowfold at {url} ({cause}). "
        "Start it with `lowfold serve`, or set LOWFOLD_URL.",
    )


def retry_after(response: httpx.Response) -> float:
    """Return the seconds that an answer asks us to wait. A proxy may give them as a date."""
    asked = response.headers.get("Retry-After", "")
    if asked.isdecimal():
        return int(asked)
    with suppress(ValueError):
        return max(parsedate_to_datetime(asked).timestamp() - time.time(), 0)
    return 0


def warn_caller(notices: Iterable[Notice]) -> None:
    """Raise the notices as warnings that point at the user's own line."""
    frame, depth = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__package__") == __package__:
        frame, depth = frame.f_back, depth + 1
    warn(notices, stacklevel=depth + 1)
