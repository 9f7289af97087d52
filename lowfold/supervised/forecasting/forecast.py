"""How a model answers for times past its table's last.

Kernels and networks do not extrapolate. So such a row is put to the blend as if it were one of the
latest, and a forecast of the target's level since then is added to its scores.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.graph.numerics import interpolate
from lowfold.graph.value import Value
from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.blend import Blend
from lowfold.storage import stored
from lowfold.supervised.forecasting.time_shift import TimeShift


@stored("forecast")
class Forecast:
    """Every `times` is (rows, 1): the cells of `column`, unclipped, with a date in days."""

    column: str
    last: float
    shift: TimeShift
    anchor: Tensor
    """(encoded inputs,): the time at which later rows are held. Zero for inputs that it spares."""
    horizons: Tensor
    """(knots,): times since the last, from zero."""
    levels: Tensor
    """(knots, outputs), as scores."""
    effects: Tensor
    """(encoded inputs, outputs): how each input's effect changes over the table's span."""
    carried: Tensor
    """(knots,): how much of that change is added."""
    frequencies: Tensor
    """(waves,): radians a day."""
    phases: Tensor
    season: Tensor
    """(waves, outputs), as scores."""
    margins: Tensor
    """(knots, outputs): the rise in the standard deviation of the error, as scores."""
    margin_within: Tensor
    """(outputs,): the same for every other row."""
    multiplies: bool
    """Whether the link is a logarithm."""

    def later(self, times: Tensor) -> Tensor:
        return (times > self.last) & (times < math.inf)

    def held_rows(self, rows: Tensor, times: Tensor) -> Tensor:
        """Return the rows as the blend sees them: later ones as if among the table's latest."""
        return torch.where(self.later(times).to(rows.device), self.shift(rows, self.anchor), rows)

    def onnx_held_rows(self, rows: Value, times: Value) -> Value:
        return self._onnx_horizons(times)[0].choose(self.shift.onnx(rows, self.anchor), rows)

    def scores(self, blend: Blend, rows: Tensor, times: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs), (rows, 1) -> (rows, outputs)."""
        later = self.later(times)
        horizons = torch.where(later, times - self.last, 0.0)
        waves = torch.sin(horizons * self.frequencies + self.phases)
        levels = later * (self._at(horizons, self.levels) + waves @ self.season)
        carried = later * self._at(horizons, self.carried[:, None])
        scores = blend(self.held_rows(rows, times))
        scores = scores + carried.to(rows) * (rows @ self.effects.to(rows))
        return scores + levels.to(scores)

    def onnx(self, blend: Blend, rows: Value, times: Value) -> Value:
        later, horizons = self._onnx_horizons(times)
        levels = self._onnx_at(horizons, self.levels)
        levels += self._onnx_at(horizons, self.carried[:, None]) * (rows @ self.effects)
        if len(self.frequencies):
            levels += (horizons * self.frequencies + self.phases).op("Sin") @ self.season
        return blend.onnx(self.onnx_held_rows(rows, times)) + later.choose(levels, 0.0)

    def widened(
        self,
        ends: Tensor,
        levels: Sequence[float],
        times: Tensor,
        exposure: Tensor | None,
        target: NumberTargets,
    ) -> Tensor:
        """Move quantiles, or the ends of intervals, outwards. They keep their order.

        Shapes: (rows, targets, levels) in the user's units, (rows, 1) twice -> the first.
        """
        later = self.later(times)
        horizons = torch.where(later, times - self.last, 0.0)
        margins = torch.where(later, self._at(horizons, self.margins), self.margin_within)
        units = torch.ones_like(times) if exposure is None else exposure
        shifts = margins[..., None] * torch.from_numpy(special.ndtri(levels))
        scale, low, high = (
            (units * part)[..., None] for part in (target.scale, target.low, target.high)
        )
        return (ends * shifts.exp() if self.multiplies else ends + shifts * scale).clamp(low, high)

    def onnx_widened(
        self,
        ends: Value,
        levels: Sequence[float],
        times: Value,
        exposure: Value | None,
        target: NumberTargets,
    ) -> Value:
        """Shapes: (rows, targets * levels), with each target's levels in turn."""
        later, horizons = self._onnx_horizons(times)
        margins = later.choose(self._onnx_at(horizons, self.margins), self.margin_within)
        units = times.for_each_row(1.0) if exposure is None else exposure
        shifts = margins @ np.kron(np.eye(len(target.names)), special.ndtri(levels))
        scale, low, high = (
            units * part.repeat_interleave(len(levels))
            for part in (target.scale, target.low, target.high)
        )
        moved = ends * shifts.op("Exp") if self.multiplies else ends + shifts * scale
        return moved.clamp(low, high)

    def _at(self, horizons: Tensor, curves: Tensor) -> Tensor:
        at, knots = horizons[:, 0].numpy(), self.horizons.numpy()
        return torch.from_numpy(np.stack([np.interp(at, knots, c) for c in curves.numpy().T], 1))

    def _onnx_horizons(self, times: Value) -> tuple[Value, Value]:
        later = (times > self.last) & (times < math.inf)
        return later, later.choose(times - self.last, 0.0)

    def _onnx_at(self, horizons: Value, curves: Tensor) -> Value:
        knots = [np.stack([self.horizons.numpy(), curve]) for curve in curves.numpy().T]
        return interpolate(horizons * np.ones(len(knots)), knots)
