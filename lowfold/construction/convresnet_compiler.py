"""Compiles an approximant into Theorem 3.4's ConvResNet, from the raw columns to the target.

The first block sweeps along the row and leaves its principal axes at the first position. From
there on the filters have size one. A block ends in a ReLU, so it can only add to a channel: signed
numbers are either lifted by one or kept in two channels.
"""

from dataclasses import dataclass
from itertools import accumulate

import numpy as np
import torch

from lowfold.arrays import Floats, Integers
from lowfold.construction.approximant import Approximant, Polynomials
from lowfold.construction.arithmetic import product_circuit
from lowfold.construction.circuits import (
    Circuit,
    affine,
    beside,
    chain,
    clip,
    eye,
    identity,
)
from lowfold.construction.compiler import (
    bump_map,
    distance_map,
    local_map,
    multiplied,
    projection,
    relative_edges,
    with_length,
)
from lowfold.construction.convresnet import Convolution, ConvResNet, Stage
from lowfold.construction.network import require_finite
from lowfold.geometry.monomials import Monomials
from lowfold.preprocessing.numbers import Scaler

FILTER_SIZE = 8
"""K. The sweep takes D / (K - 1) layers, each with 2K channels beside the axes."""
MOST_COLUMNS = 10_000
"""Each of the sweep's layers moves the whole row, so running the weights costs D²."""


@dataclass(frozen=True)
class _Channels:
    """What passes from block to block, after channel 0, which holds the row."""

    point: Integers
    """The squared length and the principal axes, each plus one."""
    totals: Integers
    """For each tier of bumps, their sum over all the charts."""
    so_far: Integers
    """Their sum over the charts that have had their share."""
    parts: Integers
    """The sums of the positive and of the negative products of share and polynomial."""
    output: Integers

    @property
    def count(self) -> int:
        return int(self.output[0]) + 1

    def reading(self, channels: Integers) -> Floats:
        return np.eye(self.count)[channels]

    def writing(self, channels: Integers) -> Circuit:
        return affine(self.reading(channels).T)


def compile_convresnet(approximant: Approximant, scaler: Scaler) -> ConvResNet:
    n_tiers, n_axes = len(approximant.balls.edges) - 1, len(approximant.projection.bounds)
    ends = list(accumulate([n_axes + 1, n_tiers, n_tiers, 2, 1]))
    channels = _Channels(*np.split(1 + np.arange(ends[-1]), ends[:-1]))
    edges = relative_edges(approximant.balls)
    # The clip's last hidden unit is one less the clipped sum.
    clipped = chain(affine(np.array([1, -1]) @ channels.reading(channels.parts)), clip(1))[:-1]
    stages = [
        _projection_block(approximant, scaler, channels),
        [
            _for_each_chart(*_past_edges(approximant, channels)),
            *_pointwise(chain(affine(bump_map(edges)), channels.writing(channels.totals))),
        ],
        _chart_blocks(approximant, channels),
        _pointwise(chain(clipped, channels.writing(channels.output))),
    ]
    require_finite(layer.weights.numpy() for layer in stages[0])
    exponents, bounded = np.zeros(channels.count, np.int64), []
    for layers in stages:
        # A stage may read what it writes. Those channels' scales follow from the others'.
        for _ in range(2):
            scaled, written = _within_one(layers, exponents)
            exponents = np.minimum(exponents, written)
        bounded.append(Stage(scaled))
    read_out = np.zeros((channels.count, len(scaler.scale)))
    with np.errstate(over="ignore"):
        read_out[-1, 0] = -np.ldexp(approximant.amplitude, -exponents[-1])
    require_finite([read_out])
    return ConvResNet(
        tuple(bounded),
        torch.from_numpy(read_out),
        torch.tensor(approximant.centre + approximant.amplitude, dtype=torch.float64),
        abs(approximant.centre) + approximant.amplitude,
    )


def _projection_block(
    approximant: Approximant, scaler: Scaler, channels: _Channels
) -> list[Convolution]:
    assert approximant.levels.charts, "No ReLU network squares exactly."
    first_layers = projection(approximant.projection, scaler)
    point = chain(
        first_layers[3:],
        with_length(approximant.projection.bounds.numpy(), approximant.levels.charts),
        _lifted(len(channels.point)),
        channels.writing(channels.point),
    )
    return _sweep(first_layers[:3], channels.count) + _pointwise(point)


def _sweep(circuit: Circuit, n_channels: int) -> list[Convolution]:
    """Turn two diagonal layers and a dense one into convolutions that leave it at position 0.

    Each layer moves the row, as its positive and negative parts, K - 1 places to the left. It puts
    the cells that fall off through the first layer, the window before through the second, and adds
    the window before that to the sums.
    """
    first, second, dense = circuit
    (n_sums, n_columns), by_column = dense.weights.shape, dense.weights.toarray()
    size = min(FILTER_SIZE, max(n_columns, 2))
    windows = np.split(np.arange(n_columns), range(size - 1, n_columns, size - 1))
    firsts, seconds, sums = np.split(
        2 + np.arange(2 * (size - 1) + n_sums), [size - 1, 2 * size - 2]
    )
    # The second layer's units are at most one, so this keeps each sum above zero on the way.
    lift = 1 + np.abs(by_column).sum(1)
    gains, slopes, layers = first.weights.diagonal(), second.weights.diagonal(), []
    for step in range(len(windows) + 2):
        row = np.array([1.0, -1.0] if step else [1.0])
        filters = np.zeros((sums[-1] + 1, sums[-1] + 1 if step else n_channels, size))
        biases = np.zeros(len(filters))
        if step < len(windows) - 1:
            filters[:2, : len(row), -1] = row, -row
        if step < len(windows):
            taps = np.arange(len(cells := windows[step]))
            filters[firsts[taps], : len(row), taps] = np.outer(gains[cells], row)
            biases[firsts[taps]] = first.biases[cells]
        if 1 <= step <= len(windows):
            taps = np.arange(len(cells := windows[step - 1]))
            filters[seconds[taps], firsts[taps], 0] = slopes[cells]
            biases[seconds[taps]] = second.biases[cells]
        if step >= 2:
            cells = windows[step - 2]
            filters[sums[:, None], seconds[: len(cells)], 0] = by_column[:, cells]
            filters[sums, sums, 0] = step > 2
            biases[sums] = lift * (step == 2)
        if step == len(windows) + 1:
            filters, biases = filters[sums], biases[sums] - lift + dense.biases
        layers.append(_convolution(filters[None], biases[None]))
    return layers


def _chart_blocks(approximant: Approximant, channels: _Channels) -> list[Convolution]:
    """Each adds its chart's share times its polynomial. Most layers are alike in all."""
    polynomials, balls, levels = approximant.polynomials, approximant.balls, approximant.levels
    assert levels.taylor and levels.pairing, "No ReLU network squares exactly."
    n_charts, n_terms = polynomials.coefficients.shape
    n_local, n_tiers = polynomials.monomials.n_coordinates, len(channels.totals)
    frames, origins = local_map(
        polynomials, balls.centres.numpy(), approximant.projection.bounds.numpy()
    )
    # Narrower bumps of every chart take their share first, and then this tier's earlier charts.
    taken = np.tri(n_tiers, k=-1) @ channels.reading(channels.totals)
    taken += channels.reading(channels.so_far)
    inputs = zip(
        (frames @ channels.reading(channels.point[1:]), origins - frames.sum(2) + 1),
        _past_edges(approximant, channels),
        (np.broadcast_to(taken, (n_charts, *taken.shape)), np.zeros((n_charts, n_tiers))),
        strict=True,
    )
    terms = chain(clip(n_local)[1:], _terms(polynomials.monomials, levels.taylor))
    terms_and_share = beside(terms, _share(relative_edges(balls)))

    n_passed = 1 + n_tiers
    paired = chain(
        beside(clip(1)[1:], affine(eye(n_passed), -1)),
        beside(chain(product_circuit(levels.pairing), affine([[1], [-1]])), identity(n_tiers)),
        channels.writing(np.r_[channels.parts, channels.so_far]),
    )
    return [
        _for_each_chart(*(np.concatenate(parts, axis=1) for parts in inputs)),
        *_pointwise(chain(terms_and_share, _lifted(n_terms - 1 + n_passed))),
        *_summing(polynomials, n_passed),
        *_pointwise(paired),
    ]


def _summing(polynomials: Polynomials, n_passed: int) -> list[Convolution]:
    """From a chart's terms and the units after them to its value and those units, all plus one."""
    coefficients = polynomials.coefficients.numpy()
    if polynomials.kinks is None or polynomials.signs is None:
        weights, biases = coefficients[:, None, 1:], _lifted_constants(coefficients[:, None]) + 1
        return [_passing(weights, biases, n_passed)]
    kinks, signs = polynomials.kinks.numpy(), polynomials.signs.numpy()
    parts = np.stack([coefficients, -coefficients, kinks, -kinks], axis=1)
    ones = np.ones((len(signs), 1))
    return [
        _passing(parts[..., 1:], _lifted_constants(parts), n_passed),
        _passing(np.column_stack([ones, -ones, signs, signs])[:, None], ones, n_passed),
    ]


def _lifted_constants(coefficients: Floats) -> Floats:
    """Return the constant terms for when every other term comes plus one."""
    return np.asarray(coefficients[..., 0] - coefficients[..., 1:].sum(-1))


def _passing(weights: Floats, biases: Floats, n_passed: int) -> Convolution:
    """Pass further channels on as they are. Shapes: (charts, out, in), (charts, out)."""
    filters = np.pad(weights, ((0, 0), (0, n_passed), (0, n_passed)))
    filters[:, -n_passed:, -n_passed:] = np.eye(n_passed)
    return _for_each_chart(filters, np.pad(biases, ((0, 0), (0, n_passed))))


def _past_edges(approximant: Approximant, channels: _Channels) -> tuple[Floats, Floats]:
    """Return each chart's weights (edges, channels) and biases for edge - squared distance."""
    edges = relative_edges(approximant.balls)
    weights, biases = distance_map(approximant.balls, approximant.projection.bounds.numpy())
    filters = np.repeat((-weights @ channels.reading(channels.point))[:, None], len(edges), axis=1)
    return filters, edges - (biases - weights.sum(1))[:, None]


def _share(edges: Floats) -> Circuit:
    """From the units of `_past_edges` and what is taken before each tier, to the share and bumps.

    A bump b gets ReLU(1 - taken) - ReLU(1 - taken - b).
    """
    bumps = bump_map(edges)
    ones, zeros = np.eye(len(bumps)), np.zeros((len(bumps), len(bumps)))
    lefts = np.block([[0 * bumps, -ones], [-bumps, -ones], [bumps, zeros]])
    outputs = np.vstack([np.repeat([1, -1, 0], len(bumps)), np.hstack([zeros, zeros, ones])])
    return affine(lefts, np.repeat([1, 1, 0], len(bumps))) + affine(outputs)


def _terms(monomials: Monomials, levels: int) -> Circuit:
    """From a chart's coordinates to every term but the constant."""
    n_terms, n_below = monomials.n_coordinates, monomials.n_coordinates
    circuit = identity(n_terms)
    for parents, factors in (level.numpy() for level in monomials.levels[1:]):
        products = multiplied(n_terms - n_below + parents, factors, np.arange(n_terms), levels)
        n_terms, n_below = n_terms + len(parents), len(parents)
        circuit = chain(circuit, products, affine(np.roll(np.eye(n_terms), -n_below, axis=0)))
    return circuit


def _lifted(size: int) -> Circuit:
    return affine(eye(size), 1)


def _pointwise(circuit: Circuit) -> list[Convolution]:
    """Make each layer a filter of size one, which every block of a stage has."""
    return [
        _convolution(layer.weights.toarray()[None, ..., None], layer.biases[None])
        for layer in circuit
    ]


def _for_each_chart(weights: Floats, biases: Floats) -> Convolution:
    return _convolution(weights[..., None], biases)


def _convolution(filters: Floats, biases: Floats) -> Convolution:
    """Shapes: (blocks, channels out, channels in, size), (blocks, channels out)."""
    used = np.asarray(filters.any(0))
    return Convolution(
        torch.tensor(used.shape),
        torch.from_numpy(np.array(used.nonzero(), np.int32)),
        torch.from_numpy(filters[:, used]),
        torch.tensor(biases),
    )


def _within_one(
    layers: list[Convolution], exponents: Integers
) -> tuple[tuple[Convolution, ...], Integers]:
    """Shrink each channel until no weight or bias is above one, as Theorem 3.4's κ₁ = O(1) asks.

    ReLU commutes with a positive factor, and a power of two changes no digit. `exponents` are
    those of the channels coming in. Return the layers, and the exponents of the channels going out.
    """
    scaled = []
    for layer in layers:
        (outputs, inputs, _), weights, biases = (
            part.numpy() for part in (layer.indices, layer.weights, layer.biases)
        )
        before, exponents = exponents[inputs], -_powers(np.maximum(np.abs(biases).max(0), 1))
        np.minimum.at(exponents, outputs, before - _powers(np.abs(weights).max(0)))
        shrunk = np.ldexp(weights, exponents[outputs] - before), np.ldexp(biases, exponents)
        scaled.append(Convolution(layer.shape, layer.indices, *map(torch.from_numpy, shrunk)))
    return tuple(scaled), exponents


def _powers(magnitudes: Floats) -> Integers:
    """Return the exponent of the least power of two that is no smaller than each."""
    mantissas, exponents = np.frexp(magnitudes)
    return np.asarray(exponents - (mantissas == 0.5), np.int64)
