"""What Lowfold tells a user: errors that stop the work, and notices that do not.

Every layer raises these, so this module imports only the standard library.
"""

import difflib
import errno
import json
import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import ClassVar

LONGEST_QUOTE = 100


@dataclass(frozen=True)
class Notice:
    """Something that the user should know about a result."""

    code: str
    """A stable name for this kind of warning."""
    message: str
    """What happened, in plain words."""


class LowfoldWarning(UserWarning):
    """A notice, as Python code hears of it. `code` is the notice's."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def warn(notices: Iterable[Notice], stacklevel: int = 2) -> None:
    """Raise each notice as a warning. By default it points at the caller's own caller."""
    for notice in notices:
        warnings.warn(LowfoldWarning(notice.code, notice.message), stacklevel=stacklevel + 1)


class LowfoldError(Exception):
    """A fault that the user can mend. `detail` names the cause and the remedy."""

    status: ClassVar[int] = 400

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail

    @property
    def cause(self) -> str:
        """The first sentence of `detail`, as a clause for another."""
        sentence = self.detail.partition(". ")[0].removesuffix(".")
        return sentence[:1].lower() + sentence[1:]


class InvalidInput(LowfoldError, ValueError):
    """A file, a spec or the data cannot give what was asked."""

    status = 422


class ModelFileError(InvalidInput):
    """A file cannot be opened as a model. Each subclass is one reason."""


class DamagedFile(ModelFileError):
    """It was cut short or changed after it was written."""


class ForeignFile(ModelFileError):
    """It is not a Lowfold model."""


class NewerFile(ModelFileError):
    """It is in a later format than this Lowfold reads."""


class IncompleteFile(ModelFileError):
    """It came from Lowfold 0.1.0, whose downloads hold the tensors and no description."""


class NotFound(LowfoldError):
    """It does not exist, or belongs to another workspace."""

    status = 404


class Conflict(LowfoldError):
    """It cannot be done in the present state."""

    status = 409


class TooLarge(LowfoldError):
    """The input is past a stated limit."""

    status = 413


class TooMany(LowfoldError):
    """The same request may work after `retry_after` seconds."""

    status = 429

    def __init__(self, code: str, detail: str, retry_after: int = 5) -> None:
        super().__init__(code, detail)
        self.retry_after = retry_after


class DiskFull(LowfoldError):
    """A disk has no room for what was to be written. The same call works once there is."""

    status = 507


def full_temporary_disk(error: BaseException) -> DiskFull | None:
    """Return the error to raise instead, if this one says that a temporary file found no room."""
    if not isinstance(error, OSError):
        return None
    # `tempfile` tries a write in each folder that it might use, and hides why they failed.
    no_folder = "No usable temporary directory" in str(error)
    if not no_folder and error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return None
    return DiskFull(
        "disk_full",
        "The disk of the server's temporary directory is full. Free some of it, or point TMPDIR "
        "at a larger one, and try again.",
    )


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
    return joined(shown)


def joined(parts: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def whole_number(name: str, value: object, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InvalidInput(
            "invalid_argument",
            f"`{name}` is {quoted(value)}, and must be a whole number of at least {least}.",
        )
    return int(value)


def unknown_column(field: str, name: str, known: Collection[str]) -> InvalidInput:
    folded = {column.casefold(): column for column in known}
    near = difflib.get_close_matches(name.casefold()[:100], folded, n=1, cutoff=0.75)
    hint = f'Did you mean "{folded[near[0]]}"?' if near else f"It has {listed(known)}."
    return InvalidInput(
        "unknown_column", f"`{field}` names {listed([name])}, which the table lacks. {hint}"
    )


def tuple_condition(name: str) -> InvalidInput:
    return InvalidInput(
        "bad_condition",
        f"Column {quoted(name)} has a tuple, which could be values or limits. "
        'Give a list of values, or {"min": 1, "max": 2}.',
    )
