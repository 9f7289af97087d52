"""A stored generator of rows, and sampling from it under conditions."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, count, islice
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers
from lowfold.distribution.columns import GeneratedColumn, decode
from lowfold.errors import InvalidInput, listed
from lowfold.preprocessing.encoder import hash_rows, number_cells
from lowfold.storage import stored

BLOCK_ROWS = 4096
FEWEST_BLOCK_ROWS = 64
BLOCK_CELLS = 2**20
TRIAL_ROWS = 100_000
"""Rows drawn at most to learn how often the conditions are met."""
ENOUGH_HITS = 20
CHECKED_BLOCKS = 4
MOST_DRAWS = 20_000_000


class RowGenerator(Protocol):
    """A stored part that draws what `columns.decode` reads. `graph.draws.generated` exports it."""

    @property
    def n_outputs(self) -> int: ...

    def __call__(self, n_draws: int, random: np.random.Generator) -> Tensor:
        """Shapes: (at most draws, outputs)."""


@dataclass(frozen=True)
class CellCondition:
    """What a cell must be: one of some values, or else inside closed limits."""

    values: pd.Series | None = None
    least: object = None
    most: object = None

    def met(self, cells: pd.Series) -> Flags:
        if self.values is not None:
            marks = cells.isin(self.values.dropna()) | (cells.isna() & self.values.hasnans)
        else:
            marks = cells.notna()
            marks &= True if self.least is None else cells >= self.least
            marks &= True if self.most is None else cells <= self.most
        return marks.to_numpy(np.bool_, na_value=False)


@stored("distribution")
class DistributionModel:
    """It stays in single precision: blocks have a fixed size, so a seed's rows do not change."""

    generator: RowGenerator
    columns: tuple[GeneratedColumn, ...]
    withheld: Tensor
    """Hashes of the table's rows, which are never handed back, except for very common ones."""

    def without_row_hashes(self) -> Self:
        return replace(self, withheld=self.withheld[:0])

    def needs_row_hashes(self) -> bool:
        """Say whether it lands on rows that it withholds, and so would give them away without."""
        trial = islice(self.without_row_hashes().blocks(0), CHECKED_BLOCKS)
        return any(np.isin(row_hashes(rows), self.withheld.numpy()).any() for _, rows in trial)

    def blocks(
        self, seed: int, fewest: int = FEWEST_BLOCK_ROWS
    ) -> Iterator[tuple[int, pd.DataFrame]]:
        """Yield without end how many rows were drawn, and those of them that are new."""
        size = min(max(BLOCK_CELLS // self.generator.n_outputs, fewest), BLOCK_ROWS)
        for block in count():
            random = np.random.default_rng([seed, block])
            with torch.no_grad():
                rows = decode(self.columns, self.generator(size, random), random)
            if len(self.withheld):
                rows = rows[~np.isin(row_hashes(rows), self.withheld.numpy())]
            yield size, rows

    def sample(
        self,
        n_rows: int,
        seed: int,
        where: Mapping[str, CellCondition],
        fewest: int = FEWEST_BLOCK_ROWS,
    ) -> Iterator[pd.DataFrame]:
        """Return the rows in blocks. A request that cannot be met is refused before the first."""
        blocks = ((size, _meeting(rows, where)) for size, rows in self.blocks(seed, fewest))
        trial, n_drawn, n_hits = [], 0, 0
        most = min(TRIAL_ROWS, 25 * BLOCK_CELLS // self.generator.n_outputs)
        while n_hits < min(n_rows, ENOUGH_HITS) and n_drawn < most:
            size, rows = next(blocks)
            trial.append(rows)
            n_drawn, n_hits = n_drawn + size, n_hits + len(rows)
        if n_hits < n_rows and (n_hits < ENOUGH_HITS or n_rows * n_drawn > MOST_DRAWS * n_hits):
            what = f"meet `where` on {listed(where)}" if where else "differ from the table's own"
            raise InvalidInput(
                "too_rare",
                f"Only {n_hits:,} of {n_drawn:,} generated rows {what}, which is too few to give "
                f"{n_rows:,}. Ask for fewer rows or a wider condition; for a number, a range such "
                'as {"min": 1, "max": 2}.',
            )
        return _first(chain(trial, (rows for _, rows in blocks)), n_rows)

    def frame(self, n_rows: int, seed: int) -> pd.DataFrame:
        """Draw rows in the fewest blocks, since a block has a cost for each column."""
        return pd.concat(self.sample(n_rows, seed, {}, n_rows), ignore_index=True)


def row_hashes(rows: pd.DataFrame) -> Integers:
    """Hash rows by their cells' values, whatever the types. Stored models depend on the result."""
    kinds = {str(name): dtype.kind for name, dtype in rows.dtypes.items()}
    names = [name for name, kind in kinds.items() if kind in "fiubM"]
    dates = [name for name in names if kinds[name] == "M"]
    hashes = hash_rows(number_cells(rows, names, dates))
    for name in rows.columns.difference(names, sort=False):
        codes, texts = pd.factorize(rows[name])
        checks = np.array([*(zlib.crc32(str(text).encode()) for text in texts), np.nan])
        hashes = hash_rows(checks[codes, None], hashes)
    return hashes


def _meeting(rows: pd.DataFrame, where: Mapping[str, CellCondition]) -> pd.DataFrame:
    for name, wanted in where.items():
        rows = rows[wanted.met(rows[name])]
    return rows


def _first(blocks: Iterator[pd.DataFrame], n_rows: int) -> Iterator[pd.DataFrame]:
    while n_rows:
        if len(rows := next(blocks)[:n_rows]):
            n_rows -= len(rows)
            yield rows
