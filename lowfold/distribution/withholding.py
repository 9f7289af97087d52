"""Puts a model together, and settles how it keeps the real rows back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Integers, spread_rows
from lowfold.distribution.columns import GeneratedColumn
from lowfold.distribution.filter_fit import fit_filter
from lowfold.distribution.landing import landing_rate
from lowfold.distribution.model import DistributionModel, RowGenerator
from lowfold.distribution.parts import are_common
from lowfold.distribution.row_filter import row_hashes
from lowfold.distribution.table import TrainingTable
from lowfold.errors import Notice, listed
from lowfold.storage import with_tensors

CHANCE_HITS = 0.2
SPIKES = 0.05
"""Common rows, such as one of zeros, are nobody's own. They are generated where together they are
over this share of the table, and so would be missed."""
TRIAL_BLOCKS, WIDE = 4, 32
"""So many blocks show where a generator lands. With more columns than that, one must do."""
MATCHED_CELLS = 2**22
NEVER = 2e-7
"""A generator that lands on a real row less often needs no filter, which slows it tenfold."""
FEWEST_NEW = 0.02
"""With a smaller share of new persons among the draws, withholding the real ones leaves none."""


@dataclass(frozen=True)
class GuardedModel:
    model: DistributionModel
    """It keeps the real rows back without their hashes, so its downloads do."""
    measured: DistributionModel
    """One with the same distribution, and no filter where that would only slow it."""
    warnings: list[Notice]


def assemble(
    table: TrainingTable, generator: RowGenerator, columns: tuple[GeneratedColumn, ...]
) -> DistributionModel:
    """Return the model, on the CPU, that gives whole rows and none of the table's own."""
    model = DistributionModel(
        generator,
        columns,
        torch.empty(0, dtype=torch.int64),
        rules=table.rules,
        identifiers=table.identifiers,
        order=table.names,
    )
    model = with_tensors(model, Tensor.cpu)
    return replace(model, withheld=torch.from_numpy(_own_rows(table, model)))


def guard(table: TrainingTable, model: DistributionModel) -> GuardedModel:
    """Give a generator that can land on a real row, or on a real person, a filter for them."""
    bare, warnings = model.without_row_hashes(), []
    drawn = pd.concat(_trial(bare), ignore_index=True)
    is_own = np.isin(row_hashes(table.cells), model.withheld.numpy())
    own, common = table.cells[is_own], table.cells[~is_own]
    if len(persons := _persons(table)) and _can_land(table, persons, drawn):
        if _lands(persons, drawn).mean() < 1 - FEWEST_NEW:
            own, common = persons, persons[:0]
        else:
            warnings.append(_real_persons(persons))
    if own is not persons and not (len(own) and _can_land(table, own, drawn)):
        return GuardedModel(model, model, warnings)
    guarded = replace(bare, filter=fit_filter(own, common, drawn))
    # A filter bends the distribution only where some rows are drawn again and again.
    bends = len(common) or _lands(own, drawn).any() or drawn[own.columns].duplicated().any()
    return GuardedModel(guarded, guarded if bends else model, warnings)


def _trial(bare: DistributionModel) -> Iterator[pd.DataFrame]:
    n_blocks = TRIAL_BLOCKS if len(bare.columns) <= WIDE else 1
    return (block.rows for block in islice(bare.blocks(0, {}, bare.block_size()), n_blocks))


def _own_rows(table: TrainingTable, bare: DistributionModel) -> Integers:
    """Return the hashes of the rows that are somebody's own.

    Where rows often repeat and the generator also lands on some that it never learnt, they repeat
    by chance. Withholding them would leave only the combinations that do not occur.
    """
    hashes = row_hashes(table.cells)
    drawn, unlearnt = row_hashes(next(_trial(bare))), np.unique(hashes[table.validation])
    distinct, counts = np.unique(hashes, return_counts=True)
    lands = np.isin(drawn, unlearnt).mean() * len(distinct) / len(unlearnt)
    owners = np.asarray(pd.Series(table.persons).groupby(hashes).nunique(), np.int64)
    common = are_common(owners, len(np.unique(table.persons)))
    common &= counts[common].sum() > SPIKES * len(hashes)
    lands_often = lands > CHANCE_HITS and 1 - len(distinct) / len(hashes) > CHANCE_HITS
    by_chance = _often_shared(counts[~common]) and (lands_often or table.repeats_by_chance)
    return distinct[~(common | by_chance)]


def _often_shared(counts: Integers) -> bool:
    """Say whether many rows have a twin, given how many there are of each."""
    return bool(counts[counts > 1].sum() > CHANCE_HITS * counts.sum())


def _persons(table: TrainingTable) -> pd.DataFrame:
    """Return each person's fixed attributes, or none if persons often share them by chance.

    Every real row holds one of these, so withholding them withholds the rows too.
    """
    if len(table.fixed) < 2:
        return table.cells[:0]
    cells = table.cells[list(table.fixed)]
    keys = pd.DataFrame({"person": table.persons, "key": row_hashes(cells, rounded=True)})
    keys = keys.drop_duplicates()
    return cells.iloc[
        [] if _often_shared(np.asarray(keys.key.value_counts(), np.int64)) else keys.index
    ]


def _lands(real: pd.DataFrame, drawn: pd.DataFrame) -> Flags:
    return np.isin(row_hashes(drawn[real.columns], rounded=True), row_hashes(real, rounded=True))


def _can_land(table: TrainingTable, real: pd.DataFrame, drawn: pd.DataFrame) -> bool:
    # A column that follows from others makes a match no less likely.
    free = real.columns.intersection(table.data.frame.columns, sort=False)
    free = free if len(free) else real.columns
    some = real[free].iloc[spread_rows(len(real), MATCHED_CELLS // len(free) + 1).numpy()]
    rate = landing_rate(some, drawn[free]) * len(real) / len(some)
    return rate > NEVER or bool(_lands(real, drawn).any())


def _real_persons(persons: pd.DataFrame) -> Notice:
    return Notice(
        "real_attributes",
        f"Generated rows give real persons' {listed(persons.columns)} together, since nearly every "
        "combination of them that the generator makes is somebody's. Put the column that tells "
        "persons apart in `identifiers`, or in `exclude`.",
    )
