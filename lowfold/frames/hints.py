"""What to add to an error about columns that a table lacks."""

from collections.abc import Iterable

from lowfold.errors import listed


def other_cases(absent: Iterable[str], given: Iterable[str]) -> str:
    """Return a sentence on the columns that `match_names` could not choose between, if any."""
    folded = {name.casefold() for name in absent}
    near = [name for name in given if name.casefold() in folded]
    return f" It has {listed(near)}, where letter case matters." if near else ""
