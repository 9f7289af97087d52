"""Finds columns that give the target away."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from lowfold.errors import Notice, listed, quoted
from lowfold.preprocessing.targets import ClassTarget
from lowfold.supervised.dataset import EncodedTable

MOST_REASONS = 3
"""Leaks whose reason a warning gives. The rest are only named."""


@dataclass(frozen=True)
class Leak:
    column: str
    reason: str
    """A clause that follows the column's name: `is filled only where "y" is "left"`."""


def find_leaks(frame: pd.DataFrame, data: EncodedTable) -> list[Leak]:
    """Return the columns that give a target away. `data.positions` are rows of `frame`."""
    if not isinstance(data.target, ClassTarget) or len(data.encoder.columns) < 2:
        return []
    filled = frame[data.encoder.columns].notna().to_numpy()[data.positions]
    return [
        Leak(name, f"is filled only where {quoted(data.target.names[0])} is {quoted(label)}")
        for i, label in enumerate(data.target.labels)
        for name, same in zip(
            data.encoder.columns, (filled == (data.truth == i)).all(0), strict=True
        )
        if same
    ]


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
