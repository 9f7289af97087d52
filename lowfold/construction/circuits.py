"""Sparse ReLU networks as values, which can be put one after another or side by side."""

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from lowfold.arrays import Floats, Integers

Matrix: TypeAlias = "sparse.csr_array[np.float64]"


@dataclass(frozen=True)
class Affine:
    weights: Matrix
    """(units, inputs)."""
    biases: Floats
    owners: Integers
    """The sub-network that each unit belongs to."""


Circuit = tuple[Affine, ...]
"""Affine maps with a ReLU between each and the next, and none after the last."""


def run(circuit: Circuit, inputs: Floats) -> Floats:
    """Multiply the weights out. Shapes: (rows, inputs) -> (rows, outputs)."""
    units = inputs.T
    for i, layer in enumerate(circuit):
        units = layer.weights @ (np.maximum(units, 0) if i else units) + layer.biases[:, None]
    return units.T


def eye(size: int, shift: int = 0) -> Matrix:
    return sparse.csr_array(sparse.eye_array(size, k=shift))


def diagonal(values: Floats) -> Matrix:
    return sparse.csr_array(sparse.diags_array(values))


def blockwise(pattern: "ArrayLike | Matrix", block: "ArrayLike | Matrix") -> Matrix:
    """Return `pattern` with each entry replaced by that multiple of `block`."""
    return sparse.csr_array(sparse.kron(_matrix(pattern), _matrix(block), format="csr"))


def affine(weights: "ArrayLike | Matrix", biases: ArrayLike = 0.0) -> Circuit:
    matrix = _matrix(weights)
    n_units = matrix.shape[0]
    return (Affine(matrix, np.zeros(n_units) + np.asarray(biases), np.zeros(n_units, np.int64)),)


def identity(size: int) -> Circuit:
    return affine(eye(size))


def relu(size: int) -> Circuit:
    return identity(size) + identity(size)


def clip(size: int) -> Circuit:
    """Clip to [-1, 1], as 1 - ReLU(2 - ReLU(x + 1))."""
    return affine(eye(size), 1) + affine(-eye(size), 2) + affine(-eye(size), 1)


def chain(*circuits: Circuit) -> Circuit:
    """Compose. Where two affine maps meet they become one, so a dense one needs a ReLU after it."""
    layers = list(circuits[0])
    for first, *others in circuits[1:]:
        last = layers.pop()
        biases = first.weights @ last.biases + first.biases
        layers += [Affine(_matrix(first.weights @ last.weights), biases, first.owners), *others]
    return tuple(layers)


def delayed(circuit: Circuit, n_layers: int) -> Circuit:
    """Pass the outputs through more layers. None may be below -1, so that one unit carries it."""
    if n_layers == 0:
        return circuit
    last = circuit[-1]
    passing = replace(identity(len(last.biases))[0], owners=last.owners)
    lifted, lowered = (
        replace(last, biases=last.biases + 1),
        replace(passing, biases=passing.biases - 1),
    )
    return (*circuit[:-1], lifted, *[passing] * (n_layers - 1), lowered)


def beside(*circuits: Circuit) -> Circuit:
    """Give each circuit its own stretch of the inputs. The shallower ones are `delayed`."""
    depth = max(map(len, circuits))
    return tuple(
        Affine(
            _matrix(sparse.block_diag([layer.weights for layer in layers], format="csr")),
            np.concatenate([layer.biases for layer in layers]),
            np.concatenate([layer.owners for layer in layers]),
        )
        for layers in zip(
            *(delayed(circuit, depth - len(circuit)) for circuit in circuits), strict=True
        )
    )


def copies(circuit: Circuit, count: int) -> Circuit:
    return tuple(
        Affine(
            blockwise(eye(count), layer.weights),
            np.tile(layer.biases, count),
            np.tile(layer.owners, count),
        )
        for layer in circuit
    )


def owned(circuit: Circuit, owner: int) -> Circuit:
    return tuple(replace(layer, owners=np.full_like(layer.owners, owner)) for layer in circuit)


def pruned(circuit: Circuit) -> Circuit:
    """Drop the hidden units that are always zero, and those that nothing reads."""
    layers = list(circuit)

    def keep(i: int, units: Integers) -> None:
        layer, after = layers[i], layers[i + 1]
        layers[i] = Affine(layer.weights[units], layer.biases[units], layer.owners[units])
        layers[i + 1] = replace(after, weights=after.weights[:, units])

    for i in range(len(layers) - 1):
        keep(i, np.flatnonzero((np.diff(layers[i].weights.indptr) > 0) | (layers[i].biases > 0)))
    for i in reversed(range(len(layers) - 1)):
        reader = layers[i + 1].weights
        keep(i, np.flatnonzero(np.bincount(reader.indices, minlength=reader.shape[1])))
    return tuple(layers)


def _matrix(weights: "ArrayLike | Matrix") -> Matrix:
    if isinstance(weights, sparse.csr_array):
        matrix: Matrix = weights
    else:
        matrix = sparse.csr_array(np.atleast_2d(np.asarray(weights, np.float64)))
    matrix.eliminate_zeros()
    return matrix
