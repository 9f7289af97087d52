"""Real or generated rows, in the two forms that they are measured in."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from torch import Tensor

from lowfold.arrays import CACHED_CELLS, Floats, Integers
from lowfold.distribution.fidelity import as_points
from lowfold.preprocessing.categories import EMPTY
from lowfold.preprocessing.encoder import Encoder, hash_rows


@dataclass(frozen=True)
class Sample:
    encoder: Encoder
    frame: pd.DataFrame
    persons: Integers
    """Each row's person. A generated row is a person of its own."""

    def __len__(self) -> int:
        return len(self.frame)

    @cached_property
    def cells(self) -> Floats:
        """(rows, the encoder's columns): numbers unclipped, a level by its rank, NaN for empty."""
        levels = [c.known.find(self.frame[c.name]) for c in self.encoder.categories]
        codes = [np.where(level == EMPTY, np.nan, level) for level in levels]
        cells = self.encoder.cells(self.frame)
        cells = np.column_stack([cells, *codes]) if codes else cells
        cells[np.isinf(cells)] = np.nan
        return cells

    @cached_property
    def hashes(self) -> Integers:
        return hash_in_blocks(self.cells)

    @cached_property
    def points(self) -> Tensor:
        """(rows, inputs), at the geometry's distances."""
        return as_points(self.encoder, self.frame)


def hash_in_blocks(rows: NDArray[np.floating]) -> Integers:
    """Hash a few rows at a time, since the steps of a hash each copy what they are given."""
    blocks = np.array_split(rows, min(rows.size // CACHED_CELLS + 1, len(rows)))
    return np.concatenate([hash_rows(block.astype(np.float64)) for block in blocks])
