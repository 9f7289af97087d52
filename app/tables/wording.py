"""How users' own text appears in messages."""

import json
from collections.abc import Sequence

LONGEST_QUOTE = 100
MOST_LISTED = 8


def quoted(value: object) -> str:
    """Return the value in quotes, cut short, and safe to log and to store as JSON."""
    text = str(value)
    if len(text) > LONGEST_QUOTE:
        text = text[:LONGEST_QUOTE] + "…"
    return json.dumps(text, ensure_ascii=False).encode(errors="backslashreplace").decode()


def listed(values: Sequence[object]) -> str:
    """Return the first few values in quotes, with a count of the rest."""
    shown = ", ".join(map(quoted, values[:MOST_LISTED]))
    rest = len(values) - MOST_LISTED
    return f"{shown} and {rest:,} more" if rest > 0 else shown
