"""What NumPy has and ONNX lacks."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.graph.value import Value


def squared_distances(rows: Value, centres: Tensor) -> Value:
    """Shapes: (rows, columns), (centres, columns) -> (rows, centres)."""
    centres = centres.double()
    crossed = rows @ (-2 * centres.T) + centres.square().sum(1)
    return (crossed + rows.square().sum(1)).op("Relu")


def row_products(rows: Value, matrices: Value) -> Value:
    """Shapes: (rows, inputs), (rows, inputs, outputs) -> (rows, outputs)."""
    return (rows.unsqueeze(1) @ matrices).op("Squeeze", [1])


def solve(system: Value, size: int) -> Value:
    """Solve positive definite systems by Gauss-Jordan elimination, which then needs no pivoting.

    Shapes: (systems, size, size + 1), with the right-hand side last -> (systems, size).
    """
    for i, unit in enumerate(np.eye(size)):
        row = system.span(i, i + 1)
        factors = system.span(0, 1, axis=2) - unit[:, None]
        pivot = row.span(0, 1, axis=2)
        system = system.span(1, size + 1, axis=2) - factors * (
            row.span(1, size + 1, axis=2) / pivot
        )
    return system.op("Squeeze", [2])


def interpolate(values: Value, knots: Sequence[Floats]) -> Value:
    """Do `np.interp` on each column. Each has its own (2, knots) of places and heights."""
    lines = []
    for places, heights in knots:
        runs, rises = np.diff(places), np.diff(heights)
        slopes = np.divide(rises, runs, out=np.zeros_like(rises), where=runs > 0)
        lines.append((np.r_[places[0], places], np.r_[heights[0], heights], np.r_[0, slopes, 0]))
    at = _search(values, [places for places, _ in knots], "LessOrEqual")
    place, height, slope = (at.look_up(_table(part, 0.0)) for part in zip(*lines, strict=True))
    return slope * (values - place) + height


def step(values: Value, knots: Sequence[Floats]) -> Value:
    """Give each cell the height of the first knot that is not below it, or else of the last."""
    at = _search(values, [places for places, _ in knots], "Less")
    return at.look_up(_table([np.r_[heights, heights[-1]] for _, heights in knots], 0.0))


def _search(values: Value, places: Sequence[Floats], comparison: str) -> Value:
    """Bisect for the number of places before each cell, as a position in a `_table`.

    Comparing each cell with every knot would take (rows, columns, knots) of memory.
    """
    table = _table([np.r_[-np.inf, column] for column in places], np.inf)
    stride = len(table) // len(places)
    at = values.for_each_row(np.arange(0, len(table), stride)[None])
    while stride := stride // 2:
        further = at + stride
        at = further.look_up(table).op(comparison, values).choose(further, at)
    return at


def _table(rows: Sequence[Floats], fill: float) -> Floats:
    """Lay rows end to end, each padded to the same power of two."""
    width = 1 << (max(map(len, rows)) - 1).bit_length()
    return np.concatenate(
        [np.pad(row, (0, width - len(row)), constant_values=fill) for row in rows]
    )
