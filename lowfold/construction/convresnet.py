"""A constructed ConvResNet (§2.3.2) as it is stored, and its size counted from those weights."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.storage import stored


@stored("construction_convolution")
class Convolution:
    """One layer of each block of a stage. A tensor with a single row serves all the blocks."""

    shape: Tensor
    """The filter's channels out, channels in and size, as `conv1d` orders them."""
    indices: Tensor
    """(3, entries): where in the filter the weights go. The rest of it is zero."""
    weights: Tensor
    """(blocks or 1, entries)."""
    biases: Tensor
    """(blocks or 1, channels out)."""


@stored("construction_stage")
class Stage:
    """Residual blocks of one shape, which run one after another."""

    layers: tuple[Convolution, ...]

    @property
    def n_blocks(self) -> int:
        return max(len(layer.weights) for layer in self.layers)


@dataclass(frozen=True)
class ConvResNetArchitecture:
    """A convolutional residual network, counted from the stored weights."""

    network: Literal["convresnet"]
    """The kind of network."""
    blocks: int
    """Residual blocks, M."""
    block_depth: int
    """The most convolutions in one block, L."""
    channels: int
    """The most channels in any layer, J."""
    padded_channels: int
    """The channels that a row is padded to, and that pass from block to block."""
    filter_size: int
    """The size of the longest filter, K."""
    depth: int
    """Layers of weights, the read-out included."""
    n_nonzero: int
    """Nonzero weights and biases. Those that blocks have in common count for each."""
    max_weight: float
    """The largest weight or bias in absolute value, the read-out's included."""
    max_filter_weight: float
    """The largest within the blocks, κ₁. It is at most one, and the read-out restores the scale."""
    output_bound: float
    """No predicted value is larger in absolute value."""


@stored("construction_convresnet")
class ConvResNet:
    stages: tuple[Stage, ...]
    read_out: Tensor
    """(channels, number columns)."""
    bias: Tensor
    output_bound: float

    def __call__(self, inputs: Floats) -> Floats:
        """Multiply the stored weights out. Shapes: (rows, number columns) -> (rows,).

        No block writes to the row's channel, and the other channels are read at their first
        position alone. Leaving out the positions that nothing reads saves a factor of D.
        """
        n_channels, n_columns = self.read_out.shape
        state = np.vstack([inputs.T, np.zeros((n_channels - 1, len(inputs)))])
        for stage in self.stages:
            layers: Iterable[_Unrolled] = _unrolled(stage, n_channels, n_columns)
            if stage.n_blocks > 1:
                layers = list(layers)
            for block in range(stage.n_blocks):
                units = state
                for layer in layers:
                    units = layer(units, block)
                state[n_columns:] += units
        return np.asarray(self.read_out[1:, 0].numpy() @ state[n_columns:] + float(self.bias))

    def architecture(self) -> ConvResNetArchitecture:
        layers = [(layer, stage.n_blocks) for stage in self.stages for layer in stage.layers]
        parts = [(part, count) for layer, count in layers for part in (layer.weights, layer.biases)]
        in_blocks = sum(int(part.count_nonzero()) * count // len(part) for part, count in parts)
        largest = max(float(part.abs().max()) for part, _ in parts)
        return ConvResNetArchitecture(
            network="convresnet",
            blocks=sum(stage.n_blocks for stage in self.stages),
            block_depth=max(len(stage.layers) for stage in self.stages),
            channels=max(int(layer.shape[0]) for layer, _ in layers),
            padded_channels=len(self.read_out),
            filter_size=max(int(layer.shape[2]) for layer, _ in layers),
            depth=sum(count for _, count in layers) + 1,
            n_nonzero=in_blocks + int(self.read_out.count_nonzero() + self.bias.count_nonzero()),
            max_weight=max(largest, float(self.read_out.abs().max()), float(self.bias.abs())),
            max_filter_weight=largest,
            output_bound=self.output_bound,
        )


class _Unrolled:
    """A convolution as a sparse matrix, between so many leading positions of each channel."""

    def __init__(self, layer: Convolution, lengths_in: Integers, lengths_out: Integers) -> None:
        outputs, inputs, taps = layer.indices.numpy()
        # Past the row's end there are only zeros.
        repeats = np.minimum(lengths_out[outputs], lengths_in[inputs] - taps).clip(0)
        entries = np.repeat(np.arange(len(taps)), repeats)
        positions = np.arange(len(entries)) - _starts(repeats)[entries]
        rows = _starts(lengths_out)[outputs][entries] + positions
        columns = (_starts(lengths_in)[inputs] + taps)[entries] + positions
        self._matrix = sparse.csr_array(
            (entries, (rows, columns)), shape=(lengths_out.sum(), lengths_in.sum())
        )
        self._weights = layer.weights.numpy()[:, self._matrix.data]
        self._biases = np.repeat(layer.biases.numpy(), lengths_out, axis=1)[..., None]

    def __call__(self, units: Floats, block: int) -> Floats:
        self._matrix.data = self._weights[block % len(self._weights)]
        outputs: Floats = np.asarray(self._matrix @ units)
        outputs += self._biases[block % len(self._biases)]
        return np.maximum(outputs, 0, out=outputs)


def _unrolled(stage: Stage, n_channels: int, n_columns: int) -> Iterator[_Unrolled]:
    """Work back from a block's outputs to how many positions of each channel they depend on."""
    firsts = np.ones(n_channels - 1, np.int64)
    lengths = [np.r_[0, firsts]]
    for layer in stage.layers[:0:-1]:
        (outputs, inputs, taps), needed = layer.indices.numpy(), np.zeros(int(layer.shape[1]), int)
        np.maximum.at(needed, inputs, lengths[-1][outputs] + taps)
        lengths.append(needed.clip(max=n_columns))
    lengths.append(np.r_[n_columns, firsts])
    return map(_Unrolled, stage.layers, lengths[::-1], lengths[-2::-1])


def _starts(lengths: Integers) -> Integers:
    return np.asarray(lengths.cumsum() - lengths)
