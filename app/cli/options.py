"""The options that the client commands share."""

import json
import os
import re
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

LOCAL_URL = "http://127.0.0.1:8000"
_AMOUNT = re.compile(r"(.+?)= *([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?) *(?:, *|$)")

Url = Annotated[str, Option(envvar="LOWFOLD_URL", help="The service.")]
File = Annotated[Path, Argument(exists=True, dir_okay=False, help="A table.")]
Read = Annotated[
    list[str] | None,
    Option(
        metavar="OPTION=VALUE",
        help="How to read the file, such as `decimal=,`, `skip_under_header=1`, `skip_footer=2`, "
        "`transpose=true` or `format=feather`. Repeatable.",
    ),
]


def in_a_folder(path: Path | None) -> Path | None:
    """Refuse a file that cannot be made before the work is done, and not after."""
    is_device = path and path.exists() and not path.is_file()
    if path and not is_device and not os.access(path.resolve().parent, os.W_OK):
        raise BadParameter(f"{str(path.parent)!r} is not a folder that you can write to.")
    return path


def pairs(entries: list[str] | None) -> list[tuple[str, str]]:
    parts = [entry.partition("=") for entry in entries or []]
    if malformed := [name for name, sign, _ in parts if not sign]:
        raise BadParameter(f"Write {malformed[0]!r} as NAME=VALUE.")
    return [(name, value) for name, _, value in parts]


def query(entries: list[str] | None) -> dict[str, list[str]]:
    options: dict[str, list[str]] = {}
    for name, value in pairs(entries):
        options.setdefault(name, []).append(value)
    return options


def fields(entries: list[str] | None) -> dict[str, Any]:
    return {name: json_or_text(value) for name, value in pairs(entries)}


def by_action(entries: list[str] | None) -> dict[str, float]:
    """Read `ad=0.1,call=0.2`. An action's own name may hold commas and equals signs."""
    amounts: dict[str, float] = {}
    for entry in entries or []:
        if not entry or _AMOUNT.sub("", entry):
            raise BadParameter(f"Write {entry!r} as ACTION=NUMBER.")
        amounts |= {action: float(text) for action, text in _AMOUNT.findall(entry)}
    return amounts


def at_commas(entries: list[str] | None) -> list[str]:
    """Return the parts of an option that takes commas, or is repeated."""
    return [part.strip() for entry in entries or [] for part in entry.split(",")]


def json_or_text(value: str) -> Any:
    try:
        parsed = json.loads(value)
        json.dumps(parsed, allow_nan=False)
    except ValueError:
        return value
    return parsed
