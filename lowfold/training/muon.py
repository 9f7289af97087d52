"""Muon for the hidden layers and Adam for the rest, on every member of an ensemble at once."""

import math
from functools import cache

import torch
from torch import Tensor

from lowfold.training.layout import EnsembleT, ParameterLayout

MOMENTUM = 0.9
ADAM_DECAY = 0.99
ADAM_RATE = 0.2
"""Adam's learning rate as a share of Muon's."""
NEWTON_SCHULZ = ((7.866, -22.0, 15.604), (3.495, -2.521, 0.483), (2.532, -1.812, 0.409))
"""Odd quintics, each the minimax fit to one on the last one's range. Together they send singular
values from 0.012 up to about one. A fourth gains less than the steps that it costs."""


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the hardware multiplies it; emulated, it is many times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def orthogonalised(matrices: Tensor) -> Tensor:
    """Replace each matrix's singular values by about one. Shapes: (n, rows, columns)."""
    if matrices.shape[1] < matrices.shape[2]:
        return orthogonalised(matrices.mT).mT
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x: Tensor = (matrices * (norms + 1e-12).reciprocal()).to(fast_dtype(matrices.device))
    for a, b, c in NEWTON_SCHULZ:
        gram = torch.bmm(x.mT, x)
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        polynomial.diagonal(dim1=1, dim2=2).add_(a)
        x = torch.bmm(x, polynomial)
    return x


def adam_rate(rate: float, step: int) -> float:
    """Return Adam's rate at a step counted from one, corrected for its averages' cold start."""
    return rate * ADAM_RATE * math.sqrt(1 - ADAM_DECAY**step) / (1 - MOMENTUM**step)


class Muon:
    """Updates `weights` in place from `gradient`, which it overwrites. Both are flat."""

    def __init__(
        self, layout: ParameterLayout[EnsembleT], weights: Tensor, gradient: Tensor, decay: Tensor
    ) -> None:
        momentum = torch.zeros_like(weights)
        self._gradient, self._momentum, self._decay = gradient, momentum, decay[:, None, None]
        self._stacks = list(zip(*map(layout.stacks, (weights, gradient, momentum)), strict=True))
        self._rest = [layout.rest(flat) for flat in (weights, gradient, momentum)]
        self._square = torch.zeros_like(self._rest[0])
        self._read_out = layout.ensemble(weights).others[0]

    def step(self, rate: Tensor, adams: Tensor) -> None:
        """The two rates are tensors, so that a recorded step can be replayed with others."""
        self._momentum.lerp_(self._gradient, 1 - MOMENTUM)
        shrink = 1 - rate * self._decay
        for weights, gradient, momentum in self._stacks:
            update = orthogonalised(gradient.lerp_(momentum, MOMENTUM).flatten(0, 1))
            gain = max(1.0, weights.shape[3] / weights.shape[2]) ** 0.5
            weights.mul_(shrink).addcmul_(update.view(weights.shape), rate, value=-gain)
        weights, gradient, momentum = self._rest
        self._square.lerp_(gradient.square_(), 1 - ADAM_DECAY)
        weights.addcdiv_(momentum * adams, self._square.sqrt().add_(1e-10), value=-1)
        self._read_out.mul_(shrink)
