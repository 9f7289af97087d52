"""Columns whose names count along something, as `a_0 … a_99`, `e[0] …` and `ch1_t0 …` do."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from lowfold.arrays import Floats

# A decimal, a date and a time of day each count as one number.
_NUMBER = re.compile(r"[0-9]+(?:[.,:/-][0-9]+)*")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]+)?")
_STEP = re.compile(r"(?<![a-z])(t|time|step|sample|frame|lag)[^a-z]*$", re.IGNORECASE)
_CHANNEL = re.compile(r"(?<![a-z])(c|ch|chan|channel|sensor|electrode|lead)[^a-z]?$", re.IGNORECASE)
_JOINS = " _.-:[]()"

Numbered = dict[int, list[str]]
"""For each column, the numbers in its name."""


def numbered_series(names: Mapping[int, str], shortest: int) -> Iterator[list[int]]:
    """Yield the columns of each series, in the order of their numbers, wherever they stand."""
    by_pattern: dict[tuple[str, ...], Numbered] = defaultdict(dict)
    for column, name in names.items():
        by_pattern[*_NUMBER.split(name)][column] = _NUMBER.findall(name)
    for words, numbered in by_pattern.items():
        if len(numbered) >= shortest:
            yield from _channels(*_without_false_decimals(words, numbered), shortest)


def series_axis(names: Sequence[str]) -> tuple[str, Floats]:
    """Return the rest of a series' names, and the number that counts along it: `nm` and 900...

    Where that is no plain number, or does not rise, the columns are counted from one.
    """
    pairs = zip(_NUMBER.finditer(names[0]), _NUMBER.findall(names[-1]), strict=False)
    along = next((first for first, last in pairs if first[0] != last), None)
    if along:
        before, after = names[0][: along.start()], names[0][along.end() :]
        numbers = [name.removeprefix(before).removesuffix(after) for name in names]
        if all(map(_PLAIN.fullmatch, numbers)):
            places = np.array(numbers, dtype=np.float64)
            if np.isfinite(places).all() and (np.diff(places) > 0).all():
                return f"{before.strip(_JOINS)} {after.strip(_JOINS)}".strip(), places
    return names[0][: along.start() if along else 0].strip(_JOINS), np.arange(
        1, len(names) + 1, dtype=np.float64
    )


def _without_false_decimals(
    words: Sequence[str], numbered: Numbered
) -> tuple[Sequence[str], Numbered]:
    """Where `ch1.1` stands beside `ch1.10`, the point parts two numbers."""
    last = {numbers[-1] for numbers in numbered.values()}
    if not all("." in number and _PLAIN.fullmatch(number) for number in last):
        return words, numbered
    if len(set(map(float, last))) == len(last):
        return words, numbered
    parted = {column: [*n[:-1], *n[-1].split(".")] for column, n in numbered.items()}
    return [*words[:-1], ".", words[-1]], parted


def _along(words: Sequence[str], numbered: Numbered, shortest: int) -> int:
    """Return which number counts along the series: by the word before it, or by its many values."""
    counts = [len(set(field)) for field in zip(*numbered.values(), strict=True)]

    def claim(i: int) -> tuple[bool, int, int, int]:
        said = bool(_STEP.search(words[i])) - bool(_CHANNEL.search(words[i]))
        return counts[i] >= shortest, said, counts[i], i

    return max(range(len(counts)), key=claim)


def _channels(words: Sequence[str], numbered: Numbered, shortest: int) -> list[list[int]]:
    """One number counts along the series, and any others name a channel."""
    along = _along(words, numbered, shortest)
    channels: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for column, numbers in numbered.items():
        channels[*numbers[:along], *numbers[along + 1 :]].append(column)
    if min(map(len, channels.values())) < shortest:
        return [list(numbered)]
    if not all(_PLAIN.fullmatch(numbers[along]) for numbers in numbered.values()):
        return list(channels.values())
    return [
        sorted(columns, key=lambda column: float(numbered[column][along]))
        for columns in channels.values()
    ]
