"""The forward and backward pass, which leaves the gradient in tensors that the caller owns."""

from collections.abc import Callable
from typing import Generic

import torch
from torch import Tensor

from lowfold.learners.feedforward import Feedforward
from lowfold.storage import with_tensors
from lowfold.training.layout import EnsembleT

Total = Callable[[Tensor], Tensor]
"""Outputs (members, rows, outputs) -> the number to lower."""


class DensePass:
    """Written out by hand, so that it builds no graph and allocates nothing large."""

    def __init__(self, networks: Feedforward, gradient: Feedforward, batch: int) -> None:
        self._networks, self._gradient = networks, gradient
        self._hidden = [w.new_empty(len(w), batch, w.shape[2]) for w in networks.matrices]
        self._slopes = torch.empty_like(self._hidden[0])

    def __call__(self, inputs: Tensor, total: Total) -> None:
        weights, biases = self._networks.weights, self._networks.biases
        given = [inputs, *self._hidden]
        for layer, hidden in enumerate(self._hidden):
            torch.bmm(given[layer], weights[layer], out=hidden).add_(biases[layer]).relu_()
        # With few outputs, the read-out's products are five times as fast transposed.
        outputs = torch.baddbmm(biases[-1].mT, weights[-1].mT, given[-1].mT).mT.requires_grad_()
        with torch.enable_grad():
            slopes = torch.autograd.grad(total(outputs), outputs)[0]
        self._gradient.weights[-1].copy_(torch.bmm(slopes.mT, given[-1]).mT)
        for layer in reversed(range(len(self._hidden))):
            torch.sum(slopes, 1, keepdim=True, out=self._gradient.biases[layer + 1])
            carry = torch.mul if slopes.shape[2] == 1 else torch.bmm
            carry(slopes, weights[layer + 1].mT, out=self._slopes)
            # The layer's values are no longer needed, so its slopes take their place.
            slopes = torch.ops.aten.threshold_backward.grad_input(
                self._slopes, self._hidden[layer], 0, grad_input=self._hidden[layer]
            )
            torch.bmm(given[layer].mT, slopes, out=self._gradient.weights[layer])
        torch.sum(slopes, 1, keepdim=True, out=self._gradient.biases[0])


class TracedPass(Generic[EnsembleT]):
    """Any ensemble, run in any way, by automatic differentiation."""

    def __init__(
        self, ensemble: EnsembleT, gradient: EnsembleT, run: Callable[[EnsembleT, Tensor], Tensor]
    ) -> None:
        self._ensemble = with_tensors(ensemble, lambda part: part.detach().requires_grad_())
        self._leaves = [*self._ensemble.matrices, *self._ensemble.others]
        self._gradients, self._run = [*gradient.matrices, *gradient.others], run

    def __call__(self, inputs: Tensor, total: Total) -> None:
        with torch.enable_grad():
            found = torch.autograd.grad(total(self._run(self._ensemble, inputs)), self._leaves)
        torch._foreach_copy_(self._gradients, found)
