"""Which real rows a generator must never hand back."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.distribution.columns import GeneratedColumn
from lowfold.distribution.model import DistributionModel, RowGenerator, row_hashes
from lowfold.distribution.table import TrainingTable
from lowfold.storage import with_tensors

CHANCE_HITS = 0.2
COMMON = 0.01
"""A row that is this share of the table, such as one of zeros, is a spike and nobody's own."""


def assemble(
    table: TrainingTable, generator: RowGenerator, columns: tuple[GeneratedColumn, ...]
) -> DistributionModel:
    """Return the model, on the CPU, that gives whole rows and none of the table's own."""
    model = DistributionModel(generator, columns, torch.empty(0, dtype=torch.int64))
    model = with_tensors(model, Tensor.cpu)
    return replace(model, withheld=_withheld_rows(table, model))


def _withheld_rows(table: TrainingTable, model: DistributionModel) -> Tensor:
    """Return the hashes of the rows that are somebody's own.

    Where rows often repeat and the generator also lands on some that it never learnt, they repeat
    by chance. Withholding them would leave only the combinations that do not occur.
    """
    hashes = row_hashes(table.cells)
    drawn, unlearnt = row_hashes(next(model.blocks(0))[1]), np.unique(hashes[table.validation])
    distinct, counts = np.unique(hashes, return_counts=True)
    lands = np.isin(drawn, unlearnt).mean() * len(distinct) / len(unlearnt)
    by_chance = lands > CHANCE_HITS and 1 - len(distinct) / len(hashes) > CHANCE_HITS
    common = counts >= max(COMMON * len(hashes), 10)
    return torch.from_numpy(distinct[~(common | by_chance | table.repeats_by_chance)])
