"""ReLU with a backward pass that does not branch."""

from typing import Any

import torch
from torch import Tensor


class _Relu(torch.autograd.Function):
    """On a CPU, torch's own backward pass for ReLU takes as long as the layer's product."""

    @staticmethod
    def forward(ctx: Any, values: Tensor) -> Tensor:
        ctx.mark_dirty(values)
        ctx.save_for_backward(values.relu_())
        return values

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        active: Tensor = ctx.saved_tensors[0].sign()
        return active.mul_(gradient)


def relu(values: Tensor) -> Tensor:
    """Rectify in place."""
    if values.requires_grad and values.is_cpu:
        return _Relu.apply(values)  # type: ignore[no-any-return, no-untyped-call]
    return values.relu_()
