"""Prepares rows for the generator, and fits the maps from its outputs back to cells."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from scipy import special, stats
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.distribution.columns import (
    DAY,
    CategoryColumn,
    GeneratedColumn,
    NumberColumn,
    NumberKind,
    Phase,
)
from lowfold.distribution.margins import N_KNOTS, few_values, fit_margin, is_scheduled
from lowfold.distribution.subspace import is_flat
from lowfold.geometry.metric import fit_metric
from lowfold.preprocessing.categories import Category
from lowfold.preprocessing.encoder import Encoder, number_cells

HEAVY_TAILS = 10.0
"""A column of more kurtosis is learnt halfway to its normal scores, or its tail would be all."""
SPIKE = 0.15
TIED = 0.01
"""A column with this share of its cells on one value has a spike to keep."""
MISFIT = 2.5
"""Kolmogorov's statistic times the root of the rows. In a flat table a column that fits this well
is left alone, since remapping it would push the rows off their subspace."""
TAIL = 0.004
FEWEST_WEEKLY = 8
"""Fewer dates may share their weekdays by chance."""
KINDS: dict[str, NumberKind] = {
    "f": "number",
    "i": "integer",
    "u": "integer",
    "b": "boolean",
    "M": "datetime",
}


@dataclass(frozen=True)
class PreparedRows:
    encoder: Encoder
    frame: pd.DataFrame
    rows: Tensor
    """What the generator learns: the encoded rows, weighted as the geometry measures them."""
    weights: Tensor
    flat: bool
    """Whether the number columns lie in a small subspace."""

    def spiked_share(self) -> float:
        """Return the share of the cells that are categories, empty, or a very common value."""
        n_smooth = 0
        for cells in self.encoder.cells(frame := self.frame[:10_000]).T:
            counts = np.unique(cells[np.isfinite(cells)], return_counts=True)[1]
            n_smooth += counts[counts < SPIKE * len(cells)].sum()
        return 1 - n_smooth / frame.size

    @cached_property
    def is_continuous(self) -> bool:
        """Whether no cell is snapped to a level or left empty after it has been generated."""
        n_values = self.frame[:10_000].nunique()
        return not (
            self.encoder.categories
            or self.encoder.gaps
            or n_values.between(2, few_values(len(self.frame))).any()
        )


def prepare_rows(encoder: Encoder, frame: pd.DataFrame, encoded: Tensor) -> PreparedRows:
    rows, n_numbers = encoded.clone(), len(encoder.numbers)
    # Bending a column would also bend a flat subspace, and so add dimensions to it.
    flat = is_flat(rows[:, :n_numbers])
    for cells in rows.numpy().T[: 0 if flat else n_numbers]:
        scores = (cells - cells.mean()) / (cells.std() + 1e-12)
        if np.mean(scores**4) > HEAVY_TAILS:
            ranked = special.ndtri(stats.rankdata(cells) / (len(cells) + 1))
            cells[:] = (scores / 3 + ranked) / (scores / 3 + ranked).std()
    weights = fit_metric(encoder).weights.float()
    # Distances ignore a date's cycles, but generated dates need them.
    weights[n_numbers : encoder.first_flag_input] = 0.5
    weights[encoder.first_flag_input :] = 1.5
    return PreparedRows(encoder, frame, rows.mul_(weights), weights, flat)


def calibrate(
    data: PreparedRows, learnt: Integers, persons: Integers, outputs: Tensor
) -> tuple[GeneratedColumn, ...]:
    """Match a large sample of the generator's `outputs` to the rows `learnt`, column by column."""
    encoder, generated = data.encoder, np.asfortranarray(outputs.cpu().numpy())
    frame, gaps = data.frame.iloc[learnt], {}
    values = number_cells(frame, encoder.numbers, encoder.dates)
    at = encoder.first_flag_input
    for i, column in enumerate(encoder.gaps):
        gaps[(~np.isfinite(values[:, column])).tobytes()] = at + i
    columns: dict[str, GeneratedColumn] = {}
    for i, (name, dtype) in enumerate(frame.dtypes[list(encoder.numbers)].items()):
        gap = gaps.get((~np.isfinite(values[:, i])).tobytes())
        columns[str(name)] = _number(
            data, i, KINDS[dtype.kind], values[:, i], persons, generated, gap
        )
    at += len(encoder.gaps)
    for category in encoder.categories:
        if category.n_common:
            columns[category.name] = _category(category, at, frame[category.name], generated)
        at += category.width
    return tuple(columns[name] for name in frame.columns if name in columns)


def _number(
    data: PreparedRows,
    i: int,
    kind: NumberKind,
    cells: Floats,
    persons: Integers,
    generated: Floats,
    gap: int | None,
) -> NumberColumn:
    encoder, known, outputs = data.encoder, np.isfinite(cells), generated[:, i].astype(np.float64)
    gap_level = float(known.mean())
    if gap is not None:
        gap_level = float(np.quantile(generated[:, gap], gap_level)) if not known.all() else 1e30
        outputs = outputs[generated[:, gap] <= gap_level]
    if not known.any():
        cells, persons, known = encoder.scaler.centre[[i]].numpy(), persons[:1], ~known[:1]
    n_knots = N_KNOTS if len(encoder.numbers) <= 500 else 65
    scheduled = kind == "datetime" and (is_scheduled(cells[known]) or _is_weekly(cells[known]))
    margin = fit_margin(cells[known], persons[known], n_knots, snaps=scheduled or None)
    real, knots, snaps = np.sort(cells[known]), margin.knots(outputs), margin.snaps
    distinct, counts = np.unique(real, return_counts=True)
    if kind == "datetime" and not snaps:
        # A date must end on a day of the week, and at a time, that the column has.
        knots[1, [0, -1]] = real[[0, -1]]
    elif data.flat and not snaps and counts.max() <= max(TIED * len(real), 2):
        scale, centre = float(encoder.scaler.scale[i]), float(encoder.scaler.centre[i])
        plain = knots[0] / float(data.weights[i]) * scale + centre
        knots[1] = _plain_if_it_fits(plain, knots[1], real, margin.levels)
    first = len(encoder.numbers)
    phases = tuple(
        _phase(first + 2 * j, period, real, generated)
        for j, (column, period) in enumerate(encoder.cycles)
        if column == i and period <= 7
    )
    steps = 0.0 if snaps else _steps(distinct, kind)
    return NumberColumn(
        encoder.numbers[i],
        kind,
        i,
        torch.from_numpy(knots),
        snaps,
        steps,
        phases,
        gap,
        gap_level,
    )


def _is_weekly(days: Floats) -> bool:
    """Whether many dates share one or two times of the week, too few to be given a phase."""
    distinct = np.unique(days)
    return len(distinct) >= FEWEST_WEEKLY and len(np.unique((distinct % 7).round(6))) <= 2


def _phase(source: int, period: float, days: Floats, generated: Floats) -> Phase:
    turns = np.sort(days / period % 1)
    gaps = np.diff(turns, append=turns[0] + 1)
    phase = Phase(source, period, float(turns[gaps.argmax()] + gaps.max() / 2), torch.empty(0))
    levels = np.linspace(0, 1, 2001)[1:]
    real = np.quantile((turns - phase.start) % 1, levels - levels[0] / 2, method="nearest")
    given = np.quantile(phase.turns(generated), levels)
    return replace(phase, knots=torch.from_numpy(np.stack([given, real])))


def _plain_if_it_fits(plain: Floats, mapped: Floats, real: Floats, levels: Floats) -> Floats:
    """Keep the generator's own values, with tails that overshoot squeezed into the range."""
    misfit = np.abs(np.searchsorted(real, plain) / len(real) - levels).max() * len(real) ** 0.5
    low, high = np.searchsorted(levels, [TAIL, 1 - TAIL])
    if misfit > MISFIT or plain[low] <= mapped[0] or plain[high] >= mapped[-1]:
        return mapped
    ends = [max(plain[0], mapped[0]), plain[low], plain[high], min(plain[-1], mapped[-1])]
    return np.asarray(np.interp(plain, plain[[0, low, high, -1]], ends))


def _steps(distinct: Floats, kind: NumberKind) -> float:
    """Find the coarsest grid that holds every value: decimal places, or days down to seconds."""
    grids = (1, 24, 1440, DAY) if kind == "datetime" else [10.0**power for power in range(-3, 11)]
    tolerance = 1e-3 / DAY if kind == "datetime" else 1e-13 * np.abs(distinct).max()
    fitting = (
        g
        for g in grids
        if np.abs(np.round(distinct * g) / g - distinct).max() <= min(tolerance, 1e-3 / g)
    )
    return float(next(fitting, 0.0))


def _category(category: Category, at: int, cells: pd.Series, generated: Floats) -> CategoryColumn:
    levels = (*category.levels[: category.n_common], *[None] * category.has_empty)
    inputs = category.inputs(category.known.find(cells))
    counts = np.bincount(inputs[inputs >= 0], minlength=len(levels)) + 0.01
    outputs, offsets = generated[:, at : at + len(levels)], np.zeros(len(levels))
    wanted = counts / counts.sum()
    for _ in range(12 if len(levels) > 1 else 0):
        # Each level's offset moves most of the way to where it alone would win its share.
        scores = outputs + offsets
        second, best = np.partition(scores, -2, axis=1)[:, -2:].T
        for level, (score, share) in enumerate(zip(scores.T, wanted, strict=True)):
            leads = score - np.where(score == best, second, best)
            offsets[level] -= 0.6 * np.quantile(leads, 1 - share)
    return CategoryColumn(category.name, levels, at, torch.from_numpy(offsets))
