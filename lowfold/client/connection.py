"""Requests to one service. Every one is safe to repeat, and httpx's errors stop here."""

import json
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import IO, Any, Protocol, TypeVar
from urllib.parse import quote

import httpx

from lowfold.client.errors import KeyRefused, error_of, retry_after, unreachable
from lowfold.client.retries import Retries
from lowfold.errors import InvalidInput, LowfoldError, NotFound, Notice, quoted

Json = dict[str, Any]
Answer = TypeVar("Answer")

CONNECT_SECONDS = 10
SILENCE_SECONDS = 60
"""A connection that is silent for this long is dead: an event stream has a ping every 15 s."""
WORK_SECONDS = 1800
"""The same for a call that is answered only when a table has been read or a file made."""
PAGE_ITEMS = 200

_PASSING_STATUSES = {408, 429, 502, 503, 504}


class RequestBody(Protocol):
    """Bytes that can be sent any number of times."""

    def __iter__(self) -> Iterator[bytes]: ...

    def __len__(self) -> int: ...


@dataclass(frozen=True)
class Call:
    """One request."""

    method: str
    path: str
    query: Mapping[str, Any] = field(default_factory=dict)
    """Entries that are None are left out."""
    body: bytes | RequestBody | None = None
    headers: Mapping[str, str] = field(default_factory=dict)

    def accepting(self, media_type: str) -> "Call":
        return replace(self, headers={**self.headers, "Accept": media_type})


def route(kind: str, name: str, *rest: str) -> str:
    """Return the path of a resource, in which no name can lead to another."""
    # Escaping is not enough for these: servers decode a path before they route it.
    for part in (name, *rest):
        if not isinstance(part, str) or part in ("", ".", "..") or "/" in part:
            raise InvalidInput(
                "invalid_name",
                f"{quoted(part)} cannot be an id or an alias. Those are text, made of letters, "
                "digits, dots, dashes and underscores.",
            )
    parts = (quote(part, safe="", errors="replace") for part in (name, *rest))
    return "/".join(["/v1", kind, *parts])


class Connection:
    """Raises a `LowfoldError` for whatever the service refuses, and when it cannot be reached."""

    def __init__(self, url: str, api_key: str) -> None:
        try:
            # httpx would send a password in the URL in place of the key.
            address = httpx.URL(url if "://" in url else f"http://{url}").copy_with(userinfo=b"")
        except (httpx.InvalidURL, UnicodeError):
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.query:
            raise InvalidInput(
                "invalid_url", "Write the service's URL as http://HOST:PORT or https://HOST."
            )
        if not (api_key and api_key.isascii() and api_key.isprintable()):
            raise KeyRefused(
                "missing_key", "Set LOWFOLD_API_KEY to your key. `lowfold keys create` makes one."
            )
        self.url = str(address).rstrip("/")
        self._http = httpx.Client(base_url=address, headers={"Authorization": f"Bearer {api_key}"})

    def close(self) -> None:
        self._http.close()

    def json(self, call: Call, retries: Retries | None = None) -> Json:
        return self._answer(call, _read_json, retries or Retries())

    def probe(self, path: str) -> Json:
        """Ask once: a probe that was repeated until it passed would hide what it looks for."""
        return self._answer(Call("GET", path), _read_json, None)

    def create(self, call: Call) -> Json:
        """Make a resource once, however many times the request has to be sent."""
        return self.json(replace(call, headers={"Idempotency-Key": str(uuid.uuid4())}))

    def delete(self, path: str) -> None:
        retries = Retries()
        try:
            self._answer(Call("DELETE", path), httpx.Response.read, retries)
        except NotFound:
            if not retries.count:  # Otherwise it was the attempt whose answer was lost.
                raise

    def listing(self, kind: str, limit: int | None, **filters: str | None) -> list[Json]:
        items: list[Json] = []
        after = None
        while limit is None or len(items) < limit:
            n_wanted = PAGE_ITEMS if limit is None else min(limit - len(items), PAGE_ITEMS)
            query = {"limit": n_wanted, "after": after, **filters}
            page = self.json(Call("GET", f"/v1/{kind}", query))
            items += page["items"]
            if (after := page["next"]) is None:
                break
        return items

    def text(self, path: str) -> str:
        return self._answer(Call("GET", path), httpx.Response.read, Retries(), slow=True).decode()

    def download(self, call: Call, scratch: IO[bytes]) -> list[Notice]:
        """Fill an empty file with the answer, and return its warnings."""

        def save(response: httpx.Response) -> list[Notice]:
            scratch.seek(0)
            scratch.truncate()
            scratch.writelines(response.iter_bytes())
            return notices(json.loads(response.headers.get("Lowfold-Warnings", "[]")))

        return self._answer(call, save, Retries(), slow=True)

    def events(self, path: str) -> Iterator[tuple[str, Json]]:
        """Yield server-sent events without end, connecting again when the stream closes."""
        retries = Retries(patient=True)
        while True:
            response = self._answer(Call("GET", path), lambda opened: opened, retries, stream=True)
            cause = "the stream closed"
            try:
                for event in _parse_events(response.iter_bytes()):
                    retries = Retries(patient=True)
                    yield event
            except (httpx.HTTPError, json.JSONDecodeError) as error:
                cause = str(error)
            finally:
                response.close()
            retries.pause_or_raise(unreachable(self.url, cause))

    def _answer(
        self,
        call: Call,
        read: Callable[[httpx.Response], Answer],
        retries: Retries | None,
        *,
        slow: bool = False,
        stream: bool = False,
    ) -> Answer:
        """Send the call until `read` has taken its answer whole."""
        while True:
            failure: LowfoldError
            least_pause = 0.0
            try:
                response = self._http.send(self._request(call, slow), stream=True)
                try:
                    if response.is_success:
                        return read(response)
                    response.read()
                finally:
                    if not (stream and response.is_success):
                        response.close()
                failure, least_pause = error_of(response, self.url), retry_after(response)
                passing = response.status_code in _PASSING_STATUSES
                passing |= failure.code == "incomplete_body"
            except httpx.HTTPError as error:
                failure, passing = unreachable(self.url, str(error) or type(error).__name__), True
            except (json.JSONDecodeError, UnicodeDecodeError):
                failure, passing = unreachable(self.url, "the answer is not JSON"), False
            if not (passing and retries):
                raise failure
            retries.pause_or_raise(failure, least_pause)

    def _request(self, call: Call, slow: bool) -> httpx.Request:
        length = {} if call.body is None else {"Content-Length": str(len(call.body))}
        seconds = WORK_SECONDS if slow or call.body is not None else SILENCE_SECONDS
        try:
            return self._http.build_request(
                call.method,
                call.path,
                params={name: value for name, value in call.query.items() if value is not None},
                content=call.body,
                headers={**call.headers, **length},
                timeout=httpx.Timeout(seconds, connect=CONNECT_SECONDS),
            )
        except (httpx.InvalidURL, UnicodeEncodeError):
            raise InvalidInput(
                "invalid_request", "A name or an option is too long for a URL, or is not text."
            ) from None


def notices(warnings: Iterable[Json]) -> list[Notice]:
    return [Notice(warning["code"], warning["message"]) for warning in warnings]


def _read_json(response: httpx.Response) -> Json:
    answer: Json = json.loads(response.read())
    return answer


def _parse_events(pieces: Iterable[bytes]) -> Iterator[tuple[str, Json]]:
    # Not httpx's `iter_lines`, which also ends a line at the U+2028 in a column's name.
    kind, unfinished = "", b""
    for piece in pieces:
        *lines, unfinished = (unfinished + piece).split(b"\n")
        for line in lines:
            if line.startswith(b"event:"):
                kind = line.removeprefix(b"event:").strip().decode()
            elif line.startswith(b"data:"):
                yield kind, json.loads(line.removeprefix(b"data:"))
