"""Calibrated quantiles: the value, plus the error's usual size times a quantile of scaled errors.

That quantile is a curve in the predicted value, blended under pinball loss with networks that
learn how the errors' shape changes with the row, and then shifted onto its level.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.control import Control
from lowfold.errors import Notice
from lowfold.graph.value import Value
from lowfold.intervals import Averager, Interval
from lowfold.learners.options import Setting
from lowfold.losses.pinball import Pinball
from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.blend import Blend
from lowfold.storage import stored
from lowfold.supervised.calibration.conformal import rows_needed, within_limits
from lowfold.supervised.calibration.error_curves import (
    best_curves,
    interpolate,
    interpolate_onnx,
    knots_of,
    stacked,
)
from lowfold.supervised.calibration.error_scale import ErrorScale
from lowfold.supervised.calibration.quantile_networks import fit_corrections
from lowfold.supervised.calibration.residuals import (
    FEWEST_LATEST,
    TargetResiduals,
    held_out_residuals,
)
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

EFFECTIVE_ROWS = 20
"""Quantiles hold by weight, so weights are evened out only where a handful of rows has it all."""


@stored("quantiles")
class Quantiles:
    """Its outputs are each target's levels in turn."""

    loss: Pinball
    """Its levels rise."""
    scale: ErrorScale
    knots: Tensor
    """(knots, targets): predicted values."""
    heights: Tensor
    """(knots, outputs)."""
    correction: Blend
    """What the row adds to the curves, with the shift onto each level."""
    whole: Tensor
    """(targets,): one for a target of whole numbers, whose quantiles are whole too."""

    @property
    def levels(self) -> tuple[float, ...]:
        return tuple(self.loss.levels.tolist())

    def __call__(
        self,
        rows: Tensor,
        values: Tensor,
        exposure: Tensor | None,
        target: NumberTargets,
        widened: Callable[[Tensor, Sequence[float]], Tensor] | None = None,
    ) -> Tensor:
        """Return the quantiles around the served `values`, in the user's units.

        `widened` moves them, by their levels, before any are rounded.

        Shapes: (rows, encoded inputs), (rows, targets), (rows, 1) -> (rows, targets, levels).
        """
        owners, scales = self._owners, self.scale(rows, values, exposure)
        errors = interpolate(values[:, owners], self.knots[:, owners], self.heights)
        errors = errors + self.correction(rows)
        by_level = errors.unflatten(1, (len(self.whole), -1)).sort().values.permute(2, 0, 1)
        clipped = within_limits(values + scales * by_level, exposure, target).permute(1, 2, 0)
        moved = widened(clipped, self.levels) if widened else clipped
        return torch.where(self.whole[:, None] > 0, moved.round(), moved)

    def onnx(
        self,
        rows: Value,
        values: Value,
        exposure: Value | None,
        target: NumberTargets,
        widened: Callable[[Value, Sequence[float]], Value] | None = None,
    ) -> Value:
        """Write the same, flattened to (rows, outputs)."""
        owners, scales = self._owners, self.scale.onnx(rows, values, exposure)
        errors = interpolate_onnx(values.take(owners), self.knots[:, owners], self.heights)
        errors = errors + self.correction.onnx(rows)
        by_target = errors.op("Reshape", [0, len(self.whole), len(self.levels)])
        by_level = by_target.sorted().op("Transpose", perm=[2, 0, 1])
        clipped = within_limits(values + scales * by_level, exposure, target)
        flat = clipped.op("Transpose", perm=[1, 2, 0]).op("Flatten")
        moved = widened(flat, self.levels) if widened else flat
        return (rows.graph.value(self.whole[owners]) > 0.0).choose(moved.op("Round"), moved)

    def enclosed(
        self, lower: Tensor, upper: Tensor, quantiles: Tensor, confidence: float
    ) -> tuple[Tensor, Tensor]:
        """Widen intervals to hold the quantiles that they cannot leave out at their confidence."""
        for level in self._inner(confidence):
            inside = quantiles[..., level]
            lower, upper = lower.minimum(inside), upper.maximum(inside)
        return lower, upper

    def enclosed_onnx(
        self, lower: Value, upper: Value, quantiles: Value, confidence: float
    ) -> tuple[Value, Value]:
        for level in self._inner(confidence):
            inside = quantiles.take(np.arange(level, len(self._owners), len(self.levels)))
            lower, upper = lower.op("Min", inside), upper.op("Max", inside)
        return lower, upper

    @property
    def _owners(self) -> Tensor:
        """Each output's target."""
        return torch.arange(len(self.whole)).repeat_interleave(len(self.levels))

    def _inner(self, confidence: float) -> list[int]:
        """Return where the least and greatest levels that an interval must hold are."""
        inner = [i for i, at in enumerate(self.levels) if max(at, 1 - at) <= confidence + 1e-9]
        return inner[:1] + inner[1:][-1:]


@dataclass(frozen=True)
class QuantileMetrics:
    """How one quantile of one target did on held-out rows."""

    target: str
    """The target's name."""
    level: float
    """The quantile's level."""
    share_at_or_below: Interval
    """The share of true values at or below the quantile. It should be about the level, or more
    where true values tie with the quantile, as counts and zeros do."""
    share_below: Interval
    """The share strictly below. It should be about the level, or less where values tie."""
    pinball_loss: Interval
    """The mean pinball loss, in the target's units. Less is better."""


@dataclass(frozen=True)
class FittedQuantiles:
    quantiles: Quantiles
    metrics: list[QuantileMetrics]
    """Each target's levels in turn."""
    warnings: list[Notice]


def fit_quantiles(
    data: EncodedTable,
    setting: Setting,
    validation: Validation,
    levels: Sequence[float],
    control: Control,
) -> FittedQuantiles:
    """`levels` lie strictly between zero and one."""
    residuals = held_out_residuals(data, validation, control, EFFECTIVE_ROWS)
    rising, by_target = np.unique(levels), residuals.by_target
    curves = [best_curves(errors, rising) for errors in by_target]
    networks, corrections = fit_corrections(setting, residuals, curves, rising, control)
    shifts, shares, metrics = [], [], list[QuantileMetrics]()
    for name, errors, curve, correction in zip(
        data.target.names, by_target, curves, corrections, strict=True
    ):
        best = stacked(errors, rising, [curve.out_of_fold, *(curve.out_of_fold + correction)])
        out_of_fold = curve.out_of_fold + (best.weights[1:, None] * correction).sum(0)
        # Errors on the latest rows are the only guide to errors on later ones.
        shift = best.offset if data.times is None else _latest_shift(errors, rising, out_of_fold)
        shifts.append(shift)
        shares.append(best.weights[1:])
        metrics += _measured(name, errors, rising, out_of_fold, setting.options.confidence)
    weighted = zip(networks, torch.from_numpy(np.hstack(shares)), strict=True)
    kept = tuple(replace(part, weight=weight) for part, weight in weighted if weight.any())
    quantiles = Quantiles(
        loss=Pinball(torch.from_numpy(rising)),
        scale=residuals.scale,
        knots=torch.from_numpy(np.stack([knots_of(errors) for errors in by_target], 1)),
        heights=torch.from_numpy(np.hstack([curve.heights for curve in curves])),
        correction=Blend(kept, torch.from_numpy(np.hstack(shifts))),
        whole=torch.tensor([float(errors.whole) for errors in by_target]),
    )
    n_independent = min(errors.n_independent for errors in by_target)
    return FittedQuantiles(quantiles, metrics, [*_unsupported(n_independent, rising)])


def _latest_shift(errors: TargetResiduals, levels: Floats, out_of_fold: Floats) -> Floats:
    rows = errors.tested | (errors.tested.sum() < FEWEST_LATEST)
    misses, weights = (errors.untied[:, None] - out_of_fold)[rows], errors.weights[rows]
    loss = Pinball(torch.tensor(levels))
    return loss.best_constant(torch.from_numpy(misses), torch.from_numpy(weights)).numpy()


def _measured(
    name: str, errors: TargetResiduals, levels: Floats, out_of_fold: Floats, confidence: float
) -> Iterator[QuantileMetrics]:
    """Judge the quantiles before their last shift, which would make the shares right by force."""
    tested = errors.tested | (not errors.tested.any())
    unclipped = errors.values + errors.scales * np.sort(out_of_fold).T
    truth, quantiles = errors.truth[tested], unclipped.clip(errors.low, errors.high)[:, tested]
    if errors.whole:
        quantiles = quantiles.round()
    loss = Pinball(torch.tensor(levels))
    losses = loss.by_output(torch.from_numpy(quantiles.T), torch.from_numpy(truth[:, None])).numpy()
    rows = Averager(errors.given_weights[tested], errors.groups[tested], confidence)
    for level, quantile, by_row in zip(levels.tolist(), quantiles, losses.T, strict=True):
        at_or_below = rows.proportion((truth <= quantile).astype(float))
        below = rows.proportion((truth < quantile).astype(float))
        yield QuantileMetrics(name, level, at_or_below, below, rows.positive(by_row))


def _unsupported(n_independent: int, levels: Floats) -> Iterator[Notice]:
    needed = {level: rows_needed(max(level, 1 - level)) for level in levels.tolist()}
    if beyond := [level for level in needed if needed[level] > n_independent]:
        yield Notice(
            "extreme_quantile",
            f"The quantiles at {', '.join(f'{level:g}' for level in beyond)} need "
            f"{max(needed.values()):,} independent rows, and there are {n_independent:,}. They "
            "stop at the largest errors seen, so true values will pass them more often than "
            "stated. Add rows, or ask for levels nearer 0.5.",
        )
