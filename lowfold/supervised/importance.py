"""How much each column matters, by shuffling it among held-out rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches
from lowfold.control import Control
from lowfold.learners.sample import LabelledSample
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.blend import Blend, Component
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

MOST_COLUMNS = 30
"""Columns that are shuffled and reported. Of more, a cheaper measure picks so many."""
FEWEST_COLUMNS = 5
MOST_ROWS = 400
MOST_CELLS = 2**20
MOSTLY_SLIDES = 0.5
"""Where filters that slide have this share of the blend, a channel counts as one column."""


@dataclass(frozen=True)
class Importance:
    """How much the model leans on one column."""

    column: str
    """The column's name."""
    importance: float
    """The rise in held-out loss when the column is shuffled: log loss or, for numbers, the
    fitted loss as a share of the best constant's. Columns that stand in for each other
    may all score low."""
    last_column: str | None = None
    """Where the model looks for patterns anywhere along a signal, each channel is shuffled whole,
    from `column` to this one."""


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
    return [replace(rise, importance=rise.importance / unit) for rise in rises]


def column_importance(
    blend: Blend, encoder: Encoder, held_out: LabelledSample, control: Control
) -> list[Importance]:
    sample = held_out.at_most(min(max(MOST_CELLS // held_out.rows.shape[1], 100), MOST_ROWS))
    rows, names = sample.rows, encoder.columns
    sources = torch.tensor(encoder.sources, dtype=torch.long, device=rows.device)
    order = torch.from_numpy(control.random("importance").permutation(len(rows))).to(rows.device)
    # Each row takes the cell of the next in a random ring, so none keeps its own.
    shuffled = torch.empty_like(rows).index_copy_(0, order, rows[order.roll(1)])

    lasts: dict[int, str] = {}
    channels = [run.to(rows.device) for signal in encoder.signals for run in signal.columns]
    if sum(part.share for part in blend.components if part.transform.slides) >= MOSTLY_SLIDES:
        for channel in channels:
            first, last = sources[channel[[0, -1]]].tolist()
            sources[torch.isin(sources, channel)] = first  # With their flags of empty cells.
            lasts[first] = names[last]
    elif channels:
        blend = _with_signals_held(blend, rows, torch.cat(channels))
    before = float(sample.losses(in_batches(blend, rows)).mean())

    def rise(columns: Integers) -> float:
        marks = torch.isin(sources, torch.from_numpy(columns).to(rows.device))
        scores = in_batches(blend, torch.where(marks, shuffled, rows))
        return float(sample.losses(scores).mean()) - before

    likeliest = sources.unique().cpu().numpy() if lasts else np.arange(len(names))
    n_sure = MOST_COLUMNS if lasts else 0  # With sliding filters, ranking costs more than it saves.
    if len(likeliest) > n_sure and blend.differentiable:
        effects = rows.new_zeros(len(names)).index_add_(0, sources, _sensitivity(blend, rows))
        effects[[names.index(text.name) for text in encoder.texts]] = torch.inf  # No gradient.
        likeliest = likeliest[np.argsort(-effects.cpu().numpy()[likeliest], kind="stable")]
    elif len(likeliest) > n_sure:
        likeliest = _by_halving(rise, likeliest)
    measured: list[Importance] = []
    for column in likeliest[:MOST_COLUMNS]:
        if len(measured) >= FEWEST_COLUMNS and control.late():
            break
        measured.append(Importance(names[column], rise(np.array([column])), lasts.get(column)))
    return sorted(measured, key=lambda entry: -entry.importance)


@dataclass(frozen=True, eq=False)
class _Held(Component):
    """Reads some inputs from fixed rows, whatever it is given."""

    rows: Tensor
    held: Tensor

    def __call__(self, rows: Tensor) -> Tensor:
        return super().__call__(rows.index_copy(1, self.held, self.rows[:, self.held]))


def _with_signals_held(blend: Blend, rows: Tensor, held: Tensor) -> Blend:
    """To filters that slide, another row's cell is only a spike, and says nothing of its column."""
    parts = (
        _Held(**vars(part), rows=rows, held=held) if part.transform.slides else part
        for part in blend.components
    )
    return replace(blend, components=tuple(parts))


def _by_halving(rise: Callable[[Integers], float], columns: Integers) -> Integers:
    """Shuffle the columns in blocks, and keep the half that matter most, until few are left."""
    n_blocks = 2 * MOST_COLUMNS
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
