"""Sparse rows that travel with a dense matrix, each of whose rows holds a reference to one.

Rows are split, shuffled and moved between devices as one tensor. A reference is two of its inputs,
so it follows its row through all of that, and a long text widens no other row.
"""

import threading
from dataclasses import dataclass
from weakref import WeakValueDictionary

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor

from lowfold.arrays import Floats, Integers

REFERENCE_WIDTH = 2
EXACT = 2**24
"""Single precision holds every whole number below this."""
UNIT = 2.0**-50
"""References count in this, so whatever reads them as numbers sees nothing."""


@dataclass(frozen=True)
class SparseRows:
    """The matrix `left @ right`, which has many more cells than its two factors."""

    left: csr_array
    right: csr_array

    def take(self, rows: Integers) -> "SparseRows":
        return SparseRows(self.left[rows], self.right)

    def among(self, columns: Integers) -> "SparseRows":
        return SparseRows(self.left, self.right[:, columns])

    def has(self, columns: Integers) -> Floats:
        """Return one where a row has one of these columns. Shapes: -> (rows, len(columns))."""
        return np.asarray((self.left @ self.right[:, columns]).toarray() > 0, np.float64)

    def n_uses(self) -> Integers:
        """Count the terms that add up to each column."""
        by_factor = np.bincount(self.left.indices, minlength=self.left.shape[1])
        by_cell = np.repeat(by_factor, np.diff(self.right.indptr))
        return np.bincount(self.right.indices, by_cell, self.right.shape[1]).astype(np.int64)

    def times(self, weights: NDArray[np.floating]) -> NDArray[np.floating]:
        """Shapes: (columns, any) -> (rows, any)."""
        return np.asarray(self.left @ (self.right @ weights))

    def combined(self, coefficients: NDArray[np.floating]) -> NDArray[np.floating]:
        """Return sums of the rows. Shapes: (rows, any) -> (columns, any)."""
        return np.asarray(self.right.T @ (self.left.T @ coefficients))


_referred: WeakValueDictionary[int, SparseRows] = WeakValueDictionary()
_lock = threading.Lock()


def refer(rows: SparseRows, which: Integers, seed: int) -> Tensor:
    """Return (len(which), 2) references, which are good for as long as `rows` is kept."""
    with _lock:
        while _referred.setdefault(seed % EXACT, rows) is not rows:
            seed += 1
    return torch.from_numpy(np.column_stack([np.full(len(which), seed % EXACT), which]) * UNIT)


def follow(references: Tensor) -> SparseRows:
    """Return the rows that some references from one call of `refer` stand for."""
    keys, which = (references.detach().cpu().double().numpy() / UNIT).round().astype(np.int64).T
    if np.ptp(keys) or (rows := _referred.get(int(keys[0]))) is None:
        raise LookupError("The rows must come from one `Encoded`, whose `ngrams` are still kept.")
    return rows.take(which)
