"""A fitted atlas."""

import torch
from torch import Tensor

from lowfold.geometry.monomials import Monomials
from lowfold.learners.atlas.charts import Charts, bumps, partition_of_unity
from lowfold.storage import stored


@stored("atlas")
class Atlas:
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
        nearest, heights = bumps(inputs.double(), charts.centres.double(), charts.overlap)
        keys, order = nearest.flatten().sort(stable=True)
        used, sizes = (part.tolist() for part in keys.unique_consecutive(return_counts=True))
        patches = zip(used, (order // charts.overlap).split(sizes), strict=True)
        local = torch.cat([charts.coordinates(i, inputs[rows]) for i, rows in patches], dim=1)
        terms = zip(used, self.monomials(local).split(sizes, dim=1), strict=True)
        values = torch.cat([own.T @ self.coefficients[i] for i, own in terms])
        by_row = values[order.argsort()].clamp(*self.limits).view(len(inputs), -1, n_outputs)
        return (by_row * partition_of_unity(heights)[..., None]).sum(1).to(inputs.dtype)
