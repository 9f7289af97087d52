"""How much each column matters, by shuffling it among held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches
from lowfold.control import Control
from lowfold.learners.sample import LabelledSample
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.blend import Blend
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

MOST_COLUMNS = 30
"""Columns that are shuffled and reported. Of more, a cheaper measure picks so many."""
FEWEST_COLUMNS = 5
MOST_ROWS = 400
MOST_CELLS = 2**20


@dataclass(frozen=True)
class Importance:
    """How much the model leans on one column."""

    column: str
    """The column's name."""
    importance: float
    """The rise in held-out loss when the column is shuffled: log loss or, for numbers, the
    fitted loss as a share of the best constant's. Columns that stand in for each other
    may all score low."""


def held_out_importance(
    data: EncodedTable, validation: Validation, control: Control
) -> list[Importance]:
    held_out = data.sample(validation.splits[0].test, control)
    rises = column_importance(validation.trials[0].blend, data.encoder, held_out, control)
    if not data.loss.reweighted:
        return rises
    targets = data.target.outputs(data.rates).double()
    shares = torch.from_numpy(data.learning_weights / data.learning_weights.sum())
    constant = data.loss.best_constant(targets, shares).expand_as(targets)
    unit = float(shares @ data.loss(constant, targets)) or 1.0
    return [Importance(rise.column, rise.importance / unit) for rise in rises]


def column_importance(
    blend: Blend, encoder: Encoder, held_out: LabelledSample, control: Control
) -> list[Importance]:
    sample = held_out.at_most(min(max(MOST_CELLS // held_out.rows.shape[1], 100), MOST_ROWS))
    rows, names = sample.rows, encoder.columns
    sources = torch.tensor(encoder.sources, dtype=torch.long, device=rows.device)
    order = torch.from_numpy(control.random("importance").permutation(len(rows))).to(rows.device)
    # Each row takes the cell of the next in a random ring, so none keeps its own.
    shuffled = torch.empty_like(rows).index_copy_(0, order, rows[order.roll(1)])

    before = float(sample.losses(in_batches(blend, rows)).mean())

    def rise(columns: Integers) -> float:
        marks = torch.isin(sources, torch.from_numpy(columns).to(rows.device))
        scores = in_batches(blend, torch.where(marks, shuffled, rows))
        return float(sample.losses(scores).mean()) - before

    if blend.differentiable:
        effects = rows.new_zeros(len(names)).index_add_(0, sources, _sensitivity(blend, rows))
        effects[[names.index(text.name) for text in encoder.texts]] = torch.inf  # No gradient.
        likeliest = np.argsort(-effects.cpu().numpy(), kind="stable")[:MOST_COLUMNS]
    else:
        likeliest = _by_halving(rise, len(names))
    measured: list[Importance] = []
    for column in likeliest:
        if len(measured) >= FEWEST_COLUMNS and control.late():
            break
        measured.append(Importance(names[column], rise(np.array([column]))))
    return sorted(measured, key=lambda entry: -entry.importance)


def _by_halving(rise: Callable[[Integers], float], n_columns: int) -> Integers:
    """Shuffle the columns in blocks, and keep the half that matter most, until few are left."""
    columns, n_blocks = np.arange(n_columns), 2 * MOST_COLUMNS
    while True:
        blocks = sorted(
            np.array_split(columns, min(n_blocks, len(columns))), key=rise, reverse=True
        )
        columns = np.concatenate(blocks[:MOST_COLUMNS])
        if len(columns) <= MOST_COLUMNS:
            return columns


def _sensitivity(blend: Blend, rows: Tensor) -> Tensor:
    """Return each input's first-order effect on the outputs, along one random mix a row."""
    with torch.enable_grad():
        given = rows.clone().requires_grad_()
        scores = blend(given)
        signs = torch.randn(scores.shape, generator=torch.Generator().manual_seed(0)).sign()
        gradients = torch.autograd.grad(scores, given, signs.to(scores))[0]
    return gradients.square().mean(0) * rows.var(0, correction=0)
