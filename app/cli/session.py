"""A client whose progress, warnings and errors come out as a command's."""

import logging
import shlex
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from typer import BadParameter

from app.cli.errors import CommandFailed
from app.cli.terminal import say
from lowfold.client import Client, JobFailed, KeyRefused, Unavailable
from lowfold.client.advice import reworded
from lowfold.errors import InvalidInput, LowfoldError, LowfoldWarning, TooMany

REFUSED = 3
EXIT_CODES = {JobFailed: 4, Unavailable: 5, TooMany: 5, KeyRefused: 6}


class _Narrator(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage())


@contextmanager
def connected(url: str, api_key: str | None = None) -> Iterator[Client]:
    """The key has no option, because other users can read a command's arguments."""
    log = logging.getLogger("lowfold.client")
    log.handlers = [_Narrator()]
    log.setLevel(logging.INFO)
    try:
        with _client(url, api_key) as client, warnings_at_end():
            yield client
    except LowfoldError as error:
        exit_code = EXIT_CODES.get(type(error), REFUSED)
        raise CommandFailed(error.code, with_flags(error.detail), exit_code) from None


def with_flags(message: str) -> str:
    """Return a message in which each option is named as a command takes it."""

    def flag(option: str, value: str | None) -> str:
        return f"`--read {shlex.quote(f'{option}={value}') if value else f'{option}=...'}`"

    return reworded(message, flag).replace("include_training_rows=True", "--include-training-rows")


@contextmanager
def warnings_at_end() -> Iterator[None]:
    """Show the block's warnings after whatever else it shows, where they will be read."""
    with warnings.catch_warnings(record=True, action="always", category=LowfoldWarning) as raised:
        try:
            yield
        finally:
            for warning in raised:
                say(f"Warning: {with_flags(str(warning.message))}", style="yellow")


def _client(url: str, api_key: str | None) -> Client:
    try:
        return Client(url, api_key)
    except InvalidInput as error:
        raise BadParameter(error.detail, param_hint="--url") from None
