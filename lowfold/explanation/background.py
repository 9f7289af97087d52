"""Made-up rows that are distributed as the training rows were, from what a model stores."""

import math

import numpy as np
import torch
from torch import Tensor

from lowfold.drift.numbers import NumberSummaries
from lowfold.explanation.subjects import Subject
from lowfold.preprocessing.cycles import DAY, WEEK
from lowfold.preprocessing.encoder import Encoder


def draw_background(subject: Subject, determined: Tensor, n_rows: int) -> Tensor:
    """Draw from the charts, and then give each column its own kind of cell and distribution.

    The `determined` columns stay on the charts' planes, since noise would put spikes in a
    spectrum. Rows of one chart are adjacent. Shapes: (columns,) of flags -> (rows, inputs).
    """
    encoder, ellipsoids = subject.encoder, subject.support.ellipsoids
    random, mean = np.random.default_rng(0), ellipsoids.mean
    rows, across = ellipsoids.draw(n_rows, random)
    rows += across * ~determined[encoder.sources]
    rows += mean - rows.mean(0)
    free = (~determined[: len(encoder.numbers)]).nonzero()[:, 0]
    if subject.numbers is None:
        cells = _within_range(encoder, rows[:, free], free)
    else:
        cells = _quantiles(subject.numbers, _levels(rows[:, free], random), free)
        mean = mean.index_copy(0, free, torch.from_numpy(subject.numbers.histograms.mean)[free])
    rows[:, free] = cells + mean[free] - cells.mean(0)
    _wind_cycles(encoder, rows, random)
    _switch_flags(encoder, rows, mean, random)
    return subject.with_times(rows)


def _untied(cells: Tensor, random: np.random.Generator) -> Tensor:
    return cells + torch.from_numpy(random.random(cells.shape)) * 1e-9


def _levels(cells: Tensor, random: np.random.Generator) -> Tensor:
    """Return each cell's rank in its column, between zero and one."""
    return (_untied(cells, random).argsort(0).argsort(0).double() + 0.5) / len(cells)


def _quantiles(numbers: NumberSummaries, levels: Tensor, columns: Tensor) -> Tensor:
    """Spread each bin evenly about its mean, by as much as gives the column its variance."""
    stored = numbers.histograms
    cuts, shares, means = stored.cuts[columns], stored.shares[columns], stored.means[columns]
    below, above = (
        torch.nn.functional.pad(cuts, side, value=math.inf) for side in ((1, 0), (0, 1))
    )
    reaches = (means - below).abs().minimum((above - means).abs()).nan_to_num(posinf=1.0)
    between = (shares * means**2).sum(1) - (shares * means).sum(1) ** 2
    within = (numbers.variances[columns] - between).clamp_min(0)
    reaches *= (3 * within / (shares * reaches**2).sum(1).clamp_min(1e-12)).sqrt()[:, None]
    levels, ends = levels.T.contiguous(), shares.cumsum(1)
    bins = torch.searchsorted(ends, levels * ends[:, -1:]).clamp_max(shares.shape[1] - 1)
    to_go = ((ends.gather(1, bins) - levels) / shares.gather(1, bins)).nan_to_num().clamp(0, 1)
    return torch.addcmul(means.gather(1, bins), reaches.gather(1, bins), 1 - 2 * to_go).T


def _within_range(encoder: Encoder, cells: Tensor, columns: Tensor) -> Tensor:
    """The scaler's limits lie half of a column's range beyond it."""
    scaler = encoder.scaler
    low, high = scaler(scaler.low)[columns], scaler(scaler.high)[columns]
    return cells.clamp(low + (high - low) / 4, high - (high - low) / 4)


def _wind_cycles(encoder: Encoder, rows: Tensor, random: np.random.Generator) -> None:
    """Give the cycles of each date or clock their phases, which the charts leave out."""
    scaler, at = encoder.scaler, len(encoder.numbers)
    for column in dict.fromkeys(column for column, _ in encoder.cycles):
        times = rows[:, column] * scaler.scale[column] + scaler.centre[column]
        if encoder.numbers[column] in encoder.dates:
            times += torch.from_numpy(random.uniform(-WEEK / 2, WEEK / 2, len(rows)))
            times = times if (column, DAY) in encoder.cycles else times.round()
        for i, (source, period) in enumerate(encoder.cycles):
            if source == column:
                angles = times * (2 * math.pi / period)
                rows[:, at + 2 * i], rows[:, at + 2 * i + 1] = angles.sin(), angles.cos()


def _switch_flags(
    encoder: Encoder, rows: Tensor, shares: Tensor, random: np.random.Generator
) -> None:
    """Turn the inputs of gaps, levels, codes and keywords into zeros and ones."""
    scaler, at = encoder.scaler, encoder.first_flag_input

    def switch(width: int) -> Tensor:
        nonlocal at
        inputs, at = slice(at, at + width), at + width
        rows[:, inputs] = _one_hot(_untied(rows[:, inputs], random), shares[inputs])
        return rows[:, inputs]

    for width in [1] * len(encoder.gaps) + [category.width for category in encoder.categories]:
        switch(width)
    for code in encoder.codes:
        flags, column = switch(len(code.levels)), code.column
        scaled = (code.levels - scaler.centre[column]) / scaler.scale[column]
        rows[:, column] = torch.where(flags.any(1), flags @ scaled, rows[:, column])
    for _ in encoder.keywords:
        switch(1)


def _one_hot(leanings: Tensor, shares: Tensor) -> Tensor:
    """Give each flag its share of the rows: those that lean to it most, rarest flag first."""
    flags, order = torch.zeros_like(leanings), shares.argsort(stable=True)
    ends = (shares[order].cumsum(0) * len(flags)).round().long().clamp_max(len(flags))
    taken = torch.zeros(len(flags), dtype=torch.bool)
    for flag, count in zip(order, ends.diff(prepend=ends.new_zeros(1)).tolist(), strict=True):
        rows = leanings[:, flag].masked_fill(taken, -torch.inf).topk(count).indices
        flags[rows, flag], taken[rows] = 1, True
    return flags
