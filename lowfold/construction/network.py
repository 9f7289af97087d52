"""A constructed feedforward network as it is stored, and its size counted from those weights."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.construction.circuits import Affine, Circuit, run
from lowfold.construction.compiler import SubNetwork
from lowfold.errors import InvalidInput
from lowfold.storage import stored

BATCH_UNITS = 2**21
"""Rows times the widest layer's units that are multiplied out at once."""


@stored("sparse_layer")
class SparseLayer:
    """A (units, inputs) matrix in compressed sparse rows."""

    weights: Tensor
    columns: Tensor
    row_starts: Tensor
    biases: Tensor
    owners: Tensor
    """(units,): each one's `SubNetwork`."""

    def nonzero_by_unit(self) -> Tensor:
        return self.row_starts.diff() + (self.biases != 0)


@stored("sparse_network")
class SparseNetwork:
    n_inputs: int
    layers: tuple[SparseLayer, ...]

    def __call__(self, inputs: Floats) -> Floats:
        """Multiply the stored weights out. Shapes: (rows, number columns) -> (rows,)."""
        widths = [self.n_inputs, *(len(layer.biases) for layer in self.layers)]
        circuit = tuple(map(_affine, self.layers, widths))
        step = max(BATCH_UNITS // max(widths), 1)
        batches = np.split(inputs, range(step, len(inputs), step))
        return np.concatenate([run(circuit, batch)[:, 0] for batch in batches])

    def architecture(self) -> "ConstructedArchitecture":
        layers, last = self.layers, self.layers[-1]
        # The last hidden unit is the clip's, which lies between 0 and 2.
        extremes = torch.cat([last.biases, last.biases + 2 * last.weights])
        return ConstructedArchitecture(
            network="feedforward",
            depth=len(layers),
            width=max(len(layer.biases) for layer in layers),
            n_nonzero=sum(int(layer.nonzero_by_unit().sum()) for layer in layers),
            max_weight=max(
                float(torch.cat([layer.weights, layer.biases]).abs().max()) for layer in layers
            ),
            output_bound=float(extremes.abs().max()),
            sub_networks=SubNetworks(*(_size(self, owner) for owner in SubNetwork)),
        )


@dataclass(frozen=True)
class Size:
    """The size of a sub-network."""

    depth: int
    """The layers in which it has units."""
    width: int
    """The most units that it has in one layer."""
    n_nonzero: int
    """The nonzero weights into its units, and their nonzero biases."""


@dataclass(frozen=True)
class SubNetworks:
    """The parts of the network. Chart determination and Taylor run side by side."""

    projection: Size
    """Scales the columns and rotates them onto principal axes. Only this part grows with D."""
    chart_determination: Size
    """Gives each chart its share of the row, from their squared distance."""
    taylor: Size
    """Computes each chart's polynomial."""
    pairing: Size
    """Multiplies each polynomial by its share, and adds them up."""


@dataclass(frozen=True)
class ConstructedArchitecture:
    """A feedforward network, counted from the stored weights."""

    network: Literal["feedforward", "construction"]
    """The kind of network. Results that 0.1.0 stored call it `construction`."""
    depth: int
    """Layers of weights, the read-out included."""
    width: int
    """Units in the widest hidden layer."""
    n_nonzero: int
    """Nonzero weights and biases."""
    max_weight: float
    """The largest weight or bias in absolute value."""
    output_bound: float
    """No predicted value is larger in absolute value."""
    sub_networks: SubNetworks
    """The size of each part."""


def require_finite(weights: Iterable[Floats]) -> None:
    if not all(np.isfinite(part).all() for part in weights):
        raise InvalidInput(
            "feature_scale",
            "A feature's values are so near the smallest or the largest number there is that the "
            "network's weights overflow. Give it another unit, or leave it out.",
        )


def store(circuit: Circuit) -> SparseNetwork:
    require_finite(layer.weights.data for layer in circuit)
    layers = (
        SparseLayer(
            weights=torch.from_numpy(layer.weights.data),
            columns=torch.from_numpy(layer.weights.indices).int(),
            row_starts=torch.from_numpy(layer.weights.indptr).int(),
            biases=torch.from_numpy(layer.biases),
            owners=torch.from_numpy(layer.owners).byte(),
        )
        for layer in circuit
    )
    return SparseNetwork(circuit[0].weights.shape[1], tuple(layers))


def _size(network: SparseNetwork, owner: SubNetwork) -> Size:
    counts = [layer.nonzero_by_unit()[layer.owners == owner] for layer in network.layers]
    widths = [len(by_unit) for by_unit in counts if len(by_unit)]
    return Size(len(widths), max(widths, default=0), sum(int(by_unit.sum()) for by_unit in counts))


def _affine(layer: SparseLayer, n_inputs: int) -> Affine:
    arrays = layer.weights.numpy(), layer.columns.numpy(), layer.row_starts.numpy()
    weights = sparse.csr_array(arrays, shape=(len(layer.biases), n_inputs))
    return Affine(weights, layer.biases.numpy(), layer.owners.numpy())
