"""A service's advice on reading a file, in the words of the interface that shows it."""

import json
import re
from collections.abc import Callable

READ_OPTIONS = (
    *("format", "header", "delimiter", "decimal", "encoding", "sheet", "dayfirst", "types"),
    *("missing", "skip_rows", "skip_under_header", "skip_footer", "transpose"),
)
_ADVICE = re.compile(
    rf"(?:the )?`(?P<option>{'|'.join(READ_OPTIONS)})(?:=(?P<joined>[^`]+))?`(?: option)?"
    r"(?: to (?:`(?P<quoted>[^`]+)`|(?P<word>[0-9]+|true|false|tab|comma|semicolon|space)\b))?"
)


def reworded(message: str, spell: Callable[[str, str | None], str]) -> str:
    """Replace each mention of a reading option by `spell(option, value)`."""
    return _ADVICE.sub(lambda advice: spell(advice["option"], _value(advice)), message)


def as_argument(message: str) -> str | None:
    """Return the first reading option that a message names, as Python gives it."""
    if not (advice := _ADVICE.search(message)):
        return None
    value = _value(advice)
    if value is None:
        written = "..."
    else:
        written = value.title() if re.fullmatch("[0-9]+|true|false", value) else json.dumps(value)
    return f'read={{"{advice["option"]}": {written}}}'


def _value(advice: re.Match[str]) -> str | None:
    return advice["joined"] or advice["quoted"] or advice["word"]
