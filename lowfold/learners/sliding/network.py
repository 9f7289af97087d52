"""A trunk for each signal or grid, and dense layers that read them beside the other inputs."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_recomputed_batches
from lowfold.graph.value import Value, joined
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.protocol import Predictor
from lowfold.learners.sizing import NetworkSize
from lowfold.learners.sliding.trunk import Trunk, new_trunk
from lowfold.representations.ordered import CellShape, share
from lowfold.storage import stored

UNITS_AT_ONCE = 2**19
"""First-layer units, over all rows, that a prediction holds at a time. They stay in cache."""
POOLED_GAIN = 0.2
"""Gives a trunk's outputs about the length that the other inputs have."""
OTHERS_LENGTH = 2.0


@stored("sliding_convresnet")
class SlidingConvResNet(Predictor):
    """It reads `Cells`."""

    trunks: tuple[Trunk, ...]
    head: Feedforward

    @property
    def matrices(self) -> tuple[Tensor, ...]:
        return (*(taps for trunk in self.trunks for taps in trunk.filters), *self.head.matrices)

    @property
    def others(self) -> tuple[Tensor, ...]:
        return (*self.head.others, *(bias for trunk in self.trunks for bias in trunk.biases))

    @property
    def size(self) -> tuple[int, int, int]:
        depth, width, n_members = self.head.size
        n_layers = max(len(trunk.filters) for trunk in self.trunks)
        return n_layers + depth, max(sum(trunk.n_units for trunk in self.trunks), width), n_members

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""
        is_learning, n_rows = self.head.weights[0].requires_grad, UNITS_AT_ONCE // self.size[1] or 1
        pooled = []
        for member, rows in enumerate(inputs):
            run = partial(self._pooled, member=member)
            pooled.append(run(rows) if is_learning else in_recomputed_batches(run, rows, n_rows))
        return self.head.members(torch.stack(pooled))

    def __call__(self, inputs: Tensor) -> Tensor:
        return self.members(inputs.expand(self.size[2], -1, -1)).mean(0)

    def onnx(self, inputs: Value) -> Value:
        pieces = [inputs.span(start, stop) * gain for start, stop, gain in self._pieces()]
        pooled = []
        for member in range(self.size[2]):
            pairs = zip(self.trunks, pieces, strict=False)
            parts = [trunk.onnx(cells, member) * POOLED_GAIN for trunk, cells in pairs]
            pooled.append(joined([*parts, *pieces[len(parts) :]]).unsqueeze(0))
        return self.head.onnx(joined(pooled, axis=0))

    def _pooled(self, rows: Tensor, member: int) -> Tensor:
        pieces = [rows[:, start:stop] * gain for start, stop, gain in self._pieces()]
        pairs = zip(self.trunks, pieces, strict=False)
        parts = [trunk(cells, member) * POOLED_GAIN for trunk, cells in pairs]
        return torch.cat([*parts, *pieces[len(parts) :]], dim=1)

    def _pieces(self) -> list[tuple[int, int, float]]:
        """Return each trunk's inputs and then any others: start, stop, and the gain they need."""
        n_others = self.head.weights[0].shape[1] - sum(trunk.n_outputs for trunk in self.trunks)
        pieces, start, part = [], 0, share(len(self.trunks), n_others)
        for n_inputs in (trunk.shape.n_inputs for trunk in self.trunks):
            pieces.append((start, start := start + n_inputs, (n_inputs / part) ** 0.5))
        if n_others:
            pieces.append((start, start + n_others, OTHERS_LENGTH / part**0.5))
        return pieces


@dataclass(frozen=True)
class SlidingInitialiser:
    shapes: tuple[CellShape, ...]
    located: bool

    def __call__(
        self,
        n_members: int,
        n_inputs: int,
        size: NetworkSize,
        n_outputs: int,
        random: np.random.Generator,
    ) -> SlidingConvResNet:
        """`size` is that of the dense layers."""
        trunks = tuple(new_trunk(n_members, shape, self.located, random) for shape in self.shapes)
        n_read = n_inputs + sum(trunk.n_outputs - trunk.shape.n_inputs for trunk in trunks)
        return SlidingConvResNet(
            trunks, new_feedforward(n_members, n_read, size, n_outputs, random)
        )
