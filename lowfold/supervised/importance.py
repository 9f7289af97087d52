"""How much each column matters, by shuffling it among held-out rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control
from lowfold.learners.sample import Sample
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.blend import Blend

MOST_COLUMNS = 30
"""Columns that are shuffled and reported. Of more, those with the steepest slopes are taken."""
FEWEST_COLUMNS = 5
MOST_ROWS = 400
MOST_CELLS = 2**20


@dataclass(frozen=True)
class Importance:
    """How much the model leans on one column."""

    column: str
    """The column's name."""
    importance: float
    """The rise in held-out loss when the column is shuffled: log loss, or squared error as a
    share of the target's variance. Columns that stand in for each other may all score low."""


def column_importance(
    blend: Blend, encoder: Encoder, held_out: Sample, control: Control
) -> list[Importance]:
    sample = held_out.at_most(min(max(MOST_CELLS // held_out.rows.shape[1], 100), MOST_ROWS))
    rows, names = sample.rows, encoder.columns
    sources = torch.tensor(encoder.sources, dtype=torch.long, device=rows.device)
    slopes = rows.new_zeros(len(names)).index_add_(0, sources, _sensitivity(blend, rows))
    order = torch.from_numpy(control.random("importance").permutation(len(rows))).to(rows.device)
    # Each row takes the cell of the next in a random ring, so none keeps its own.
    shuffled = torch.empty_like(rows).index_copy_(0, order, rows[order.roll(1)])

    def loss(changed: Tensor) -> float:
        return float(sample.losses(in_batches(blend, changed)).mean())

    found: list[Importance] = []
    before = loss(rows)
    for column in np.argsort(-slopes.cpu().numpy(), kind="stable")[:MOST_COLUMNS]:
        if len(found) >= FEWEST_COLUMNS and control.late():
            break
        rise = loss(torch.where(sources == int(column), shuffled, rows)) - before
        found.append(Importance(names[column], rise))
    return sorted(found, key=lambda one: -one.importance)


def _sensitivity(blend: Blend, rows: Tensor) -> Tensor:
    """Return each input's first-order effect on the outputs, along one random mix a row."""
    with torch.enable_grad():
        given = rows.clone().requires_grad_()
        scores = blend(given)
        signs = torch.randn(scores.shape, generator=torch.Generator().manual_seed(0)).sign()
        slopes = torch.autograd.grad(scores, given, signs.to(scores))[0]
    return slopes.square().mean(0) * rows.var(0, correction=0)
