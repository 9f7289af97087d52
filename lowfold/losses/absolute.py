"""Absolute error, whose minimum is the median."""

from typing import ClassVar

from torch import Tensor

from lowfold.losses.reweighted import Reweighted
from lowfold.storage import stored


@stored("absolute_error")
class AbsoluteError(Reweighted):
    name: ClassVar[str] = "absolute"

    def __call__(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores - targets).abs().mean(-1)

    def best_constant(self, targets: Tensor, weights: Tensor) -> Tensor:
        ordered, order = targets.sort(0)
        return ordered.gather(0, (weights[order].cumsum(0) < 0.5).sum(0, keepdim=True))[0]

    def gradient(self, scores: Tensor, targets: Tensor) -> Tensor:
        return (scores - targets).sign() / targets.shape[-1]

    def working_weights(self, scores: Tensor, targets: Tensor) -> Tensor:
        """The parabola that touches the loss, but no narrower than for a typical error."""
        errors = self(scores, targets)
        return 0.5 / errors.maximum(errors.median()).clamp_min(1e-9)
