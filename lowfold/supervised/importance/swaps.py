"""Held-out rows that take groups of columns from each other, each scored by its own fold's fit."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.selection.blend import Blend
from lowfold.supervised.importance.groups import ColumnGroup

Swap = tuple[ColumnGroup, Integers, Integers]
"""A group, the rows that take it, and the rows that give it."""


class Swaps:
    def __init__(self, rows: Tensor, blends: Sequence[Blend], folds: Integers) -> None:
        """`folds` says which blend has not learnt each of the rows, which are on the CPU."""
        self.rows, self.blends, self.folds = rows, blends, folds

    @cached_property
    def before(self) -> Tensor:
        return self.scores(self.rows, self.folds)

    def after(self, swaps: Sequence[Swap]) -> Sequence[Tensor]:
        """Return each swap's (takers, outputs) of scores. A blend is called once for them all."""
        takers = np.concatenate([taking for _, taking, _ in swaps])
        rows, sizes = self.rows[takers], [len(taking) for _, taking, _ in swaps]
        for changed, (group, taking, giving) in zip(rows.split(sizes), swaps, strict=True):
            moved = group.movable(self.rows)
            # In this order, a cell that moves whole arrives exactly, as a text's reference must.
            changed[:, group.inputs] = changed[:, group.inputs] - moved[taking] + moved[giving]
        return torch.split(self.scores(rows, self.folds[takers]), sizes)

    def scores(self, rows: Tensor, folds: Integers) -> Tensor:
        scores = rows.new_empty(len(rows), len(self.blends[0].offset))
        for fold in np.unique(folds):
            own = torch.from_numpy(np.flatnonzero(folds == fold))
            scores[own] = self.blends[fold].scores(rows if len(own) == len(rows) else rows[own])
        return scores


def ring_donors(n_rows: int, n_donors: int, random: np.random.Generator) -> Integers:
    """Each row takes from the next few in a random ring. Shapes: (donors, rows)."""
    ring = random.permutation(n_rows)
    return ring[(np.argsort(ring) + 1 + np.arange(n_donors)[:, None]) % n_rows]
