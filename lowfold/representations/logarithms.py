"""Columns with a long right tail, such as incomes and sizes, read by their logarithms."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.graph.value import Value, joined
from lowfold.representations.feature_map import FeatureMap, fit_feature_map
from lowfold.representations.features import Features
from lowfold.representations.piecewise import PiecewiseLinear, pooled_cells
from lowfold.representations.protocol import Representation, Transform
from lowfold.storage import stored

LOPSIDED = 2.0
"""A column is skewed if its 95th percentile is this many times as far from the median as its 5th.
Lower, and tables that gain nothing would spend time on the comparison."""
FEWEST_VALUES = 8
ROUNDING = 1e-5
"""Of the distance from the centre to zero: what single precision may leave of a zero."""


@stored("logarithms")
class LogColumns(Transform):
    """Replaces some of the inputs by their standardised logarithms, and passes the rest."""

    columns: Tensor
    origin: Tensor
    """The encoded value whose logarithm would be infinite: zero, or just below it."""
    floor: Tensor
    """The least distance from the origin."""
    mean: Tensor
    gain: Tensor
    order: Tensor
    """For each output, its place among the inputs and then the logarithms."""

    def __call__(self, rows: Tensor) -> Tensor:
        logs = (rows[:, self.columns] - self.origin).maximum(self.floor).log()
        return torch.cat([rows, (logs - self.mean) * self.gain], dim=1)[:, self.order]

    def onnx(self, rows: Value) -> Value:
        logs = (rows.take(self.columns) - self.origin).op("Max", self.floor).op("Log")
        return joined([rows, (logs - self.mean) * self.gain]).take(self.order)


@dataclass(frozen=True)
class Logarithms(Representation):
    in_pieces: bool = False

    by_column = True

    @classmethod
    def suited(cls, features: Features) -> Sequence[Representation]:
        return [cls()] if features.is_narrow and len(_logged(features)[0].columns) else []

    def fit(self, features: Features) -> FeatureMap:
        first, logged = _logged(features)
        rest = PiecewiseLinear().fit(logged) if self.in_pieces else fit_feature_map(logged)
        return replace(rest, first=first)

    def piecewise(self) -> Representation:
        return Logarithms(in_pieces=True)

    def __str__(self) -> str:
        pieces = ", and their piecewise-linear encoding" if self.in_pieces else ""
        return f"scaled columns, the skewed ones as logarithms{pieces}"


def _logged(features: Features) -> tuple[LogColumns, Features]:
    def fit() -> tuple[LogColumns, Features]:
        first = _fit_log_columns(features)
        return first, features.with_rows(first(features.rows))

    return features.cached("logarithms", fit)


def _fit_log_columns(features: Features) -> LogColumns:
    rows, zeros = features.rows, (-features.centre / features.scale).to(features.rows)
    starts = {
        column: start
        for column, cells in enumerate(features.numbers.T)
        if (start := _origin_and_floor(cells, float(zeros[column])))
    }
    columns = torch.tensor(list(starts), dtype=torch.long, device=rows.device)
    origin, floor = rows.new_tensor(list(starts.values())).view(-1, 2).T
    logs = (rows[:, columns] - origin).maximum(floor).log()
    mean = logs.mean(0)
    order = torch.arange(rows.shape[1], device=rows.device)
    order[columns] = rows.shape[1] + torch.arange(len(columns), device=rows.device)
    return LogColumns(columns, origin, floor, mean, (logs - mean).square().mean(0).rsqrt(), order)


def _origin_and_floor(cells: Tensor, zero: float) -> tuple[float, float] | None:
    """Return None unless the column is a skewed amount. `zero` is its zero, encoded."""
    amounts, rounding = cells - zero, ROUNDING * abs(zero)
    bottom, middle, top = amounts.quantile(cells.new_tensor([0.05, 0.5, 0.95])).tolist()
    positive = amounts[amounts > rounding]
    # A few cells may be below zero, as those inferred for empty ones can be.
    if bottom < -rounding or top - middle <= LOPSIDED * (middle - bottom):
        return None
    if len(positive.unique()) < FEWEST_VALUES:
        return None
    if len(positive) == len(amounts):
        return zero, float(pooled_cells(positive)[0]) / 10
    shift = float(positive.quantile(0.05))
    return zero - shift, shift / 2
