"""Reads a signal back from the encoded rows, whose columns are each on a scale of their own."""

import numpy as np
import torch
from torch import Tensor

from lowfold.graph.value import Value
from lowfold.preprocessing.signals import Signal
from lowfold.representations.features import Features
from lowfold.storage import stored

FLAT = 1e-4
"""A smaller step than this is rounding."""


@stored("traces")
class Traces:
    """Each channel in one unit, with mean zero and variance one over all its cells."""

    columns: Tensor
    centre: Tensor
    scale: Tensor
    """All three are (channels, length)."""
    padded: bool

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, channels, length)."""
        return torch.addcmul(self.centre, rows[:, self.columns], self.scale)

    def onnx(self, rows: Value) -> Value:
        return rows.take(self.columns) * self.scale + self.centre

    def inside(self, traces: Tensor) -> Tensor:
        """Mark with 1 the cells between a trace's flat ends, which is where its padding went.

        Shapes: (rows, channels, length) -> (rows, 1, length).
        """
        if not self.padded:
            return torch.ones_like(traces[:, :1])
        moves = (traces.detach().diff(dim=2).abs().amax(1, keepdim=True) > FLAT).to(traces.dtype)
        begun = torch.nn.functional.pad(moves, (0, 1)).cumsum(2)
        unended = torch.nn.functional.pad(moves, (1, 0)).flip(2).cumsum(2).flip(2)
        return (begun * unended).clamp_max(1)

    def inside_onnx(self, traces: Value) -> Value:
        if not self.padded:
            return traces.span(0, 1) * 0.0 + 1.0
        length = self.columns.shape[1]
        steps = (traces.span(1, length, 2) - traces.span(0, length - 1, 2)).op("Abs")
        moves = (steps > FLAT).cast(np.float64).sum(1)
        begun = moves.op("Pad", [0, 0, 0, 0, 0, 1]).op("CumSum", np.int64(2))
        unended = moves.op("Pad", [0, 0, 1, 0, 0, 0]).op("CumSum", np.int64(2), reverse=1)
        return (begun * unended).op("Min", 1.0)


def fit_traces(signal: Signal, features: Features) -> Traces:
    columns = signal.columns.to(features.rows.device)
    centre, scale = features.centre[columns], features.scale[columns]
    scaled = features.rows[:, columns]
    means, variances = scaled.mean(0) * scale + centre, scaled.var(0, correction=0) * scale**2
    level = means.mean(1, keepdim=True)
    unit = (variances + (means - level).square()).mean(1, keepdim=True).sqrt()
    unit = torch.where(unit > 0, unit, 1.0)
    return Traces(columns, ((centre - level) / unit).float(), (scale / unit).float(), signal.padded)
