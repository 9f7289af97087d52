"""One log format for the API, the workers and their job processes."""

import json
import logging
import os
import re
import sys
from contextvars import ContextVar
from datetime import UTC, datetime

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
"""The request being answered. Threads that work for it inherit the value."""

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message", "data"}
_SECRETS = (
    r"lf_[\w-]{20,}",
    r"(?<=[Bb]earer )\S+",
    r"(?<=://)[^\s/@:]*:\S*(?=@)",
    r"(?<=password=)[^\s&]+",
)
SHORTEST_SECRET = 8
"""Hiding a shorter first key would garble ordinary words, and so give it away."""


class Lines(logging.Formatter):
    """Writes a record as one line, with whatever was logged as `extra`, and with no secret.

    JSON's escapes keep a user's text from starting a line or steering a terminal.
    """

    def __init__(self, *, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json
        key = os.environ.get("LOWFOLD_API_KEY", "")
        first_key = [re.escape(key)] if len(key) >= SHORTEST_SECRET else []
        self._secrets = re.compile("|".join([*first_key, *_SECRETS]))

    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname,
            "logger": record.name,
            "message": self._hidden(record.getMessage()),
        }
        extra = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if asked := request_id.get():
            extra["request_id"] = asked
        if record.exc_info:
            extra["exception"] = self.formatException(record.exc_info)
        for name, value in extra.items():
            if not isinstance(value, int | float | None):
                extra[name] = self._hidden(str(value))
        if self._as_json:
            return json.dumps(fields | extra)
        trace = extra.pop("exception", "").splitlines()
        rest = "".join(f" {name}={json.dumps(value)}" for name, value in extra.items())
        first = f"{fields['time']} {record.levelname} {fields['message']}{rest}"
        return "\n    ".join(map(_printable, [first, *trace]))

    def _hidden(self, text: str) -> str:
        return self._secrets.sub("***", text)


def _printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def configure_logging() -> None:
    """Log to standard error: JSON lines, or plain ones if it is a terminal."""
    handler = logging.StreamHandler()
    handler.setFormatter(Lines(as_json=not sys.stderr.isatty()))
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.captureWarnings(True)
    for chatty in ("alembic", "celery", "httpx", "kombu"):
        logging.getLogger(chatty).setLevel(logging.WARNING)
    # Its lines hold the query, where a careless client may have put a key. The API logs its own.
    logging.getLogger("uvicorn.access").propagate = False
