"""The learners, and the blend of them."""

from collections.abc import Callable

import numpy as np
import torch

from lowfold.geometry.monomials import Monomials
from lowfold.graph.numerics import squared_distances
from lowfold.graph.value import Value, joined, through
from lowfold.learners.atlas.predictor import Atlas
from lowfold.learners.convresnet import LAYERS_A_BLOCK, ConvResNet
from lowfold.learners.feedforward import Feedforward
from lowfold.learners.kernel import Kernel
from lowfold.learners.linear import Linear
from lowfold.selection.blend import Blend, Component


@through.register
def _blend(blend: Blend, rows: Value) -> Value:
    scores = rows.for_each_row(blend.offset)
    for part in blend.components:
        scores = scores + through(part, rows) * part.weight
    return scores.clamp(*blend.limits) if blend.limits else scores


@through.register
def _component(component: Component, rows: Value) -> Value:
    return through(component.predictor, through(component.view, rows))


@through.register
def _linear(linear: Linear, rows: Value) -> Value:
    return rows @ linear.weight + linear.bias


@through.register
def _kernel(kernel: Kernel, rows: Value) -> Value:
    distances = squared_distances(rows, kernel.centres)
    if kernel.shape == "gaussian":
        bumps = (distances * (-0.5 / kernel.width**2)).op("Max", -60.0).op("Exp")
    else:
        scaled = (distances * (3 / kernel.width**2)).clamp(1e-30, 3600.0).op("Sqrt")
        bumps = (scaled + 1.0) * scaled.op("Neg").op("Exp")
    return bumps @ kernel.heights + kernel.bias


@through.register
def _feedforward(network: Feedforward, rows: Value) -> Value:
    units = _for_each_member(rows, len(network.weights[0]))
    for weight, bias in zip(network.weights[:-1], network.biases, strict=False):
        units = (units @ weight + bias).op("Relu")
    return _mean(units @ network.weights[-1] + network.biases[-1], len(network.weights[0]))


@through.register
def _convresnet(network: ConvResNet, rows: Value) -> Value:
    """`Conv` has no double form in onnxruntime, so each position's window is gathered."""
    n_members, n_units, _ = network.read_out.shape
    channels = network.filters[0].shape[2]
    first_channel = _for_each_member(rows, n_members).unsqueeze(3) * np.eye(channels)[0]
    state = branch = first_channel.op("Reshape", [0, 0, n_units])
    for layer, (taps, bias) in enumerate(zip(network.filters, network.biases, strict=True), 1):
        length = taps.shape[1]
        windows = np.arange(0, n_units, channels)[:, None] + np.arange(length)
        patches = branch.op("Pad", [0, 0, 0, 0, 0, length]).take(windows, axis=2)
        filtered = patches.op("Reshape", [0, -1, length]) @ taps
        branch = (filtered.op("Reshape", [0, -1, n_units]) + bias).op("Relu")
        if layer % LAYERS_A_BLOCK == 0:
            state = branch = state + branch
    return _mean(state @ network.read_out + network.bias, n_members)


@through.register
def _atlas(atlas: Atlas, rows: Value) -> Value:
    charts = atlas.charts
    n_charts, overlap = len(charts.centres), charts.overlap
    precedence = torch.linspace(1, 1 + 1e-9, n_charts, dtype=torch.float64)
    distances = squared_distances(rows, charts.centres) * precedence
    count = min(overlap + 1, n_charts)
    near, nearest = rows.graph.nodes("TopK", 2, distances, [count], largest=0)
    edge = near.span(count - 1, count) * (1.0 if n_charts > overlap else 2.0)
    squares = (edge - near.span(0, overlap) + (edge + 1.0) * 1e-6).square()
    shares = squares / squares.sum(1)
    frames = charts.frames[:, : max(atlas.monomials.n_coordinates, 1)].mT
    paired = []
    for i in range(overlap):  # One at a time, since each gathers a whole frame for every row.
        chart = nearest.take(i)
        offsets = rows - chart.look_up(charts.centres)
        beyond = offsets.square().sum(1) / chart.look_up(charts.squared_radii[:, None])
        local = row_products(offsets, chart.look_up(frames)) / beyond.op("Max", 1.0)
        values = row_products(terms(atlas.monomials, local), chart.look_up(atlas.coefficients))
        paired.append(values.clamp(*atlas.limits) * shares.span(i, i + 1))
    return sum(paired[1:], paired[0])


def terms(
    monomials: Monomials,
    coordinates: Value,
    multiply: Callable[[Value, Value], Value] = Value.__mul__,
) -> Value:
    """Shapes: (rows, coordinates) -> (rows, terms)."""
    found = [coordinates.for_each_row(1.0), coordinates.span(0, monomials.n_coordinates)]
    for parents, factors in monomials.levels[1:]:
        found.append(multiply(found[-1].take(parents), coordinates.take(factors)))
    return joined(found)


def row_products(rows: Value, matrices: Value) -> Value:
    """Shapes: (rows, inputs), (rows, inputs, outputs) -> (rows, outputs)."""
    return (rows.unsqueeze(1) @ matrices).op("Squeeze", [1])


def _for_each_member(rows: Value, n_members: int) -> Value:
    return rows.op("Expand", [n_members, 1, 1])


def _mean(members: Value, n_members: int) -> Value:
    return members.sum(0, keep=False) / float(n_members)
