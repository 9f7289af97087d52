"""Whether a row lies on a chart of the training rows."""

import numpy as np

from lowfold.geometry.ellipsoids import LocalEllipsoids
from lowfold.geometry.fences import FENCE, Fences
from lowfold.geometry.support import Support
from lowfold.graph.value import Value, joined, through


def add_placement(support: Support, rows: Value, cell_distance: Value) -> None:
    distances = [
        through(support.ellipsoids, rows) / support.thresholds,
        through(support.fences, rows),
        cell_distance,
    ]
    distance, graph = joined(distances).op("ReduceMax", [1]), rows.graph
    about = "How far the row is from the training rows, where 1 is the limit."
    graph.output("manifold_distance", distance, np.float64, None, about)
    about = "Whether the row is unlike the training rows, so that no reported figure covers it."
    graph.output("off_manifold", distance > 1.0, bool, None, about)


@through.register
def _fences(fences: Fences, rows: Value) -> Value:
    return (
        (rows.span(0, len(fences.middle)) - fences.middle).op("Abs") * fences.gain - 0.5
    ) / FENCE


@through.register
def _ellipsoids(ellipsoids: LocalEllipsoids, rows: Value) -> Value:
    points = (rows - ellipsoids.mean) * ellipsoids.weights
    inside = points @ ellipsoids.axes
    outside = points.square().sum(1) - inside.square().sum(1)
    offsets = inside - ellipsoids.centres[:, None]
    squares = (offsets @ ellipsoids.planes).square()
    off_plane = (offsets.square().sum(2) - squares.sum(2) + outside).op("Relu")
    scores = (squares * ellipsoids.along[:, None]).sum(2) + off_plane * ellipsoids.across[
        :, None, None
    ]
    nearest = scores.op("ReduceMin", [0], keepdims=0)
    return joined([nearest, outside.op("Relu") * ellipsoids.beyond]).op("Sqrt")
