"""Columns whose names count along something, as `a_0 … a_99`, `e[0] …` and `ch1_t0 …` do."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

# A decimal, a date and a time of day each count as one number.
_NUMBER = re.compile(r"[0-9]+(?:[.,:/-][0-9]+)*")
_PLAIN = re.compile(r"[0-9]+(?:\.[0-9]+)?")

Numbered = dict[int, list[str]]
"""For each column, the numbers in its name."""


def numbered_series(names: Mapping[int, str], shortest: int) -> Iterator[list[int]]:
    """Yield the columns of each series, in the order of their numbers, wherever they stand."""
    by_pattern: dict[str, Numbered] = defaultdict(dict)
    for column, name in names.items():
        by_pattern[_NUMBER.sub("0", name)][column] = _NUMBER.findall(name)
    for numbered in by_pattern.values():
        if len(numbered) >= shortest:
            yield from _channels(numbered, shortest)


def _channels(numbered: Numbered, shortest: int) -> list[list[int]]:
    """The number with the most values counts along the series, and any others name a channel."""
    counts = [len(set(field)) for field in zip(*numbered.values(), strict=True)]
    along = max(reversed(range(len(counts))), key=counts.__getitem__)
    channels: dict[tuple[str, ...], list[int]] = defaultdict(list)
    for column, numbers in numbered.items():
        channels[*numbers[:along], *numbers[along + 1 :]].append(column)
    lengths = {len(columns) for columns in channels.values()}
    if len(lengths) > 1 or min(lengths) < shortest:
        return [list(numbered)]
    if not all(_PLAIN.fullmatch(numbers[along]) for numbers in numbered.values()):
        return list(channels.values())
    return [
        sorted(columns, key=lambda column: float(numbered[column][along]))
        for columns in channels.values()
    ]
