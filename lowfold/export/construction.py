"""A constructed network's values, worked out chart by chart as the service does.

Its layers as dense matrices would run to gigabytes, and ONNX has no sparse product.
"""

from functools import partial
from itertools import pairwise

import numpy as np

from lowfold.construction.approximant import Approximant, Balls, PrincipalProjection
from lowfold.construction.model import ConstructedModel
from lowfold.export.encoding import read_cells
from lowfold.export.support import add_placement
from lowfold.graph.builder import Graph
from lowfold.graph.numerics import row_products, squared_distances
from lowfold.graph.value import Value, joined, through


def write_construction(graph: Graph, model: ConstructedModel) -> None:
    rows = (cells := read_cells(graph, model.encoder)).matrix
    graph.describe(targets=[model.target])
    graph.output("value", through(model.approximant, rows), np.float64, 1, "The network's value.")
    add_placement(model.support, rows, cells.cell_distance())


@through.register
def _approximant(approximant: Approximant, rows: Value) -> Value:
    levels, polynomials, bounds = (
        approximant.levels,
        approximant.polynomials,
        approximant.projection.bounds,
    )
    points = through(approximant.projection, rows)
    squares = _square(points / bounds, levels.charts) @ bounds.square()[:, None]
    shares = _shares(approximant.balls, points, squares - points.square().sum(1))
    pairs = (shares > 0.0).op("NonZero").op("Transpose")
    charts = pairs.take(1)
    offsets = points.take(pairs.take(0), axis=0) - charts.look_up(approximant.balls.centres)
    local = row_products(offsets, charts.look_up(polynomials.frames.mT)).clamp(-1.0, 1.0)
    monomials = polynomials.monomials.onnx(local, partial(_product, levels=levels.taylor))
    values = (monomials * charts.look_up(polynomials.coefficients)).sum(1)
    if polynomials.kinks is not None and polynomials.signs is not None:
        kinks = (monomials * charts.look_up(polynomials.kinks)).sum(1)
        values = values + charts.look_up(polynomials.signs[:, None]) * kinks.op("Abs")
    values = values.clamp(-1.0, 1.0)
    paired = _product(values, shares.op("GatherND", pairs).unsqueeze(1), levels.pairing)
    total = shares.op("ScatterND", pairs, paired.op("Squeeze", [1])).sum(1)
    return total.clamp(-1.0, 1.0) * approximant.amplitude + approximant.centre


@through.register
def _projection(projection: PrincipalProjection, rows: Value) -> Value:
    numbers = rows.span(0, len(projection.axes)).clamp(*projection.limits)
    return (numbers @ projection.axes - projection.mean).clamp(
        -projection.bounds, projection.bounds
    )


def _shares(balls: Balls, points: Value, excess: Value) -> Value:
    """Shapes: (rows, axes), (rows, 1) -> (rows, charts)."""
    distances, n_charts = squared_distances(points, balls.centres) + excess, len(balls.centres)
    left, taken = points.for_each_row(1.0), []
    for inner, outer in pairwise(balls.edges):
        bumps = ((outer - distances) / (outer - inner)).clamp(0.0, 1.0)
        lefts = (left - bumps.op("CumSum", 1)).op("Relu")
        taken.append(joined([left, lefts.span(0, n_charts - 1)]) - lefts)
        left = lefts.span(n_charts - 1, n_charts)
    return sum(taken[1:], taken[0])


def _square(values: Value, levels: int | None) -> Value:
    if levels is None:
        return values.square()
    steps = values.op("Abs") * 2.0**levels
    knots = steps.op("Floor")
    return (steps * (knots * 2.0 + 1.0) - knots * (knots + 1.0)) / 4.0**levels


def _product(left: Value, right: Value, levels: int | None) -> Value:
    return _square((left + right) / 2.0, levels) - _square((left - right) / 2.0, levels)
