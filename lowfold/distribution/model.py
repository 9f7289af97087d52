"""A stored generator of rows, and sampling from it under conditions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, count
from typing import Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats
from lowfold.card import ColumnType
from lowfold.distribution import generator as _transport  # noqa: F401 (a file may hold any kind)
from lowfold.distribution.autoregressive import generator as _autoregressive  # noqa: F401
from lowfold.distribution.clocks import Clock
from lowfold.distribution.columns import CategoryColumn, GeneratedColumn, decode
from lowfold.distribution.identifiers.made_up import Identifiers
from lowfold.distribution.row_filter import DRAWS_A_ROW, RowFilter, row_hashes
from lowfold.distribution.rules.ruleset import Rules
from lowfold.errors import InvalidInput, listed
from lowfold.storage import stored

BLOCK_ROWS = 4096
FEWEST_BLOCK_ROWS = 64
BLOCK_CELLS = 2**20
TRIAL_ROWS = 100_000
"""Rows drawn at most to learn how often the conditions are met."""
ENOUGH_HITS = 20
MOST_DRAWS = 20_000_000


class RowGenerator(Protocol):
    """A stored part that draws what `columns.decode` reads. `graph.draws.generated` exports it."""

    @property
    def n_outputs(self) -> int: ...

    def __call__(self, n_draws: int, random: np.random.Generator) -> Tensor:
        """Shapes: (at most draws, outputs)."""


@dataclass(frozen=True)
class CellCondition:
    """What a cell must be: one of some values, or inside one of some closed limits."""

    values: pd.Series | None = None
    limits: tuple[tuple[object, object], ...] = ()
    """Each is the least and the most, or None for no end."""

    def met(self, cells: pd.Series) -> Flags:
        marks = np.zeros(len(cells), np.bool_)
        if self.values is not None:
            among = cells.isin(self.values.dropna()) | (cells.isna() & self.values.hasnans)
            marks |= among.to_numpy(np.bool_, na_value=False)
        for least, most in self.limits:
            inside = cells.notna()
            inside &= True if least is None else cells >= least
            inside &= True if most is None else cells <= most
            marks |= inside.to_numpy(np.bool_, na_value=False)
        return marks


@dataclass(frozen=True)
class RowBlock:
    n_draws: int
    n_met: int
    """The rows that met the conditions, before any was withheld."""
    rows: pd.DataFrame


@stored("distribution")
class DistributionModel:
    """It stays in single precision: blocks have a fixed size, so a seed's rows do not change."""

    generator: RowGenerator
    columns: tuple[GeneratedColumn, ...]
    """The free columns, from which `rules` make whole rows."""
    withheld: Tensor
    """Hashes of rows that are never handed back. They confirm a guess, so no download has them."""
    filter: RowFilter | None = None
    """What withholds the real rows in their place, if the generator can land on one."""
    clocks: tuple[Clock, ...] = ()
    rules: Rules = Rules()
    identifiers: Identifiers = Identifiers()
    order: tuple[str, ...] = ()
    """The table's columns, identifiers too. Without it, they are `columns`."""

    @cached_property
    def types(self) -> dict[str, ColumnType]:
        """Each column of a drawn row, in the table's order. A clock is still a number."""
        types: dict[str, ColumnType] = {
            column.name: "category" if isinstance(column, CategoryColumn) else column.kind
            for column in self.columns
        }
        types.update(self.rules.types)
        return {name: types[name] for name in self.order or types if name in types}

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        categories = [column for column in self.columns if isinstance(column, CategoryColumn)]
        free = {c.name: tuple(level for level in c.levels if level is not None) for c in categories}
        return self.rules.levels(free)

    def without_row_hashes(self) -> Self:
        return replace(self, withheld=self.withheld[:0])

    def block_size(self, fewest: int = FEWEST_BLOCK_ROWS) -> int:
        return min(max(BLOCK_CELLS // self.generator.n_outputs, fewest), BLOCK_ROWS)

    def draw(self, n_draws: int, random: np.random.Generator) -> pd.DataFrame:
        """Return at most so many whole rows, of which none has been withheld."""
        with torch.no_grad():
            free = decode(self.columns, self.generator(n_draws, random), random)
        return self.rules.complete(free)[list(self.types)] if self.rules.types else free

    def blocks(
        self, seed: int, where: Mapping[str, CellCondition], size: int
    ) -> Iterator[RowBlock]:
        """Yield without end the rows that meet the conditions and are new."""
        for block in count():
            random = np.random.default_rng([seed, block])
            rows = self.draw(size, random)
            wanted, chances = np.ones(len(rows), np.bool_), random.random(len(rows))
            for name, condition in where.items():
                wanted &= condition.met(rows[name])
            yield RowBlock(size, int(wanted.sum()), self._new(rows[wanted], chances[wanted]))

    def sample(
        self,
        n_rows: int,
        seed: int,
        where: Mapping[str, CellCondition],
        fewest: int = FEWEST_BLOCK_ROWS,
    ) -> Iterator[pd.DataFrame]:
        """Return the rows in blocks. A request that cannot be met is refused before the first."""
        blocks = self.blocks(seed, where, self.block_size(fewest))
        trial, n_drawn, n_met, n_hits = [], 0, 0, 0
        enough, spare = min(n_rows, ENOUGH_HITS), DRAWS_A_ROW if self.filter else 1
        most = min(TRIAL_ROWS, 25 * BLOCK_CELLS // self.generator.n_outputs)
        # The draws that a filter turns away do not count against a condition.
        while n_hits < enough and n_drawn < most * (spare if n_met >= enough else 1):
            trial.append(block := next(blocks))
            n_drawn, n_met = n_drawn + block.n_draws, n_met + block.n_met
            n_hits += len(block.rows)
        if n_hits < n_rows and (n_hits < enough or n_rows * n_drawn > spare * MOST_DRAWS * n_hits):
            raise _too_rare(n_rows, n_drawn, n_hits, where, withholds=n_met > n_hits)
        return self._finished((block.rows for block in chain(trial, blocks)), n_rows, seed)

    def frame(self, n_rows: int, seed: int) -> pd.DataFrame:
        """Draw rows in the fewest blocks, since a block has a cost for each column."""
        return pd.concat(self.sample(n_rows, seed, {}, n_rows), ignore_index=True)

    def _new(self, rows: pd.DataFrame, chances: Floats) -> pd.DataFrame:
        if len(self.withheld) and len(rows):
            return rows[~np.isin(row_hashes(rows), self.withheld.numpy())]
        if self.filter and len(rows):
            keys = row_hashes(rows[list(self.filter.names)], rounded=True)
            return rows[self.filter.passes(keys, chances)]
        return rows

    def _finished(
        self, blocks: Iterator[pd.DataFrame], n_rows: int, seed: int
    ) -> Iterator[pd.DataFrame]:
        first = 0
        while first < n_rows:
            if len(rows := next(blocks)[: n_rows - first].reset_index(drop=True)):
                for clock in self.clocks:
                    rows[clock.name] = clock.texts(rows[clock.name])
                if self.identifiers.names:
                    made_up = self.identifiers.cells(first, len(rows), seed)
                    rows = pd.concat([rows, made_up], axis=1)[list(self.order)]
                first += len(rows)
                yield rows


def _too_rare(
    n_rows: int, n_drawn: int, n_hits: int, where: Mapping[str, CellCondition], withholds: bool
) -> InvalidInput:
    what = f"meet the condition on {listed(where)}" if where else "keep the table's rules"
    what += " and are certain to be no real row" if withholds else ""
    remedy = "Ask for fewer rows or a wider condition"
    if any(asked.values is not None for asked in where.values()):
        remedy += '; for a number, a range such as {"min": 1, "max": 2}'
    return InvalidInput(
        "too_rare",
        f"Only {n_hits:,} of {n_drawn:,} generated rows {what}, which is too few to give "
        f"{n_rows:,}. {remedy}.",
    )
