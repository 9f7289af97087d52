"""Give each request an id, a line in the log and a count."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.logs import request_id
from app.monitoring.metrics import NodeMetrics
from app.web.problems import internal_error

REQUEST_ID_HEADER = "X-Request-ID"
QUIET_ROUTES = ("/healthz", "/readyz", "/metrics")
"""Machines poll these, so only their failures are logged."""

_HEADER = REQUEST_ID_HEADER.lower().encode()
_PLAIN_ID = re.compile(rb"[\w.-]{1,64}")

log = logging.getLogger(__name__)


class Tracing:
    """ASGI middleware. It answers an unexpected error itself, so that a 500 has an id too."""

    def __init__(self, app: ASGIApp, metrics: NodeMetrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        began, status = time.perf_counter(), 0
        given = dict(scope["headers"]).get(_HEADER, b"")
        chosen_id = given if _PLAIN_ID.fullmatch(given) else secrets.token_hex(8).encode()
        request_id.set(chosen_id.decode())
        about = {}

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (_HEADER, chosen_id)]
                if (
                    created := dict(message["headers"])
                    .get(b"location", b"")
                    .partition(b"/jobs/")[2]
                ):
                    about["job_id"] = created.decode()
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except Exception:
            if status:  # Only a broken connection can tell the client that the answer is cut off.
                raise
            log.exception("The request met a fault")
            await internal_error()(scope, receive, send_with_id)
        finally:
            self._record(scope, status, time.perf_counter() - began, about)

    def _record(self, scope: Scope, status: int, seconds: float, about: dict[str, str]) -> None:
        # A template and a known method, so that callers cannot make labels without end.
        route = getattr(scope.get("route"), "path", "other")
        method = scope["method"] if scope["method"] in HTTPMethod.__members__ else "other"
        self._metrics.count(method, route, status, seconds)
        if route in QUIET_ROUTES and status == 200:
            return
        if job_id := scope.get("path_params", {}).get("job_id"):
            about["job_id"] = job_id[:80]
        fields = {"route": route, "status": status, "ms": round(1000 * seconds, 1), **about}
        log.info("%s %s", method, scope["path"][:200], extra=fields)
