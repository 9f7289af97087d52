"""Absolute error, whose minimum is the median."""

from typing import ClassVar

from torch import Tensor

from lowfold.losses.protocol import Loss
from lowfold.storage import stored


@stored("absolute_error")
class AbsoluteError(Loss):
    name: ClassVar[str] = "absolute"

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores - targets).abs().mean(-1)

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        ordered, order = targets.sort(0)
        return ordered.gather(0, (weights[order].cumsum(0) < 0.5).sum(0, keepdim=True))[0]
