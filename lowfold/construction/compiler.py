"""Compiles an approximant into one sparse ReLU network, from the raw columns to the target."""

from enum import IntEnum

import numpy as np
from scipy import sparse

from lowfold.arrays import Floats, Integers
from lowfold.construction.approximant import Approximant, Balls, Polynomials, PrincipalProjection
from lowfold.construction.arithmetic import product_circuit, square_circuit
from lowfold.construction.circuits import (
    Circuit,
    Matrix,
    affine,
    beside,
    blockwise,
    chain,
    clip,
    copies,
    delayed,
    diagonal,
    eye,
    identity,
    owned,
    pruned,
    relu,
)
from lowfold.preprocessing.numbers import Scaler


class SubNetwork(IntEnum):
    PROJECTION = 0
    CHART_DETERMINATION = 1
    TAYLOR = 2
    PAIRING = 3


def compile_network(approximant: Approximant, scaler: Scaler) -> Circuit:
    levels, balls, bounds = (
        approximant.levels,
        approximant.balls,
        approximant.projection.bounds.numpy(),
    )
    assert levels.charts and levels.taylor and levels.pairing, "No ReLU network squares exactly."
    shares = chart_determination(balls, bounds, levels.charts)
    values = taylor(approximant.polynomials, balls.centres.numpy(), bounds, levels.taylor)
    network = chain(
        owned(projection(approximant.projection, scaler), SubNetwork.PROJECTION),
        affine(blockwise([[1], [1]], eye(len(bounds)))),
        beside(owned(shares, SubNetwork.CHART_DETERMINATION), owned(values, SubNetwork.TAYLOR)),
        owned(pairing(len(balls.centres), levels.pairing), SubNetwork.PAIRING),
        owned(affine([[approximant.amplitude]], approximant.centre), SubNetwork.PAIRING),
    )
    return pruned(network)


def projection(principal: PrincipalProjection, scaler: Scaler) -> Circuit:
    """Clip and scale the columns as the encoder does, then give each axis in units of its bound."""
    low, high, scale = scaler.low.numpy(), scaler.high.numpy(), scaler.scale.numpy()
    spans = np.where(high > low, high - low, np.inf)
    # Subtracting before scaling keeps the digits of a column like 10⁹ ± 1.
    columns = (
        affine(eye(len(low)), -low)
        + affine(diagonal(-1 / spans), high > low)
        + affine(diagonal((low - high) / scale), (high - scaler.centre.numpy()) / scale)
    )
    axes = affine(
        (principal.axes / principal.bounds).T.numpy(), (-principal.mean / principal.bounds).numpy()
    )
    return chain(columns, axes, clip(len(principal.bounds)))


def chart_determination(balls: Balls, bounds: Floats, levels: int) -> Circuit:
    """From the projection's outputs to each chart's share."""
    n_charts, edges = len(balls.centres), relative_edges(balls)
    distances = chain(
        delayed(with_length(bounds, levels), 1),
        affine(*distance_map(balls, bounds)),
        relu(n_charts),
    )
    bumps = affine(
        blockwise(-np.ones((len(edges), 1)), eye(n_charts)), np.repeat(edges, n_charts)
    ) + affine(blockwise(bump_map(edges), eye(n_charts)))
    tiers = affine(blockwise(np.ones(len(edges) - 1), eye(n_charts)))
    return chain(distances, bumps, partition_of_unity((len(edges) - 1) * n_charts), tiers)


def with_length(bounds: Floats, levels: int) -> Circuit:
    """Put the point's squared length, as a share of the most it can be, before its axes."""
    n_axes = len(bounds)
    length = chain(copies(square_circuit(levels), n_axes), affine(bounds**2 / (bounds @ bounds)))
    return chain(affine(blockwise([[1], [1]], eye(n_axes))), beside(length, identity(n_axes)))


def distance_map(balls: Balls, bounds: Floats) -> tuple[Floats, Floats]:
    """Return the weights and biases from `with_length` to each chart's squared distance."""
    centres, unit = balls.centres.numpy(), balls.edges[0]
    weights = np.column_stack([np.full(len(centres), bounds @ bounds), -2 * centres * bounds])
    return weights / unit, np.square(centres).sum(1) / unit


def relative_edges(balls: Balls) -> Floats:
    """Return the edges in the unit of `distance_map`."""
    return np.divide(balls.edges, balls.edges[0])


def bump_map(edges: Floats) -> Floats:
    """Return the weights from ReLU(edge - distance), for each edge, to the bumps between them."""
    return np.diff(np.eye(len(edges)), axis=0) / np.diff(edges)[:, None]


def partition_of_unity(count: int) -> Circuit:
    """Turn bumps into min(1, S_i) - min(1, S_(i-1)), where S is their running sum."""
    # Doubling the stride in each layer takes count × log(count) weights, and not count².
    strides = [2**power for power in range((count - 1).bit_length())]
    sums = [chain(relu(count), affine(eye(count) + eye(count, -stride))) for stride in strides]
    shares = affine(-eye(count), 1) + affine(eye(count, -1) - eye(count), np.arange(count) == 0)
    return chain(*sums, shares)


def taylor(polynomials: Polynomials, centres: Floats, bounds: Floats, levels: int) -> Circuit:
    """From the projection's outputs to each chart's value.

    Each stage raises the degree by one. Between stages the values are the terms of that degree,
    the coordinates, and the sum of the lower terms, each laid out chart by chart.
    """
    frames, origins = local_map(polynomials, centres, bounds)
    coefficients = polynomials.coefficients.numpy()
    (n_charts, n_local, _), degrees = frames.shape, polynomials.monomials.levels
    sum_bounds = np.maximum(np.abs(coefficients).sum(1), 1)
    ends = np.cumsum([1, *(degree.shape[1] for degree in degrees)])
    constants, *by_degree = np.split(coefficients / sum_bounds[:, None], ends[:-1], axis=1)
    n_coordinates, n_terms = n_charts * n_local, n_local
    stages = [
        affine(frames.reshape(n_coordinates, -1), origins.ravel()),
        clip(n_coordinates),
        affine(
            sparse.vstack([eye(n_coordinates), eye(n_coordinates), _sums(by_degree[0])]).tocsr(),
            np.r_[np.zeros(2 * n_coordinates), constants[:, 0]],
        ),
    ]
    for (parents, factors), of_degree in zip(degrees[1:], by_degree[1:], strict=True):
        n_below, n_terms = n_terms, len(parents)
        left = np.arange(n_charts)[:, None] * n_below + parents.numpy()
        right = n_charts * n_below + np.arange(n_charts)[:, None] * n_local + factors.numpy()
        carried = n_charts * n_below + np.arange(n_coordinates + n_charts)
        added = [[eye(left.size), None, None], [None, eye(n_coordinates), None]]
        added.append([_sums(of_degree), None, eye(n_charts)])
        stages += [
            multiplied(left.ravel(), right.ravel(), carried, levels),
            affine(sparse.block_array(added).tocsr()),
        ]
    first_sum = n_charts * n_terms + n_coordinates
    sums = _picked(first_sum + np.arange(n_charts), first_sum + n_charts)
    return chain(*stages, sums, affine(diagonal(sum_bounds)), clip(n_charts))


def local_map(polynomials: Polynomials, centres: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """Return the weights (charts, coordinates, axes) and biases of each chart's coordinates."""
    frames = polynomials.frames.numpy()
    return frames * bounds, -(frames @ centres[..., None])[..., 0]


def multiplied(left: Integers, right: Integers, carried: Integers, levels: int) -> Circuit:
    """Give the products of pairs of inputs, and then those `carried`, which end with the last."""
    return chain(
        _picked(np.r_[np.column_stack([left, right]).ravel(), carried], carried[-1] + 1),
        beside(copies(product_circuit(levels), len(left)), identity(len(carried))),
    )


def pairing(n_charts: int, levels: int) -> Circuit:
    """From all the shares and then all the values to the sum of their products."""
    interleaved = _picked(np.arange(2 * n_charts).reshape(2, -1).T.ravel(), 2 * n_charts)
    products = copies(product_circuit(levels), n_charts)
    return chain(interleaved, products, affine(np.ones(n_charts)), clip(1))


def _picked(inputs: Integers, n_inputs: int) -> Circuit:
    return affine(eye(n_inputs)[inputs])


def _sums(coefficients: Floats) -> Matrix:
    """Return the map that sums each chart's terms. (charts, terms) -> (charts, charts × terms)."""
    n_charts, n_terms = coefficients.shape
    return blockwise(eye(n_charts), np.ones(n_terms)) @ diagonal(coefficients.ravel())
