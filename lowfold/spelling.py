"""How names and cells are spelt. The service's reader and the library's both go by it."""

import unicodedata
from collections.abc import Collection, Sequence

Label = bool | int | float | str
"""A class or an action, as JSON can write it."""

MISSING_WORDS = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "none", "\\n"}
    | {"?", "-", "--", "–", "—", ".", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
)
"""These mean a missing cell among numbers, dates and booleans. Among text they are text."""

STRICT_BOOLEANS = ("false", "true")
BOOLEANS = (*STRICT_BOOLEANS, "no", "yes", "0", "1", "0.0", "1.0", "f", "t", "n", "y")
"""False and true by turns."""


def number_text(value: float) -> str:
    """Return the shortest text that gives the number back, with no point if it is whole."""
    return repr(value + 0.0).removesuffix(".0")


def tidy_name(name: str) -> str:
    """Return a column's name with one spelling of each accent and space."""
    return unicodedata.normalize("NFC", " ".join(name.split()))


def distinct_names(names: Sequence[str], taken: Collection[str] = ()) -> list[str]:
    """Call an unnamed column by its position, and number a name that is repeated or `taken`."""
    given, used = set(names), dict.fromkeys(taken)
    copies = dict.fromkeys(names, 1)
    for position, name in enumerate(names, 1):
        stem = unique = name or f"column_{position}"
        while unique in used or (unique != name and unique in given):
            copies[name] += 1
            unique = f"{stem}_{copies[name]}"
        used[unique] = None
    return list(used)[len(taken) :]
