"""The forward and backward pass, which leaves the gradient in tensors that the caller owns."""

from collections.abc import Callable
from typing import Any, Generic, Protocol, runtime_checkable

import torch
from torch import Tensor

from lowfold.storage import with_tensors
from lowfold.training.layout import EnsembleT

Objective = Callable[[Tensor], Tensor]
"""Outputs (members, rows, outputs) -> the number to lower."""
GradientPass = Callable[[Tensor, Objective], None]


@runtime_checkable
class HandDifferentiated(Protocol):
    """An ensemble with a quicker pass than automatic differentiation."""

    def gradient_pass(self, gradient: Any, batch: int) -> GradientPass:
        """`gradient` is another such ensemble, whose tensors take the result."""


class DenseLayers(Protocol):
    @property
    def weights(self) -> tuple[Tensor, ...]: ...

    @property
    def biases(self) -> tuple[Tensor, ...]: ...


class DensePass:
    """Written out by hand, so that it builds no graph and allocates nothing large."""

    def __init__(self, networks: DenseLayers, gradient: DenseLayers, batch: int) -> None:
        self._networks, self._gradient = networks, gradient
        self._hidden = [w.new_empty(len(w), batch, w.shape[2]) for w in networks.weights[:-1]]
        self._carried = torch.empty_like(self._hidden[0])

    def __call__(self, inputs: Tensor, objective: Objective) -> None:
        weights, biases = self._networks.weights, self._networks.biases
        given = [inputs, *self._hidden]
        for layer, hidden in enumerate(self._hidden):
            torch.bmm(given[layer], weights[layer], out=hidden).add_(biases[layer]).relu_()
        # With few outputs, the read-out's products are five times as fast transposed.
        outputs = torch.baddbmm(biases[-1].mT, weights[-1].mT, given[-1].mT).mT.requires_grad_()
        with torch.enable_grad():
            deltas = torch.autograd.grad(objective(outputs), outputs)[0]
        self._gradient.weights[-1].copy_(torch.bmm(deltas.mT, given[-1]).mT)
        for layer in reversed(range(len(self._hidden))):
            torch.sum(deltas, 1, keepdim=True, out=self._gradient.biases[layer + 1])
            carry = torch.mul if deltas.shape[2] == 1 else torch.bmm
            carry(deltas, weights[layer + 1].mT, out=self._carried)
            # The layer's values are no longer needed, so its deltas take their place.
            deltas = torch.ops.aten.threshold_backward.grad_input(
                self._carried, self._hidden[layer], 0, grad_input=self._hidden[layer]
            )
            torch.bmm(given[layer].mT, deltas, out=self._gradient.weights[layer])
        torch.sum(deltas, 1, keepdim=True, out=self._gradient.biases[0])


class TracedPass(Generic[EnsembleT]):
    """Any ensemble, run in any way, by automatic differentiation."""

    def __init__(
        self, ensemble: EnsembleT, gradient: EnsembleT, run: Callable[[EnsembleT, Tensor], Tensor]
    ) -> None:
        self._ensemble = with_tensors(ensemble, lambda part: part.detach().requires_grad_())
        self._leaves = [*self._ensemble.matrices, *self._ensemble.others]
        self._gradients, self._run = [*gradient.matrices, *gradient.others], run

    def __call__(self, inputs: Tensor, objective: Objective) -> None:
        with torch.enable_grad():
            gradients = torch.autograd.grad(
                objective(self._run(self._ensemble, inputs)), self._leaves
            )
        torch._foreach_copy_(self._gradients, gradients)
