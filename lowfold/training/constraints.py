"""Training inside the class of Eq. 2.3: bounded weights, few of them, and a bounded slope."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor

from lowfold.storage import with_tensors
from lowfold.training.layout import Ensemble

PRUNING = (0.1, 0.6)
"""The stretch of training over which weights are removed. The rest lets the survivors adjust."""
MARGIN = 1 - 1e-4
"""Keeps a certified slope under its limit whatever single precision rounds."""


class Bounded(Ensemble, Protocol):
    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor | None: ...


NetworkT = TypeVar("NetworkT", bound=Bounded)


@dataclass(frozen=True)
class Constraints:
    """Limits on the network. With any of them, the model is a single network and no blend."""

    max_weight: float | None = None
    max_nonzero: int | None = None
    output_bound: float | None = None
    lipschitz: float | None = None


class ConstraintProjection(Generic[NetworkT]):
    """`before` and `after` carry the user's units in and out, as `lipschitz` takes them."""

    def __init__(self, limits: Constraints, before: Tensor | None, after: Tensor) -> None:
        self._limits, self._before, self._after = limits, before, after
        self._alive: Tensor | None = None

    def members(self, ensemble: NetworkT, inputs: Tensor) -> Tensor:
        outputs = ensemble.members(inputs)
        if self._limits.lipschitz is None:
            return outputs
        # Shrinking inside the loss, not after the step, teaches the weights a tight certificate.
        bias = ensemble.others[1]
        return bias + (outputs - bias) * self._shrinkage(ensemble)

    def project(self, ensemble: NetworkT, done: float) -> None:
        parameters = [*ensemble.matrices, *ensemble.others]
        if (largest := self._limits.max_weight) is not None:
            for parameter in parameters:
                parameter.clamp_(-largest * (1 - 1e-7), largest * (1 - 1e-7))
        if self._limits.max_nonzero is not None and done > PRUNING[0]:
            self._prune(parameters, self._limits.max_nonzero, done)

    def settled(self, ensemble: NetworkT) -> NetworkT:
        if self._limits.lipschitz is None:
            return ensemble
        settled = with_tensors(ensemble, Tensor.clone)
        settled.others[0].mul_(self._shrinkage(with_tensors(ensemble, Tensor.double)))
        return settled

    def _shrinkage(self, ensemble: NetworkT) -> Tensor:
        assert self._before is not None and self._limits.lipschitz is not None
        like = ensemble.others[0]
        before = self._before * self._after.max() / (MARGIN * self._limits.lipschitz)
        excess = ensemble.lipschitz(before.to(like), (self._after / self._after.max()).to(like))
        assert excess is not None
        return excess.clamp_min(1).reciprocal()[:, None, None]

    def _prune(self, parameters: list[Tensor], most: int, done: float) -> None:
        sizes = [parameter[0].numel() for parameter in parameters]
        if sum(sizes) <= most:
            return
        if self._alive is None or int(self._alive[0].sum()) > most:
            share = min((done - PRUNING[0]) / (PRUNING[1] - PRUNING[0]), 1.0)
            count = max(int(sum(sizes) * (most / sum(sizes)) ** share), most) if share < 1 else most
            scores = torch.cat([_standing(parameter.flatten(1)) for parameter in parameters], dim=1)
            if self._alive is not None:
                scores = scores.where(self._alive, -1)
            kept = scores.topk(count, dim=1, sorted=False).indices
            self._alive = torch.zeros_like(scores, dtype=torch.bool).scatter_(1, kept, True)
        for parameter, alive in zip(parameters, self._alive.split(sizes, dim=1), strict=True):
            parameter.mul_(alive.reshape(parameter.shape))


def _standing(weights: Tensor) -> Tensor:
    """Score each weight by its share of its own layer, so that no layer is pruned to nothing."""
    squares = weights.square()
    return squares / (squares.sum(1, keepdim=True) + 1e-30)
