"""The critic's f in f(Vᵀx) of Eq. 5.10. Its gap between two samples stands for Wasserstein-1."""

import numpy as np
import torch
from torch import Tensor

from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.sizing import NetworkSize
from lowfold.storage import with_tensors

DEPTH = 3
RATE = 0.16
"""Over the width."""
LAST_RATE = 0.2
"""The share of its rate that the critic ends with, so that it still follows the generator."""
PENALTY = 2.0
"""On slopes above one. More holds the bound more tightly, but the critic learns more slowly."""
SHRINKAGE = 5.0
"""On the squared scores, over the squared dimension, and rising from none as training goes on.
Without it the critic spends all its slope between clusters, and each comes out too tight. In many
dimensions, where the samples barely overlap, it would hide the far rows from the generator."""


class Critic:
    """Scores real points above generated ones, with its slope between them penalised above one."""

    def __init__(self, real: Tensor, width: int, random: np.random.Generator) -> None:
        self._network = trainable_network(real.shape[1], NetworkSize(DEPTH, width), 1, random, real)
        self._optimiser, self._rate, self._random = Optimiser(self._network), RATE / width, random

    def __call__(self, points: Tensor) -> Tensor:
        """Shapes: (rows, coordinates) -> (rows,)."""
        return self._network.members(points[None])[0, :, 0]

    def step(self, real: Tensor, generated: Tensor, done: float) -> None:
        """Learn from one batch of each, with this share of the training done."""
        shrinkage = done * SHRINKAGE / real.shape[1] ** 2
        share = torch.from_numpy(self._random.random((len(real), 1), np.float32)).to(real)
        between = real.lerp(generated, share).requires_grad_()
        with torch.enable_grad():
            [gradients] = torch.autograd.grad(self(between).sum(), between, create_graph=True)
            excess = ((gradients.square().sum(1) + 1e-12).sqrt() - 1).relu()
            scores = self(torch.cat([real, generated]))
            gap = scores[: len(real)].mean() - scores[len(real) :].mean()
            loss = PENALTY * excess.square().mean() + shrinkage * scores.square().mean() - gap
        self._optimiser.step(loss, self._rate * (1 - (1 - LAST_RATE) * done))


class Optimiser:
    """Adam with no momentum, which would make the two players circle each other."""

    def __init__(self, network: Feedforward, decay: float = 0.0) -> None:
        self._parameters = [*network.weights, *network.biases]
        self._adam = torch.optim.AdamW(
            self._parameters, betas=(0.0, 0.99), weight_decay=decay, fused=True
        )

    def step(self, loss: Tensor, rate: float, *others: Tensor) -> None:
        """Move the network, and leave the `others` their gradients."""
        learning = [*self._parameters, *others]
        for tensor, gradient in zip(learning, torch.autograd.grad(loss, learning), strict=True):
            tensor.grad = gradient
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()


def trainable_network(
    n_inputs: int, size: NetworkSize, n_outputs: int, random: np.random.Generator, like: Tensor
) -> Feedforward:
    """Start a network that gives zero, with its bends spread among inputs of variance about one."""
    network = new_feedforward(1, n_inputs, size, n_outputs, random)
    network.weights[0].mul_((2 / n_inputs) ** 0.5 / network.weights[0].std())
    network.biases[0].div_(network.biases[0].std())
    for weight in network.weights[1:]:
        weight.mul_(2**0.5)
    return with_tensors(network, lambda tensor: tensor.to(like).requires_grad_())
