"""Muon for the hidden layers and Adam for the rest, on every member of an ensemble at once."""

from collections.abc import Sequence
from functools import cache

import torch
from torch import Tensor

MOMENTUM = 0.9
ADAM_DECAY = 0.99
ADAM_RATE = 0.2
"""Adam's learning rate as a share of Muon's."""
NEWTON_SCHULZ = ((4.08, -6.89, 2.93), (3.95, -6.30, 2.64), (3.74, -5.59, 2.30), (2.88, -3.14, 1.20))
"""Odd quintics whose composition sends singular values from 0.005 up to about one."""


@cache
def fast_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 where the hardware multiplies it; emulated, it is many times slower."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def orthogonalised(matrices: Tensor) -> Tensor:
    """Replace each tall matrix's singular values by about one. Shapes: (n, rows, columns)."""
    norms = torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True)
    x: Tensor = (matrices * (norms + 1e-12).reciprocal()).to(fast_dtype(matrices.device))
    for a, b, c in NEWTON_SCHULZ:
        gram = x.mT @ x
        polynomial = torch.baddbmm(gram, gram, gram, beta=b, alpha=c)
        x = torch.baddbmm(x, x, polynomial, beta=a)
    return x


class Muon:
    """Updates parameters in place. Each has the ensemble's members along its first axis."""

    def __init__(self, matrices: Sequence[Tensor], others: Sequence[Tensor], decay: Tensor) -> None:
        self._matrices, self._others = list(matrices), list(others)
        self._decay = decay[:, None, None]
        self._momenta = [torch.zeros_like(matrix) for matrix in matrices]
        self._sizes = [other.numel() for other in others]
        self._mean = decay.new_zeros(sum(self._sizes))
        self._square = torch.zeros_like(self._mean)
        self._steps = 0
        # Rows of zeros do not change the iteration, so a short matrix joins the square ones.
        self._groups: dict[tuple[int, int], list[int]] = {}
        for i, matrix in enumerate(matrices):
            self._groups.setdefault((max(matrix.shape[1:]), matrix.shape[2]), []).append(i)
        self._stacks = {
            shape: decay.new_zeros(len(group), len(decay), *shape)
            for shape, group in self._groups.items()
        }

    @torch.no_grad()
    def step(self, gradients: Sequence[Tensor], rate: float) -> None:
        """Take gradients in the order of the matrices and then the others."""
        shrink = 1 - rate * self._decay
        for shape, group in self._groups.items():
            stack = self._stacks[shape]
            for i, slot in zip(group, stack, strict=True):
                gradient = gradients[i].float()
                momentum = self._momenta[i].lerp_(gradient, 1 - MOMENTUM)
                torch.lerp(gradient, momentum, MOMENTUM, out=slot[:, : gradient.shape[1]])
            updates = orthogonalised(stack.flatten(0, 1)).view_as(stack)
            for i, update in zip(group, updates, strict=True):
                matrix = self._matrices[i]
                size = rate * max(1.0, matrix.shape[2] / matrix.shape[1]) ** 0.5
                matrix.mul_(shrink).sub_(update[:, : matrix.shape[1]], alpha=size)

        self._steps += 1
        flat = torch.cat([g.flatten() for g in gradients[len(self._matrices) :]]).float()
        self._mean.lerp_(flat, 1 - MOMENTUM)
        self._square.lerp_(flat.square(), 1 - ADAM_DECAY)
        unbias = (1 - ADAM_DECAY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        moves = (self._mean / self._square.sqrt().add_(1e-10)).split(self._sizes)
        for other, move in zip(self._others, moves, strict=True):
            other.sub_(move.view_as(other), alpha=rate * ADAM_RATE * unbias)
        self._others[0].mul_(shrink)
