"""Finds columns that give the target away."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np
import pandas as pd

from lowfold.errors import Notice, listed, quoted
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.leaks.classes import gap_leaks, value_leaks
from lowfold.supervised.leaks.copies import copy_leaks
from lowfold.supervised.leaks.identities import identity_leaks
from lowfold.supervised.leaks.marks import Classes
from lowfold.supervised.leaks.sample import Leak as Leak
from lowfold.supervised.leaks.sample import LeakSample, correlation, draw_sample
from lowfold.supervised.leaks.words import word_leaks

CROWD = 12
"""If the values of more number columns than this give the target away, it is just easy."""
NEIGHBOURS = 0.8
"""The correlation from which two columns side by side are points of one curve or picture."""
BREAK = 5
"""A curve ends at a step that is this many times as rough as the next."""
MOST_REASONS = 3
"""Leaks whose reason a warning gives. The rest are only named."""


def find_leaks(frame: pd.DataFrame, data: EncodedTable) -> list[Leak]:
    """Return the columns that give a target away, unless that is all of them.

    `data.positions` are rows of `frame`.
    """
    sample, leaks = draw_sample(frame, data), []
    if isinstance(data.target, ClassTarget):
        codes, phrases = data.truth[:, 0].astype(np.int64), list(map(quoted, data.target.labels))
        totals = np.bincount(codes, minlength=len(phrases)).astype(np.float64)
        classes = Classes(data.target.names[0], codes[sample.at], phrases, totals)
        leaks += [*gap_leaks(sample, classes), *_singled_out(value_leaks(sample, classes), sample)]
        leaks += word_leaks(frame, sample, classes)
    else:
        for target in range(data.truth.shape[1]):
            leaks += _number_leaks(sample, target)
    by_column: dict[str, Leak] = {}
    for leak in leaks:
        by_column.setdefault(leak.column, leak)
    return list(by_column.values()) if len(by_column) < len(data.encoder.columns) else []


def _number_leaks(sample: LeakSample, target: int) -> list[Leak]:
    leaks = _singled_out(copy_leaks(sample, target), sample)
    leaks += identity_leaks(sample, target, {leak.column for leak in leaks})
    codes = (sample.data.truth[:, target] != 0).astype(np.int64)
    if not codes.all():
        name, totals = sample.data.target.names[target], np.bincount(codes, minlength=2)
        zeros = Classes(name, codes[sample.at], ("zero", "not zero"), totals.astype(np.float64))
        leaks += gap_leaks(sample, zeros)
    return leaks


def _singled_out(suspects: Iterable[Leak], sample: LeakSample) -> list[Leak]:
    """Drop the number columns that are no better than many others, or than their neighbours."""
    leaks, positions = list(suspects), {name: i for i, name in enumerate(sample.names)}
    numbers = {positions[leak.column] for leak in leaks if leak.column in positions}
    spared = numbers
    if len(numbers) <= CROWD:
        spared = {column for column in numbers if _on_a_curve(column, numbers, sample)}
    return [leak for leak in leaks if positions.get(leak.column) not in spared]


def _on_a_curve(column: int, suspects: set[int], sample: LeakSample) -> bool:
    """Say whether like columns run on for long, or fade to innocent ones on both sides."""
    ends, n_columns = [], len(sample.names)
    for step in (-1, 1):
        run = [i for i in range(column, column + step * (CROWD + 2), step) if 0 <= i < n_columns]
        unlike = [1 - correlation(*sample.numbers[:, pair].T) for pair in pairwise(run)]
        limits = np.minimum(1 - NEIGHBOURS, BREAK * np.array([*unlike[1:], 1.0]) + 1e-9)
        ends.append(run[int(np.argmin([*(unlike <= limits[: len(unlike)]), False]))])
    fades = n_columns > CROWD and not suspects.intersection(ends)
    return fades or ends[1] - ends[0] >= CROWD


def leak_notice(leaks: Sequence[Leak], without: str = "") -> Notice:
    """Word the warning. `without` is a sentence that gives the figure without these columns."""
    told = [f"Column {quoted(leak.column)} {leak.reason}." for leak in leaks[:MOST_REASONS]]
    if rest := [leak.column for leak in leaks[MOST_REASONS:]]:
        verb = "gives" if len(rest) == 1 else "give"
        told.append(f"{listed(rest, len(rest))} also {verb} the target away.")
    advice = (
        "If it is not known at the time of a prediction, leave it out and fit again."
        if len(leaks) == 1
        else "Leave out those that are not known at the time of a prediction, and fit again."
    )
    return Notice("suspected_leak", " ".join(filter(None, [*told, without, advice])))
