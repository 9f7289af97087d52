"""Moves encoded rows to another time."""

import torch
from torch import Tensor

from lowfold.graph.value import Value
from lowfold.storage import stored


@stored("time_shift")
class TimeShift:
    clock: int
    """The input that tells a row's time."""
    replaced: Tensor
    """(encoded inputs,): one for those that take the other time's value, and zero for the rest."""
    pace: Tensor
    """(encoded inputs,): for a date that keeps its distance, its change for one of the clock's."""

    def __call__(self, rows: Tensor, to: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs), and one row or as many at the other time -> the first."""
        to, clock = to.to(rows), slice(self.clock, self.clock + 1)
        moved = rows + (to[..., clock] - rows[:, clock]) * self.pace.to(rows)
        return torch.where(self.replaced.to(rows) > 0, to, moved)

    def onnx(self, rows: Value, to: Tensor) -> Value:
        moved = rows + (float(to[self.clock]) - rows.take([self.clock])) * self.pace
        return rows.graph.value(self.replaced > 0).choose(to, moved)
