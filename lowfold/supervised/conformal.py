"""Conformal prediction intervals whose width follows the local error."""

import math

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, in_batches, spread_rows
from lowfold.control import Control
from lowfold.learners.kernel import KernelConfiguration, tune_kernel
from lowfold.learners.protocol import Predictor
from lowfold.learners.sample import LabelledSample
from lowfold.losses.squared import SquaredError
from lowfold.representations.protocol import Transform
from lowfold.storage import stored
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

CALIBRATION_MARGIN = 10
"""The held-out rows alone scale the intervals if they are this many times the fewest that can."""
SHAPING_ROWS = 20_000
"""Enough other rows to learn where the intervals should be wide."""
ROWS_A_KNOT = 100
"""Rows behind each knot of the width against the predicted value."""
MOST_KNOTS = 10
FACTORS = (0.4, 8.0)
"""How far a row's place in the table may narrow or widen its interval."""


@stored("bands", transform="view")
class Bands:
    """The half-width is a function of the row times a function of the predicted value."""

    transform: Transform
    by_row: Predictor
    knots: Tensor
    """(knots, outputs): predicted values."""
    widths: Tensor
    """(knots, outputs)."""

    def half_widths(self, rows: Tensor, means: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs), (rows, outputs) -> (rows, outputs), standardised."""
        factors = self.by_row(self.transform(rows)).clamp(*FACTORS)
        widths = _interpolate(means.numpy(), self.knots.numpy(), self.widths.numpy())
        return factors * torch.from_numpy(widths)


def rows_needed(confidence: float) -> int:
    """Return the fewest calibration rows whose largest error is a bound at this confidence."""
    return math.ceil(confidence / (1 - confidence) - 1e-9)


def fit_bands(
    data: EncodedTable, validation: Validation, confidence: float, control: Control
) -> Bands | None:
    scores, known, tested = validation.scores, validation.known, validation.tested
    # Errors on the latest rows are the only guide to errors on later ones, however few they are.
    margin = CALIBRATION_MARGIN if data.times is None else 1
    enough = tested.sum() >= margin * rows_needed(confidence) and (known & ~tested).sum() >= 50
    if enough:
        others = np.flatnonzero(known & ~tested)
        known = tested.copy()
        known[others[spread_rows(len(others), SHAPING_ROWS)]] = True
    calibrates = tested if enough else known
    n_distinct = (
        calibrates.sum() if data.repeats_by_chance else len(np.unique(data.hashes[calibrates]))
    )
    sample = data.sample(np.flatnonzero(known), control)
    means = data.means(scores[np.flatnonzero(known)]).to(control.device)
    transform = validation.trials[0].leading_transform
    return _shaped_and_scaled(
        sample, means, transform, calibrates[known], int(n_distinct), confidence
    )


def _shaped_and_scaled(
    sample: LabelledSample,
    means: Tensor,
    transform: Transform,
    calibrates: Flags,
    n_distinct: int,
    confidence: float,
) -> Bands | None:
    """Shape the width on some rows and scale it on those marked, or do both on all if all are.

    `means` are held-out predictions of `sample`, `transform` places its rows, and `n_distinct`
    counts the marked rows without their copies.
    """
    if n_distinct < rows_needed(confidence):
        return None
    shapes = calibrates if calibrates.all() else ~calibrates
    errors = (means - sample.targets).abs()
    by_row, factors = _error_by_row(sample, errors, transform, shapes)
    predicted = means.double().cpu().numpy()
    relative = (errors / factors.clamp(*FACTORS)).double().cpu().numpy()
    knots, widths = _error_by_value(predicted[shapes], relative[shapes])
    ratios = (relative / _interpolate(predicted, knots, widths))[calibrates]
    level = min(math.ceil((n_distinct + 1) * confidence - 1e-9) / n_distinct, 1.0)
    widths *= np.quantile(ratios, level, axis=0, method="inverted_cdf")
    return Bands(transform, by_row, torch.from_numpy(knots), torch.from_numpy(widths))


def _error_by_row(
    sample: LabelledSample, errors: Tensor, transform: Transform, shapes: Flags
) -> tuple[Predictor, Tensor]:
    """Fit the relative size of the error, and give each row a value that did not see its own."""
    which = torch.from_numpy(np.flatnonzero(shapes)).to(errors.device)
    sizes = (errors[which] / errors[which].mean(0).clamp_min(1e-12)).clamp_max(FACTORS[1])
    folds = sample.folds[which].unique(return_inverse=True)[1]
    shaping = LabelledSample(
        sample.rows[which], sizes, torch.ones_like(sizes[:, 0]), folds, SquaredError()
    )
    few = shaping.at_most(3000)
    start = KernelConfiguration(96, "matern", log_width=0.0, log_penalty=1.0)
    tuned = tune_kernel(start, transform(few.rows), few).configuration
    _, by_row, out_of_fold = tuned.validated(transform, shaping)
    factors = in_batches(lambda rows: by_row(transform(rows)), sample.rows)
    factors[which] = out_of_fold
    return by_row, factors


def _error_by_value(predicted: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """Return knots, and near each a high quantile of the errors, whose tail must be covered."""
    n_knots = min(max(len(predicted) // ROWS_A_KNOT, 2 if len(predicted) >= 60 else 1), MOST_KNOTS)
    order = predicted.argsort(0, kind="stable")
    values = np.array_split(np.take_along_axis(predicted, order, 0), n_knots)
    pieces = np.array_split(np.take_along_axis(errors, order, 0), n_knots)
    widths = np.array([np.quantile(piece, [0.8, 0.88, 0.94], axis=0).mean(0) for piece in pieces])
    floor = np.maximum(0.02 * widths.mean(0), 1e-9)
    return np.array([np.median(piece, axis=0) for piece in values]), np.maximum(widths, floor)


def _interpolate(predicted: Floats, knots: Floats, widths: Floats) -> Floats:
    return np.stack(
        [np.interp(*output) for output in zip(predicted.T, knots.T, widths.T, strict=True)], 1
    )
