"""Lists and traces that are shorter or longer than others. Every reader of rows asks here."""

import re
from collections.abc import Container, Iterable, Sequence

from lowfold.errors import InvalidInput, Notice, listed, quoted

Padded = Sequence[Sequence[str]]
"""The columns of each channel that may end early, in order, as a model's card has them."""

_POSITION = re.compile(r"(.+)\[([0-9]+)\]")
_DIGITS = re.compile(r"([0-9]+)")


def list_positions(names: Iterable[str]) -> dict[str, dict[str, int]]:
    """Return the names such as `e[3]` under their list's name, each with its position."""
    lists: dict[str, dict[str, int]] = {}
    for name in names:
        if name.endswith("]") and (match := _POSITION.fullmatch(name)):
            lists.setdefault(match[1], {})[name] = int(match[2])
    return lists


def lacking_ends(padded: Padded, present: Container[str]) -> list[str]:
    """Return the columns to add as empty: those after the last that each channel has."""
    ends: list[str] = []
    for channel in padded:
        length = next((n for n in range(len(channel), 0, -1) if channel[n - 1] in present), 0)
        ends += channel[length:] if length else ()
    return ends


def next_columns(padded: Padded) -> list[str]:
    """Return the name that would follow each channel's last, as `a_100` follows `a_98, a_99`."""
    names = []
    for *_, before, last in padded:
        earlier, parts = _DIGITS.split(before), _DIGITS.split(last)
        for i in range(1, min(len(earlier), len(parts)), 2):
            parts[i] = str(2 * int(parts[i]) - int(earlier[i])).zfill(len(parts[i]))
        names.append("".join(parts))
    return names


def longer_traces(padded: Padded, header: Iterable[str]) -> list[Notice]:
    """Warn of a table whose columns go on past a channel's last."""
    if not (following := {name.casefold() for name in next_columns(padded)}):
        return []
    unread = [name for name in header if name.casefold() in following]
    message = f"Training's traces ended sooner, so no cell is read from {listed(unread)} on."
    return [Notice("unused_positions", message)] if unread else []


def longer_list(name: str, longest: int, positions: Iterable[int]) -> list[Notice]:
    """Warn of lists that go on past the last of the `positions` that a model reads."""
    if longest <= (n_read := 1 + max(positions)):
        return []
    message = (
        f"Column {quoted(name)} has lists of up to {longest:,} numbers, and the model reads only "
        f"the first {n_read:,}."
    )
    return [Notice("unused_positions", message)]


def padded_lists(name: str, shortest: int, longest: int) -> Notice:
    return Notice(
        "padded_lists",
        f"Column {quoted(name)} has lists of {shortest:,} to {longest:,} numbers. The shorter "
        "ones were padded with empty cells.",
    )


def short_list(name: str, shortest: int, longest: int, n_read: int, row: int) -> InvalidInput:
    return InvalidInput(
        "missing_columns" if longest < n_read else "uneven_lists",
        f"Column {quoted(name)} has a list of {shortest:,} numbers in row {row}, and the model "
        f"needs a list of {n_read:,} numbers. {WHOLE_LISTS}",
    )


WHOLE_LISTS = (
    "Only a model that learnt from lists of unequal lengths takes shorter ones. Send whole "
    "lists, with null where a value is unknown."
)
