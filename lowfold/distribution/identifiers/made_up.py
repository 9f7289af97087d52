"""What a model keeps of its identifier columns, and the values that it makes up for them."""

import math
from typing import Literal

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.preprocessing.hashing import hashed_draws
from lowfold.storage import stored

CellType = Literal["text", "integer", "number"]

MOST_KEYS = 2**42
"""A key times 2**20 must fit in 64 bits."""


def key_start(slots: tuple[str, ...]) -> int:
    """Return the first of the last slots, which spell a value's key as the digits of a number."""
    start, size = len(slots), 1
    while start and (size := size * len(slots[start - 1])) <= MOST_KEYS:
        start -= 1
    return start


@stored("identifier_shape")
class Shape:
    """Values of one layout whose keys no real value has: `start + modulus * i + residue`."""

    slots: tuple[str, ...]
    """The choices for each character. Punctuation has one."""
    start: int
    modulus: int
    residues: Tensor
    count: int
    """How many such keys there are."""

    def values(self, turns: Integers, random: np.random.Generator) -> np.ndarray:
        """Return the value for each turn. The first `count` turns all give different ones."""
        laps, places = np.divmod(_shuffled(turns, self.count, random), len(self.residues))
        keys = self.start + self.modulus * laps + self.residues.numpy()[places]
        start = key_start(self.slots)
        draws = hashed_draws(turns + random.integers(2**62), start)
        characters = np.empty((len(turns), len(self.slots)), "U1")
        for i, slot in reversed(list(enumerate(self.slots))):
            if i >= start:
                keys, chosen = np.divmod(keys, len(slot))
            else:
                chosen = (draws[:, i] * len(slot)).astype(np.int64)
            characters[:, i] = np.array(list(slot))[chosen]
        return characters.view(f"U{len(self.slots)}")[:, 0]


@stored("identifier_column")
class IdentifierColumn:
    name: str
    type: CellType
    shapes: tuple[Shape, ...]
    shares: tuple[int, ...]
    """In each round of rows, how many are empty, and then how many have each shape."""
    longer: tuple[Shape, ...]
    """Ever longer shapes, for the rows whose own has run out. With none, values repeat."""
    gaps: int
    """The same number for columns that are empty together."""

    def cells(self, rows: Integers, seed: int, position: int) -> pd.Series:
        # A row's value follows from its number alone, so that a stream can be cut anywhere.
        dealer, ends = np.random.default_rng([seed, self.gaps]), np.cumsum(self.shares)
        rounds, order = rows // ends[-1], dealer.permutation(int(ends[-1]))
        cuts = hashed_draws(rounds + dealer.integers(2**62), 1)[:, 0] * ends[-1]
        places = order[(rows + cuts.astype(np.int64)) % ends[-1]]
        chosen = np.searchsorted(ends, places, side="right")
        turns = (rounds + 1) * np.array(self.shares)[chosen] + places - ends[chosen]
        if self.longer:
            spent = turns >= np.array([np.inf, *(shape.count for shape in self.shapes)])[chosen]
            steps = np.searchsorted([shape.count for shape in self.longer[:-1]], rows, "right")
            chosen, turns = np.where(spent, len(ends) + steps, chosen), np.where(spent, rows, turns)
        shapes, is_text = (*self.shapes, *self.longer), self.type == "text"
        values = np.zeros(len(rows), object if is_text else np.int64)
        for i in np.unique(chosen[chosen > 0]).tolist():
            random = np.random.default_rng([seed, position, i])
            values[chosen == i] = shapes[i - 1].values(turns[chosen == i], random)
        if is_text:
            return pd.Series(np.where(chosen > 0, values, np.array(None)), dtype="string")
        numbers = pd.Series(pd.arrays.IntegerArray(values, chosen == 0))
        return numbers if self.type == "integer" else numbers.astype(np.float64)


@stored("identifiers")
class Identifiers:
    """It holds the shapes of the real values, and none of them."""

    columns: tuple[IdentifierColumn, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    def cells(self, first: int, n_rows: int, seed: int) -> pd.DataFrame:
        """Return made-up values for so many rows of a seed's stream, from row `first` on."""
        rows = np.arange(first, first + n_rows)
        cells = {column.name: column.cells(rows, seed, i) for i, column in enumerate(self.columns)}
        return pd.DataFrame(cells, index=pd.RangeIndex(n_rows))


def _shuffled(turns: Integers, count: int, random: np.random.Generator) -> Integers:
    """Map the numbers below `count` onto themselves, by a stride that has no factor of it."""
    stride = int(count * random.uniform(0.2, 0.8))
    while math.gcd(stride, count) != 1:
        stride += 1
    high, low = np.divmod(turns, 2**20)
    jumps = high * (stride * 2**20 % count) + low * stride
    return np.asarray((jumps + random.integers(count)) % count)
