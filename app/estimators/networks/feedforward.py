"""The feedforward class of Eq. 2.2, as an ensemble that runs in one batched product a layer."""

from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from app.estimators.networks.relu import relu
from app.estimators.storage import stored

FIRST_SCALE = 0.3
HIDDEN_SCALE = 1.0


@stored("feedforward")
class Feedforward:
    weights: tuple[Tensor, ...]
    """For each layer: (members, inputs, outputs)."""
    biases: tuple[Tensor, ...]
    """For each layer: (members, 1, outputs)."""

    @property
    def matrices(self) -> tuple[Tensor, ...]:
        return self.weights[:-1]

    @property
    def others(self) -> tuple[Tensor, ...]:
        return (self.weights[-1], *self.biases)

    @property
    def size(self) -> tuple[int, int, int]:
        return len(self.weights), max(w.shape[2] for w in self.matrices), len(self.weights[0])

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""
        for weight, bias in zip(self.weights[:-1], self.biases, strict=False):
            inputs = relu(torch.baddbmm(bias, inputs, weight))
        return torch.baddbmm(self.biases[-1], inputs, self.weights[-1])

    def __call__(self, inputs: Tensor) -> Tensor:
        """Average the members. Shapes: (rows, inputs) -> (rows, outputs)."""
        return self.members(inputs.expand(len(self.weights[0]), -1, -1)).mean(0)


def new_feedforward(n_members: int, sizes: list[int], random: np.random.Generator) -> Feedforward:
    """Start networks for inputs of total variance one. They all predict zero at first."""

    def normal(deviation: float, *shape: int) -> Tensor:
        return deviation * torch.from_numpy(random.standard_normal((n_members, *shape), np.float32))

    layers = list(pairwise(sizes))
    weights = [normal(HIDDEN_SCALE * rows**-0.5, rows, columns) for rows, columns in layers]
    biases = [torch.zeros(n_members, 1, columns) for _, columns in layers]
    weights[0], biases[0] = normal(FIRST_SCALE, *layers[0]), normal(FIRST_SCALE / 2, 1, sizes[1])
    weights[-1].zero_()
    return Feedforward(tuple(weights), tuple(biases))
