"""A fitted atlas."""

import torch
from torch import Tensor

from lowfold.geometry.monomials import Monomials
from lowfold.graph.numerics import row_products, squared_distances
from lowfold.graph.value import Value
from lowfold.learners.atlas.charts import Charts, bumps, partition_of_unity
from lowfold.learners.protocol import Predictor
from lowfold.storage import stored


@stored("atlas")
class PolynomialAtlas(Predictor):
    charts: Charts
    monomials: Monomials
    coefficients: Tensor
    """(charts, terms, outputs), in double precision."""
    limits: Tensor
    """(2, outputs): every chart's value is clipped to these."""

    @property
    def size(self) -> tuple[int, int, int]:
        """A layer for the coordinates, one for each further degree, the sum and the pairing."""
        n_charts, n_terms, _ = self.coefficients.shape
        return len(self.monomials.levels) + 2, n_charts * n_terms, 1

    def __call__(self, inputs: Tensor) -> Tensor:
        """Shapes: (rows, inputs) -> (rows, outputs)."""
        charts, n_outputs = self.charts, self.coefficients.shape[2]
        if not len(inputs):
            return inputs.sum(1, keepdim=True).expand(0, n_outputs)
        nearest, closeness = bumps(inputs.double(), charts.centres.double(), charts.overlap)
        keys, order = nearest.flatten().sort(stable=True)
        used, sizes = (part.tolist() for part in keys.unique_consecutive(return_counts=True))
        patches = zip(used, (order // charts.overlap).split(sizes), strict=True)
        local = torch.cat([charts.coordinates(i, inputs[rows]) for i, rows in patches], dim=1)
        terms = zip(used, self.monomials(local).split(sizes, dim=1), strict=True)
        values = torch.cat([block.T @ self.coefficients[i] for i, block in terms])
        by_row = values[order.argsort()].clamp(*self.limits).view(len(inputs), -1, n_outputs)
        return (by_row * partition_of_unity(closeness)[..., None]).sum(1).to(inputs.dtype)

    def onnx(self, inputs: Value) -> Value:
        charts = self.charts
        n_charts, overlap = len(charts.centres), charts.overlap
        precedence = torch.linspace(1, 1 + 1e-9, n_charts, dtype=torch.float64)
        distances = squared_distances(inputs, charts.centres) * precedence
        count = min(overlap + 1, n_charts)
        near, nearest = inputs.graph.nodes("TopK", 2, distances, [count], largest=0)
        edge = near.span(count - 1, count) * (1.0 if n_charts > overlap else 2.0)
        squares = (edge - near.span(0, overlap) + (edge + 1.0) * 1e-6).square()
        shares = squares / squares.sum(1)
        frames = charts.frames[:, : max(self.monomials.n_coordinates, 1)].mT
        paired = []
        for i in range(overlap):  # One at a time, since each gathers a whole frame for every row.
            chart = nearest.take(i)
            offsets = inputs - chart.look_up(charts.centres)
            beyond = offsets.square().sum(1) / chart.look_up(charts.squared_radii[:, None])
            local = row_products(offsets, chart.look_up(frames)) / beyond.op("Max", 1.0)
            values = row_products(self.monomials.onnx(local), chart.look_up(self.coefficients))
            paired.append(values.clamp(*self.limits) * shares.span(i, i + 1))
        return sum(paired[1:], paired[0])
