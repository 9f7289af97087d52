"""Conformal prediction intervals, each side of which follows the local errors on that side."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np
import torch
from scipy import stats
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import Control
from lowfold.graph.value import Value
from lowfold.intervals import Averager
from lowfold.learners.protocol import Predictor
from lowfold.preprocessing.targets import PILE_UP, NumberTargets
from lowfold.representations.protocol import Transform
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.storage import stored
from lowfold.supervised.calibration.error_curves import (
    best_curves,
    interpolate,
    interpolate_onnx,
    knots_of,
)
from lowfold.supervised.calibration.error_scale import ErrorScale, PowerLaw, constant_law
from lowfold.supervised.calibration.residuals import (
    TargetResiduals,
    count_independent,
    held_out_residuals,
)
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

Cells = TypeVar("Cells", Tensor, Value)

CALIBRATION_MARGIN = 50
"""The tested groups alone scale the intervals if they are this many times the fewest that can."""
TAIL_GROUPS = 5
"""The sides are shaped at a level with this many groups beyond it. Further out is mostly noise."""
NARROWEST = 0.02
"""The least reach of a side, in usual errors, so that the value lies inside."""
LEAST_STRETCH = 0.25
"""How far a side may be drawn in where ties already cover the rows."""
GROUPED = 1.5
"""Rows a group from which `RISK` applies."""
RISK = 0.001
"""The chance that intervals scaled on a few groups miss twice as often as they state. Less makes
them wider."""


@stored("bands", transform="view")
class Bands:
    """Each side is the error's usual size, times a curve in the predicted value."""

    transform: Transform
    by_row: Predictor
    knots: Tensor
    """(knots, targets): predicted values, standardised."""
    widths: Tensor
    """(knots, targets): the reach above the value."""
    widths_below: Tensor | None = None
    """None if the same."""
    law: PowerLaw | None = None
    """None if the widths are in units of the target's scale."""

    def ends(
        self, rows: Tensor, values: Tensor, exposure: Tensor | None, target: NumberTargets
    ) -> tuple[Tensor, Tensor]:
        """Return the lower and upper ends around the served `values`, in the user's units.

        Shapes: (rows, encoded inputs), (rows, targets), (rows, 1) -> two of (rows, targets).
        """
        scales = self._scale(target)(rows, values, exposure)
        places = (values - target.centre) / target.scale
        lower, upper = (
            within_limits(values + scales * interpolate(places, self.knots, side), exposure, target)
            for side in self._sides
        )
        return lower, upper

    def onnx(
        self, rows: Value, values: Value, exposure: Value | None, target: NumberTargets
    ) -> tuple[Value, Value]:
        scales = self._scale(target).onnx(rows, values, exposure)
        places = (values - target.centre) / target.scale
        lower, upper = (
            within_limits(
                values + scales * interpolate_onnx(places, self.knots, side), exposure, target
            )
            for side in self._sides
        )
        return lower, upper

    @property
    def _sides(self) -> tuple[Tensor, Tensor]:
        return -(self.widths if self.widths_below is None else self.widths_below), self.widths

    def _scale(self, target: NumberTargets) -> ErrorScale:
        return ErrorScale(self.transform, self.by_row, self.law or constant_law(target.scale))


def within_limits(values: Cells, exposure: Cells | None, target: NumberTargets) -> Cells:
    """Clip to the target's limits, which with an exposure are those of its rate."""
    if exposure is None:
        return values.clamp(target.low, target.high)
    return values.clamp(exposure * target.low, exposure * target.high)


def rows_needed(confidence: float) -> int:
    """Return the fewest calibration rows whose largest error is a bound at this confidence."""
    return math.ceil(confidence / (1 - confidence) - 1e-9)


def fit_bands(
    data: EncodedTable, validation: Validation, confidence: float, control: Control
) -> Bands | None:
    hashes, target = data.hashes[validation.known], data.target
    assert isinstance(target, NumberTargets)
    if len(hashes if data.repeats_by_chance else np.unique(hashes)) < rows_needed(confidence):
        return None
    residuals = held_out_residuals(data, validation, control)
    scale, by_target = residuals.scale, residuals.by_target
    tested = by_target[0].tested
    n_tested = len(np.unique(data.groups[validation.tested]))
    # Errors on the latest rows are the best guide to errors on later ones, so fewer of them do.
    if data.times is None:
        n_tested //= CALIBRATION_MARGIN
    calibrates = tested | (n_tested < rows_needed(confidence))
    knots = torch.from_numpy(np.stack([knots_of(errors) for errors in by_target], 1))
    sides = np.stack([_fit_sides(errors, calibrates, confidence) for errors in by_target], 2)
    below, above = torch.from_numpy(sides).unbind(1)
    places = (knots - target.centre) / target.scale
    return Bands(scale.transform, scale.by_row, places, above, below, scale.law)


def conformal_bound(scores: Floats, weights: Floats, groups: Integers, confidence: float) -> float:
    """Return what a new group's score stays under at this confidence. Scores are positive."""
    rows = Averager(weights, groups, confidence)
    n_independent = count_independent(scores, rows)
    rank = math.ceil((n_independent + 1) * confidence - 1e-9)
    if len(scores) >= GROUPED * rows.n_groups:
        misses = int(stats.binom.ppf(RISK, n_independent, min(2 * (1 - confidence), 1))) - 1
        rank = max(rank, n_independent - max(misses, 0))
    level = (min(rank, n_independent) - 0.5) / n_independent
    bound = float(np.quantile(scores, level, method="inverted_cdf", weights=weights))
    if rank <= n_independent:
        return bound
    # No score is known to be large enough, so Student's t carries on from those seen.
    student = stats.t.ppf(1 - rows.tail, max(n_independent, FEWEST_GROUPS) - 1)
    usual = np.quantile(scores, confidence, method="inverted_cdf", weights=weights)
    spread = max(rows.mean(scores**2) ** 0.5, usual / stats.norm.ppf(1 - rows.tail))
    return max(bound, float(student * spread * math.sqrt(1 + 1 / n_independent)))


def _fit_sides(errors: TargetResiduals, rows: Flags, confidence: float) -> Floats:
    """Return the reach below and above the value, calibrated on `rows`. Shapes: (knots, 2)."""
    tail = max((1 - confidence) / 2, min(TAIL_GROUPS / errors.n_independent, 0.15))
    shape = best_curves(errors, np.array([tail, 1 - tail]), paired=True)
    widths, reaches = (
        np.maximum(part * [-1, 1], NARROWEST) for part in (shape.heights, shape.by_row)
    )
    by_side = ((errors.truth - errors.values) / errors.scales)[:, None] * [-1, 1] / reaches
    # A side that has a pile of rows at its limit is never drawn in, which would miss them all.
    piled = np.array([np.mean(errors.truth == end) > PILE_UP for end in (errors.low, errors.high)])
    scores = np.where(piled & (by_side <= 1), 0, by_side).max(1).clip(min=0)
    least, stretch = 0.0, np.ones((len(widths), 1))
    if piled.any() or errors.whole:
        # Where ties cover more than their share, no other part of the range may pay for it.
        local = best_curves(replace(errors, untied=scores), np.array([1 - 2 * tail]))
        least, stretch = 1.0, local.heights.clip(min=LEAST_STRETCH)
        scores = scores / local.by_row[:, 0].clip(min=LEAST_STRETCH)
    # Weights may say how much a row matters or how exact it is, so cover by weight and by row.
    bounds = (
        conformal_bound(scores[rows], weights[rows], errors.groups[rows], confidence)
        for weights in (errors.weights, np.ones(len(scores)))
    )
    return np.asarray(widths * np.maximum(stretch * max(least, *bounds), piled))
