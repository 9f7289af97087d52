"""Finds values of a layout that no real cell has, in a form that gives no real cell away.

Checking each made-up value against hashes would let a model's holder confirm a guess. Here a model
knows only a coarse range, or a few remainders, that the real values happen to miss.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from numpy.typing import NDArray

from lowfold.arrays import Integers
from lowfold.distribution.identifiers.made_up import Shape, key_start

RANGES = 20
"""A free range ends on one of so many equal steps, and so not beside a real value."""
FREE_SHARE = 1 / 16
"""The most of the remainders that are kept, and so of the guesses that a model can rule out."""
PLENTY = 10**8
"""No more remainders are kept than give so many values."""
FEWEST_IN_CLASS = 4

_PUNCTUATION = re.compile(r"[\W_]+")


def bare(text: str) -> str:
    """Two spellings of a phone or an email are one value."""
    return _PUNCTUATION.sub("", text.casefold())


class RealValues:
    """Every identifier in a table, whatever its column."""

    def __init__(self, values: Iterable[str]) -> None:
        by_length: defaultdict[int, list[str]] = defaultdict(list)
        for text in map(bare, values):
            by_length[len(text)].append(text)
        self._characters: dict[int, NDArray[np.uint32]] = {
            length: np.array(texts).view(np.uint32).reshape(-1, length)
            for length, texts in by_length.items()
            if length
        }

    def unused(self, slots: tuple[str, ...]) -> Shape:
        """Return the most values of this layout that are safe to make up. There may be none."""
        size, keys = math.prod(map(len, slots[key_start(slots) :])), self._keys(slots)
        shapes = _free_range(slots, keys, size), _free_remainders(slots, keys, size)
        return max(shapes, key=lambda shape: shape.count)

    def _keys(self, slots: tuple[str, ...]) -> Integers:
        """Return the keys of the real values that the layout could spell."""
        places = [(i, choices) for i, slot in enumerate(slots) if (choices := bare(slot))]
        if (characters := self._characters.get(len(places))) is None:
            return np.zeros(0, np.int64)
        start, rows = key_start(slots), np.arange(len(characters))
        keys = np.zeros(len(rows), np.int64)
        for column, (i, choices) in enumerate(places):
            codes = np.array([ord(choice) for choice in choices])
            positions = np.full(codes.max() + 2, -1)
            positions[codes] = np.arange(len(codes))
            chosen = positions[characters[rows, column].clip(max=len(positions) - 1)]
            keys = keys * len(choices) + chosen if i >= start else keys
            rows, keys = rows[chosen >= 0], keys[chosen >= 0]
        return keys


def _free_range(slots: tuple[str, ...], keys: Integers, size: int) -> Shape:
    """This suits values that were handed out in order."""
    step = -(-size // RANGES)
    taken = np.concatenate([[-1], np.unique(keys // step), [RANGES]])
    widest = int(np.diff(taken).argmax())
    start, end = int(taken[widest] + 1) * step, min(int(taken[widest + 1]) * step, size)
    return Shape(slots, start, 1, torch.zeros(1, dtype=torch.int64), max(end - start, 0))


def _free_remainders(slots: tuple[str, ...], keys: Integers, size: int) -> Shape:
    """This suits values that were drawn at random."""
    modulus = max(len(keys) // 4, round(1 / FREE_SHARE))
    while modulus * FEWEST_IN_CLASS <= size:
        # A factor of the alphabets' sizes would leave a pattern in the last character.
        while math.gcd(modulus, 2 * 3 * 5 * 13) != 1:
            modulus += 1
        free = np.flatnonzero(np.bincount(keys % modulus, minlength=modulus) == 0)
        if len(free) >= (most := int(FREE_SHARE * modulus)):
            n_kept = min(most, -(-PLENTY * modulus // size))
            residues = np.sort(np.random.default_rng(0).choice(free, n_kept, replace=False))
            return Shape(slots, 0, modulus, torch.from_numpy(residues), size // modulus * n_kept)
        modulus += modulus // 8
    return Shape(slots, 0, 1, torch.zeros(1, dtype=torch.int64), 0)
