"""How the prediction moves with a group: accumulated local effects (Apley and Zhu, 2020).

Rows are binned by one column of the group, and trade the whole group with rows of the next bin.
So the other columns of a cluster move as they do in the table, and no step leaves the data.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.preprocessing.targets import ClassTarget
from lowfold.spelling import number_text
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.importance.entries import GroupEffect
from lowfold.supervised.importance.groups import ColumnGroup
from lowfold.supervised.importance.swaps import Swaps

MOST_BINS, FEWEST_ROWS, ENOUGH_ROWS = 10, 5, 9
TRADED_ROWS = 24
"""Of each bin. Each costs two predictions."""
FOLLOWS = {"band": 0.3, "patch": 0.3, "whole": 0.7}
"""A signal or an image gets no curve along a column that correlates less with its effect."""


@dataclass(frozen=True)
class LeadingColumn:
    """The column of a group, and the output, that best tell what a swap does."""

    column: int
    output: int
    correlation: float


def find_lead(
    data: EncodedTable, group: ColumnGroup, moves: Tensor, changes: Tensor
) -> LeadingColumn:
    """Shapes: (swaps, the group's inputs), (swaps, outputs)."""
    output = data.decision.positive if data.decision else int(changes.square().sum(0).argmax())
    change, n_columns = changes[:, output], len(group.columns)
    products = (change @ moves).abs().double()
    if group.surroundings:  # In their own units, a peak's top leads.
        products = products[:n_columns] * data.encoder.scaler.scale[group.columns]
    else:
        products /= moves.norm(dim=0).clamp_min(1e-20)
    best = int(products.argmax())
    correlation = torch.cosine_similarity(moves[:, best], change, dim=0, eps=1e-20)
    return LeadingColumn(data.encoder.sources[group.inputs[best]], output, abs(float(correlation)))


@dataclass(frozen=True)
class _Bins:
    axis: Literal["value", "deviation", "date", "level"]
    members: list[Integers]
    cells: Floats | None = None
    levels: list[str | None] | None = None


def measure_effect(
    data: EncodedTable, swaps: Swaps, group: ColumnGroup, lead: LeadingColumn
) -> GroupEffect | None:
    if lead.correlation < FOLLOWS.get(group.kind, 0.0):
        return None
    usual = _values(data, swaps.before)[:, lead.output]
    bins = _level_bins(data, swaps.rows, lead.column, usual) or _number_bins(
        data, swaps.rows, group, lead.column
    )
    if bins is None or len(bins.members) < 2:
        return None
    sizes = [len(members) for members in bins.members]
    traded = np.stack([np.resize(rows, min(max(sizes), TRADED_ROWS)) for rows in bins.members])
    lower, upper = traded[:-1].ravel(), traded[1:].ravel()
    raised, lowered = (
        _values(data, scores)[:, lead.output]
        for scores in swaps.after([(group, lower, upper), (group, upper, lower)])
    )
    steps = (raised - usual[lower] + usual[upper] - lowered).reshape(len(sizes) - 1, -1) / 2
    curve = np.r_[0, steps.mean(1).cumsum()]
    curve += usual[np.concatenate(bins.members)].mean() - np.average(curve, weights=sizes)
    at = np.arange(len(sizes)) * 1.0 if bins.cells is None else bins.cells[traded].mean(1)
    target = data.target
    if isinstance(target, ClassTarget):
        name, label, limits = target.names[0], target.labels[lead.output], (0.0, 1.0)
    else:
        name, label = target.names[lead.output], None
        limits = float(target.low[lead.output]), float(target.high[lead.output])
    values = curve.clip(*limits).tolist()
    return GroupEffect(bins.axis, at.tolist(), values, name, label, bins.levels)


def _values(data: EncodedTable, scores: Tensor) -> Floats:
    return data.target.decode(data.loss.inverse_link(scores.double())).numpy()


def _level_bins(data: EncodedTable, rows: Tensor, column: int, usual: Floats) -> _Bins | None:
    """Order the commonest levels by their predictions, so that like rows trade."""
    encoder, n_numbers = data.encoder, len(data.encoder.numbers)
    inputs = np.flatnonzero(np.array(encoder.sources) == column)
    names: list[str | None]
    if column >= n_numbers:
        category = encoder.categories[column - n_numbers]
        names = [*category.levels[: category.n_common], *[None] * category.has_empty]
        if any(text.name == category.name for text in encoder.texts):
            names = []
    elif code := next((code for code in encoder.codes if code.column == column), None):
        names = [number_text(level) for level in code.levels.tolist()]
        inputs = inputs[len(inputs) - len(names) :]
    else:
        return None
    members = [np.flatnonzero(flags) for flags in rows[:, inputs[: len(names)]].T.numpy()]
    common = sorted(range(len(names)), key=lambda i: -len(members[i]))[:MOST_BINS]
    common = [i for i in common if len(members[i]) >= FEWEST_ROWS]
    common.sort(key=lambda i: -usual[members[i]].mean())
    return _Bins("level", [members[i] for i in common], levels=[names[i] for i in common])


def _number_bins(data: EncodedTable, rows: Tensor, group: ColumnGroup, column: int) -> _Bins:
    encoder, scaler = data.encoder, data.encoder.scaler
    axis: Literal["value", "deviation", "date"]
    if around := group.surroundings:
        deviations = around.deviations(rows, group.columns)[:, list(group.columns).index(column)]
        axis, cells = "deviation", (deviations - deviations.mean()).double() * scaler.scale[column]
    else:
        axis = "date" if encoder.numbers[column] in encoder.dates else "value"
        cells = rows[:, column].double() * scaler.scale[column] + scaler.centre[column]
    known = np.arange(len(rows))
    if column in encoder.gaps:
        flag = encoder.first_flag_input + encoder.gaps.index(column)
        known = np.flatnonzero(rows[:, flag] == 0)
    # Equal cells share a bin, and one with too few rows runs on into the next.
    size = max(len(known) // MOST_BINS, min(len(known) // 3, ENOUGH_ROWS), FEWEST_ROWS)
    codes, _ = pd.factorize(cells.numpy()[known], sort=True)
    counts = np.bincount(codes)
    enough = FEWEST_ROWS if len(counts) <= MOST_BINS else size
    numbers, filled, left = [0] * len(counts), 0, len(known)
    for i, count in enumerate(counts[:-1]):
        filled, left = filled + count, left - count
        closes = filled >= enough and left >= FEWEST_ROWS and numbers[i] < MOST_BINS - 1
        numbers[i + 1], filled = numbers[i] + closes, filled * (not closes)
    bins = np.array(numbers, dtype=np.int64)[codes]
    return _Bins(axis, [known[bins == i] for i in np.unique(bins)], cells.numpy())
