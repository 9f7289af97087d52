"""A group of columns, and the part of a row that moves when the group is swapped."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.supervised.importance.entries import GroupKind, Region

ORDERED = ("band", "patch", "whole")


@dataclass(frozen=True)
class Surroundings:
    """Predicts a band or a patch from the mean of a strip on each side of it."""

    strips: Sequence[Integers]
    slopes: Tensor
    """(strips, columns)."""
    taper: Tensor
    """(columns,): the share of each one's deviation that is swapped."""

    def deviations(self, rows: Tensor, columns: Integers) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, columns)."""
        return rows[:, columns] - _levels(rows, self.strips) @ self.slopes


def fit_surroundings(rows: Tensor, columns: Integers, strips: Sequence[Integers]) -> Surroundings:
    strips = [strip for strip in strips if len(strip)]
    levels, cells = _levels(rows, strips).double(), rows[:, columns].double()
    slopes = torch.linalg.pinv(levels - levels.mean(0), rtol=1e-5) @ (cells - cells.mean(0))
    return Surroundings(strips, slopes.to(rows), rows.new_ones(len(columns)))


def _levels(rows: Tensor, strips: Sequence[Integers]) -> Tensor:
    return torch.stack([rows[:, strip].mean(1) for strip in strips], dim=1)


@dataclass(frozen=True, eq=False)
class ColumnGroup:
    kind: GroupKind
    columns: Integers
    """Positions among the encoder's columns."""
    inputs: Integers
    """All that come from them. In a signal or an image, the columns themselves lead, in order."""
    region: Region | None = None
    surroundings: Surroundings | None = None
    """With these, a row keeps what they imply, and so stays joined to its own baseline."""
    parts: tuple["ColumnGroup", ...] = ()
    """The bands or patches of a whole."""

    @classmethod
    def of(cls, kind: GroupKind, columns: Integers, sources: Integers) -> Self:
        """`sources` gives each input's column."""
        inputs = np.flatnonzero(np.isin(sources, columns))
        if kind in ORDERED:  # A number column is its own input, and its flags come later.
            inputs[: len(columns)] = columns
        return cls(kind, columns, inputs)

    def placed(self, region: Region | None, surroundings: Surroundings | None = None) -> Self:
        return replace(self, region=region, surroundings=surroundings)

    def movable(self, rows: Tensor) -> Tensor:
        """Return what each row would hand over. Shapes: (rows, encoded) -> (rows, inputs)."""
        moved = rows[:, self.inputs]
        if around := self.surroundings:
            moved[:, : len(self.columns)] = around.deviations(rows, self.columns) * around.taper
        return moved
