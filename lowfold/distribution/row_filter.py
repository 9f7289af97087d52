"""Hashes of whole rows, and a filter that blocks the real ones but cannot say which they are."""

import zlib

import numpy as np
import pandas as pd
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.preprocessing.encoder import hash_rows, number_cells
from lowfold.storage import stored

DRAWS_A_ROW = 10
"""One row in so many passes. More would slow sampling, and fewer would tell more: being blocked
tells the table's rows from others with an AUC of 0.5 + 1 / (2 * this)."""
SPLITTER = 2.0**16 + 1
"""Veltkamp's factor, which rounds off a double's last 16 bits."""


@stored("row_filter")
class RowFilter:
    """A Bloom filter of one hash, overfilled on purpose: about two real rows share each bucket.

    Exact hashes would confirm a guess at a row, and so would the holes that they leave in a large
    sample. This holds half a bit for each real row, and blocks most other rows too.
    """

    names: tuple[str, ...]
    """The columns that it reads."""
    salt: int
    open: Tensor
    """(buckets,): those that let a row pass. No real row falls in one."""
    common: Tensor
    """The keys of rows so frequent that they are nobody's own."""
    common_share: float
    """These pass by chance, as often as the other rows do, so that they keep their frequency."""

    def passes(self, keys: Integers, chances: Floats) -> Flags:
        is_open = self.open.numpy()[buckets(keys, self.salt, len(self.open))]
        return np.where(np.isin(keys, self.common.numpy()), chances < self.common_share, is_open)


def buckets(keys: Integers, salt: int, count: int) -> Integers:
    salted = hash_rows(np.empty((len(keys), 0)), keys + salt).view(np.uint64)
    return (salted % np.uint64(count)).astype(np.int64)


def row_hashes(rows: pd.DataFrame, *, rounded: bool = False) -> Integers:
    """Hash rows by their cells' values, whatever the types. Stored models depend on the result.

    A filter's keys are `rounded`, so that 0.1 + 0.2 is the same cell as 0.3.
    """
    kinds = {str(name): dtype.kind for name, dtype in rows.dtypes.items()}
    names = [name for name, kind in kinds.items() if kind in "fiubM"]
    cells = number_cells(rows, names, [name for name in names if kinds[name] == "M"])
    hashes = hash_rows(_rounded(cells) if rounded else cells)
    for name in rows.columns.difference(names, sort=False):
        codes, texts = pd.factorize(rows[name])
        checks = np.array([*(text_hash(str(text)) for text in texts), np.nan])
        hashes = hash_rows(checks[codes, None], hashes)
    return hashes


def text_hash(text: str) -> int:
    return zlib.crc32(text.encode())


@np.errstate(over="ignore", invalid="ignore")
def _rounded(cells: Floats) -> Floats:
    split = cells * SPLITTER
    return np.where(cells == cells.round(), cells, split - (split - cells))
