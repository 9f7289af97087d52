"""Residual blocks of shared filters on one signal or grid, pooled over all its positions.

A signal is a grid of one line. Its filters and pooling windows are one cell high.
"""

import math
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lowfold.arrays import Integers
from lowfold.graph.value import Value, joined
from lowfold.learners.sizing import GRID_TRUNK, SIGNAL_TRUNK
from lowfold.representations.ordered import CellShape
from lowfold.storage import stored

FIRST_GAIN, BLOCK_GAINS = 1.4, (1.0, 0.3)
"""The filters' lengths at the start. A block begins near the identity."""


@stored("convolutional_trunk")
class Trunk:
    """One convolution, and then blocks that each take the maxima of windows and add two more."""

    height: int
    width: int
    padded: bool
    """Whether the last channel marks the cells that count in the pooling."""
    filters: tuple[Tensor, ...]
    """For each layer: (members, filter height × filter width × channels in, channels out)."""
    biases: tuple[Tensor, ...]
    """Likewise: (members, 1, channels out)."""
    n_channels: int
    """Of the signal or grid."""
    window: int
    """The side of the pooling windows."""
    located: bool
    """Whether the last block's units also pass one by one, and so say where a pattern lies."""

    @property
    def shape(self) -> CellShape:
        return CellShape(self.height, self.width, self.n_channels, self.padded)

    @property
    def n_units(self) -> int:
        """In the first layer, which is the widest."""
        return self.height * self.width * self.filters[0].shape[2]

    @property
    def n_outputs(self) -> int:
        n_regions = math.prod(self._sides()[-1]) * self.located
        return (2 + n_regions) * self.filters[0].shape[2] + self.padded

    def __call__(self, cells: Tensor, member: int) -> Tensor:
        """Return each channel's mean and maximum. Shapes: (rows, inputs) -> (rows, outputs)."""
        # Channels come last in memory, where convolutions are twice as fast.
        given = cells.unflatten(1, self.shape.sides).permute(0, 3, 1, 2)
        state = self._convolved(given, 0, member).relu_()
        for layer in range(1, len(self.filters), 2):
            state = self._pooled(state, self.window)
            branch = self._convolved(state, layer, member).relu_()
            state = (state + self._convolved(branch, layer + 1, member)).relu_()
        parts = [state.permute(0, 2, 3, 1).flatten(1) * self._region_gain] if self.located else []
        coverage: Tensor | float = 1.0
        if self.padded:
            inside = self._pooled(given[:, -1:], self._stride)
            parts.append(given[:, -1:].mean((2, 3)))
            state, coverage = state * inside, inside.mean((2, 3)).clamp_min(self._one_position)
        peaks = functional.max_pool2d(state, state.shape[2:]).flatten(1)
        return torch.cat([state.mean((2, 3)) / coverage, peaks, *parts], dim=1)

    def onnx(self, cells: Value, member: int) -> Value:
        """Its values are (rows, height, width, channels)."""
        sides = self._sides()
        given = cells.op("Reshape", [-1, *self.shape.sides])
        state = self._convolved_onnx(given, 0, member, sides[0]).op("Relu")
        for block, (before, after) in enumerate(pairwise(sides)):
            state = self._pooled_onnx(state, self.window, before)
            branch = self._convolved_onnx(state, 2 * block + 1, member, after).op("Relu")
            state = (state + self._convolved_onnx(branch, 2 * block + 2, member, after)).op("Relu")
        parts = [state.op("Flatten") * self._region_gain] if self.located else []
        coverage: Value | float = 1.0
        if self.padded:
            marks = given.take([-1], axis=3)
            inside = self._pooled_onnx(marks, self._stride, sides[0])
            parts.append(_mean(marks, sides[0]))
            state, coverage = state * inside, _mean(inside, sides[-1]).op("Max", self._one_position)
        peaks = state.op("ReduceMax", [1, 2], keepdims=False)
        return joined([_mean(state, sides[-1]) / coverage, peaks, *parts])

    def _convolved(self, state: Tensor, layer: int, member: int) -> Tensor:
        taps = self._taps(layer, member).permute(3, 0, 1, 2).contiguous().permute(0, 3, 1, 2)
        padding = [side // 2 for side in taps.shape[2:]]
        return torch.conv2d(state, taps, self.biases[layer][member, 0], padding=padding)

    def _convolved_onnx(
        self, state: Value, layer: int, member: int, sides: tuple[int, int]
    ) -> Value:
        """`Conv` has no double form in onnxruntime, so the windows along each line are gathered."""
        taps, (height, width) = self._taps(layer, member), sides
        down, across = taps.shape[0] // 2, taps.shape[1] // 2
        windows = np.arange(width)[:, None] + np.arange(taps.shape[1])
        patches = state.op("Pad", [0, down, across, 0] * 2).take(windows, axis=2)
        patches = patches.op("Reshape", [0, 0, 0, taps[0, ..., 0].numel()])
        total = state.graph.value(self.biases[layer][member])
        for i, line in enumerate(taps):
            total = total + (patches.span(i, i + height) if down else patches) @ line.flatten(0, 1)
        return total

    def _pooled(self, state: Tensor, window: int) -> Tensor:
        return functional.max_pool2d(
            state, (window if self.height > 1 else 1, window), ceil_mode=True
        )

    def _pooled_onnx(self, state: Value, window: int, sides: tuple[int, int]) -> Value:
        for axis, side in enumerate(sides, start=1):
            if side > 1:
                windows = state.take(_windows(side, window), axis=axis)
                state = windows.op("ReduceMax", [axis + 1], keepdims=False)
        return state

    def _taps(self, layer: int, member: int) -> Tensor:
        """Shapes: (filter height, filter width, channels in, channels out)."""
        taps = self.filters[layer][member]
        n_channels = taps.shape[1] if layer else self.shape.sides[2]
        height = math.isqrt(len(taps) // n_channels) if self.height > 1 else 1
        return taps.reshape(height, -1, n_channels, taps.shape[1])

    def _sides(self) -> list[tuple[int, int]]:
        """Return the height and width of the input, and of each block."""
        strides = (self.window**block for block in range(len(self.filters) // 2 + 1))
        return [(-(-self.height // stride), -(-self.width // stride)) for stride in strides]

    @property
    def _stride(self) -> int:
        return int(self.window ** (len(self.filters) // 2))

    @property
    def _one_position(self) -> float:
        return 1 / math.prod(self._sides()[-1])

    @property
    def _region_gain(self) -> float:
        """All regions together weigh as much as the means and the maxima."""
        return math.sqrt(2 * self._one_position)


def new_trunk(
    n_members: int, shape: CellShape, located: bool, random: np.random.Generator
) -> Trunk:
    size, n_axes = (GRID_TRUNK, 2) if shape.height > 1 else (SIGNAL_TRUNK, 1)

    def filters(gain: float, side: int, n_channels: int) -> Tensor:
        draws = random.standard_normal((n_members, side**n_axes * n_channels, size.channels))
        return torch.from_numpy(draws * gain / draws.shape[1] ** 0.5).float()

    layers = [filters(FIRST_GAIN, size.first_filter, shape.sides[2])]
    for _ in range(size.n_blocks(max(shape.height, shape.width))):
        layers += [filters(gain, size.filter, size.channels) for gain in BLOCK_GAINS]
    biases = tuple(torch.zeros(n_members, 1, size.channels) for _ in layers)
    return Trunk(
        shape.height,
        shape.width,
        shape.padded,
        tuple(layers),
        biases,
        shape.n_channels,
        size.window,
        located,
    )


def _windows(side: int, window: int) -> Integers:
    """The last window repeats the last cell where it overhangs."""
    return (np.arange(0, side, window)[:, None] + np.arange(window)).clip(max=side - 1)


def _mean(state: Value, sides: tuple[int, int]) -> Value:
    return state.op("ReduceSum", [1, 2], keepdims=False) / float(math.prod(sides))
