"""The layouts that many of a column's values share: what may stand in each place."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from lowfold.distribution.identifiers.alphabets import DIGITS, alphabet_of, spoken
from lowfold.distribution.identifiers.reserved import KEEP

FEWEST_SHARING = 3
"""A layout that fewer values have could point to them."""
COMMON_WORD, FEWEST_WITH_WORD = 0.3, 10
"""A word such as "Street", or a run of first digits, is kept if so many of the values have it."""
MOST_LAYOUTS = 48
SCRAMBLED = 4
"""Values that switch between letters and digits so often have no pattern in where they do."""

Slots = tuple[str, ...]

_WORD = re.compile(r"([^\W\d_]+)")
_SWITCH = re.compile(r"[0-9](?=[A-Za-z])|[A-Za-z](?=[0-9])")


class Run(NamedTuple):
    """Characters of one alphabet, or else some that are kept."""

    characters: str
    is_kept: bool


class Layout(NamedTuple):
    slots: Slots
    n_values: int
    with_prefix: Slots
    """The same, with the first digits that all its values share."""


def find_layouts(values: Sequence[str]) -> list[Layout]:
    """Return the commonest layouts of some different values."""
    own = [part for value in values for part in value.split(KEEP)[::2]]
    mixed = _mixed_alphabets("".join(own)) if _are_scrambled(values) else ()
    words = set() if mixed else _common_words(values)
    # Values with the same runs, by the lengths of those runs.
    families: defaultdict[tuple[Run, ...], defaultdict[tuple[int, ...], list[str]]]
    families = defaultdict(lambda: defaultdict(list))
    for value in values:
        runs = list(_runs(value, words, mixed[0] if mixed else None))
        lengths = tuple(length for _, length in runs)
        families[tuple(run for run, _ in runs)][lengths].append(value.replace(KEEP, ""))
    layouts = [
        _layout(runs, lengths, members, mixed, len(values))
        for runs, family in families.items()
        if sum(map(len, family.values())) >= min(FEWEST_SHARING, max(len(values), 2))
        for lengths, members in _pooled(family).items()
    ]
    return sorted(layouts, key=lambda layout: -layout.n_values)[:MOST_LAYOUTS]


def lengthened(slots: Slots) -> Slots:
    """Add a place after the last that varies."""
    last = max(i for i, slot in enumerate(slots) if len(slot) > 1)
    added = DIGITS if slots[last].isdigit() else slots[last].lower()
    if len(slots[last]) < len(string.ascii_lowercase):
        added = spoken(added, "a" not in added)
    return (*slots[: last + 1], added, *slots[last + 1 :])


def _are_scrambled(values: Sequence[str]) -> bool:
    masks = {re.sub("[A-Za-z]", "a", re.sub("[0-9]", "0", value)) for value in values}
    switches = np.median([len(_SWITCH.findall(value)) for value in values])
    return bool(switches >= SCRAMBLED / 2 and len(masks) > min(len(values) / 4, MOST_LAYOUTS))


def _mixed_alphabets(text: str) -> Slots:
    """Return one for each case. With both in one place, two keys would be one value."""
    cases = [
        case for case in (string.ascii_lowercase, string.ascii_uppercase) if set(case) & set(text)
    ]
    is_hex = not re.search("[g-zG-Z]", text)
    return tuple(DIGITS + case[: 6 if is_hex else None] for case in cases)


def _common_words(values: Sequence[str]) -> set[str]:
    counts = Counter(word for value in values for word in set(_WORD.findall(value)))
    return {word for word, count in counts.items() if _is_common(count, len(values))}


def _is_common(count: int, n_values: int) -> bool:
    return count >= max(COMMON_WORD * n_values, FEWEST_WITH_WORD)


def _runs(value: str, words: set[str], mixed: str | None) -> Iterator[tuple[Run, int]]:
    def alphabet(character: str) -> str:
        is_mixed = character.isascii() and character.isalnum()
        return mixed if mixed and is_mixed else alphabet_of(character)

    for i, part in enumerate(value.split(KEEP)):
        for piece in filter(None, _WORD.split(part) if words and not i % 2 else [part]):
            if i % 2 or piece in words:
                yield Run(piece, True), len(piece)
            else:
                yield from ((Run(a, False), len(list(run))) for a, run in groupby(piece, alphabet))


def _pooled(family: dict[tuple[int, ...], list[str]]) -> dict[tuple[int, ...], list[str]]:
    """Give values whose lengths are rare the middle ones among them."""
    kept = {lengths: values for lengths, values in family.items() if len(values) >= FEWEST_SHARING}
    rare = [
        (lengths, v) for lengths, values in family.items() if lengths not in kept for v in values
    ]
    if len(rare) >= FEWEST_SHARING or not kept:
        middle = np.quantile([lengths for lengths, _ in rare], 0.5, axis=0, method="lower")
        lengths = tuple(middle.tolist())
        kept[lengths] = [*kept.get(lengths, []), *(value for _, value in rare)]
    return kept


def _layout(
    runs: tuple[Run, ...], lengths: tuple[int, ...], members: list[str], mixed: Slots, total: int
) -> Layout:
    slots: list[str] = []
    sounds = 0
    for (characters, is_kept), length in zip(runs, lengths, strict=True):
        at = len(slots)
        if is_kept:
            slots += characters
        elif characters in mixed:
            slots += [mixed[i % len(mixed)] for i in range(at, at + length)]
        elif characters == DIGITS:
            follows_digit = bool(at and slots[-1].isdigit())
            is_padded = follows_digit or (
                length > 1 and any(v[at : at + 1] == "0" for v in members)
            )
            slots += [DIGITS if is_padded else DIGITS[1:], *[DIGITS] * (length - 1)]
        elif characters.isupper() or len(characters) == 1:
            slots += [spoken(characters, 0) if length == 1 else characters] * length
        else:
            slots += [spoken(characters, sounds + i) for i in range(length)]
        sounds = int(characters.isupper() and not is_kept)
    is_common = _is_common(len(members), total)
    prefixed = _with_shared(slots, members, bool(mixed)) if is_common else tuple(slots)
    return Layout(tuple(slots), len(members), prefixed)


def _with_shared(slots: list[str], members: list[str], anywhere: bool) -> Slots:
    """Keep the characters that all values have: those in front, or a UUID's version."""
    shared = list(slots)
    for i, slot in enumerate(slots):
        seen = {value[i : i + 1] for value in members}
        if anywhere and seen == set("89ab"):
            shared[i] = "89ab"  # A UUID's variant.
        elif len(slot) > 1 and len(seen) == 1 and seen < set(slot):
            shared[i] = seen.pop()
        elif len(slot) > 1 and not anywhere:
            break
    return tuple(shared)
