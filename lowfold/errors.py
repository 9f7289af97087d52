"""What Lowfold tells a user: errors that stop the work, and notices that do not.

Every layer raises these, so this module imports only the standard library.
"""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

LONGEST_QUOTE = 100


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a result."""

    code: str
    """A stable name for this kind of warning."""
    message: str
    """What happened, in plain words."""


class LowfoldError(Exception):
    """A fault that the user can mend. `detail` names the cause and the remedy."""

    status: ClassVar[int] = 400

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class InvalidInput(LowfoldError):
    """A file, a spec or the data cannot give what was asked."""

    status = 422


class TooLarge(LowfoldError):
    """The input is past a stated limit."""

    status = 413


class TooMany(LowfoldError):
    """The same request may work after `retry_after` seconds."""

    status = 429

    def __init__(self, code: str, detail: str, retry_after: int = 5) -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after


def quoted(value: object) -> str:
    """Return the value in quotes, cut short, and safe to log and to store as JSON."""
    text = str(value)
    if len(text) > LONGEST_QUOTE:
        text = text[:LONGEST_QUOTE] + "…"
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def listed(values: Iterable[object], most: int = 5) -> str:
    """Quote names or values for a message: `"a", "b" and 3 more`."""
    given = list(values)
    shown = [quoted(value) for value in given[:most]]
    if len(given) > most:
        shown.append(f"{len(given) - most:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
