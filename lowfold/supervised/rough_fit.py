"""A robust fit that takes milliseconds, for the checks that come before the real one."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy import special
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, principal_axes, spread_rows

MOST_ROWS = 1500
"""Rows learnt from. More would sharpen little, with so few terms."""
MOST_INPUTS = 48
"""Beyond this, half are the inputs most related to the values, and half are principal axes."""
MOST_CURVED = 8
"""Inputs that also enter by their ranks, with squares and products."""
ROWS_PER_TERM = 8
PENALTIES = np.logspace(-7, 1, 9)
HUBER_LIMIT = 4.0
"""Median absolute residuals, beyond which a row pulls no harder."""
HUBER_ROUNDS = 6
N_TREES = 10
BLOCK_CELLS = 2**21
_LEVELS = np.linspace(0.002, 0.998, 41)


@dataclass(frozen=True)
class _Basis:
    chosen: Integers
    axes: Tensor
    curved: Integers
    """Positions among the chosen inputs."""
    knots: Floats
    """(levels, curved): each curved input's quantiles."""

    def __call__(self, rows: Tensor) -> Floats:
        """Shapes: (rows, inputs) -> (rows, terms)."""
        plain = torch.cat([rows[:, self.chosen], rows @ self.axes], 1).double().numpy()
        scores = np.empty((len(rows), len(self.curved)))
        for i, (column, knots) in enumerate(zip(self.curved, self.knots.T, strict=True)):
            scores[:, i] = np.interp(plain[:, column], knots, special.ndtri(_LEVELS))
        first, second = np.triu_indices(len(self.curved))
        return np.hstack([plain, scores, scores[:, first] * scores[:, second]])


def rough_predictions(rows: Tensor, values: Floats, learnable: Integers) -> Floats:
    """Predict each row's values from the other rows, by ridge regression with Huber's loss.

    Shapes: (rows, inputs), (rows, outputs) with NaN where unknown -> (rows, outputs).
    """
    learnt = learnable[spread_rows(len(learnable), MOST_ROWS).numpy()]
    known = values[learnt]
    low, middle, high = np.nanquantile(known, [0.05, 0.5, 0.95], axis=0, method="nearest")
    tame = np.where(np.isnan(known), middle, known.clip(low, high))
    basis = _fit_basis(rows[learnt], tame)
    terms = basis(rows[learnt])
    centre, scale = terms.mean(0), np.maximum(terms.std(0), 1e-6) * len(learnt) ** 0.5
    terms = (terms - centre) / scale
    variances, directions = np.linalg.eigh(terms.T @ terms)
    terms = terms @ directions

    def fit(penalty: Floats) -> tuple[Floats, Floats]:
        inverse = 1 / (variances[:, None].clip(min=0) + penalty)
        coefficients = inverse * (terms.T @ (tame - tame.mean(0)))
        leverage = (np.square(terms) @ inverse + 1 / len(learnt)).clip(max=1 - 1e-9)
        return coefficients, tame - (tame - tame.mean(0) - terms @ coefficients) / (1 - leverage)

    for round_ in range(HUBER_ROUNDS):
        if round_ % 3 == 0:
            errors = [abs(tame - fit(penalty)[1]).mean(0) for penalty in PENALTIES[:, None]]
            penalties = PENALTIES[np.argmin(errors, 0)]
        left_out = fit(penalties)[1]
        limit = HUBER_LIMIT * np.nanmedian(abs(known - left_out), 0)
        tame = left_out + np.nan_to_num((known - left_out).clip(-limit, limit))
    coefficients, left_out = fit(penalties)
    if len(learnt) == len(rows):
        return left_out[np.argsort(learnt)]
    coefficients = directions @ coefficients / scale[:, None]
    blocks = rows.split(max(BLOCK_CELLS // (rows.shape[1] + len(centre)), 1))
    predictions = np.vstack([(basis(block) - centre) @ coefficients for block in blocks])
    predictions += tame.mean(0)
    predictions[learnt] = left_out
    return predictions


def local_predictions(rows: Tensor, values: Floats, asked: Flags) -> Floats:
    """Predict some rows by a few trees, which follow kinks and corners that the ridge misses."""
    # Few tables get this far, and the import takes longer than the rest of the check.
    from sklearn.ensemble import ExtraTreesRegressor

    known = np.flatnonzero(np.isfinite(values))
    learnt = known[spread_rows(len(known), 2 * MOST_ROWS).numpy()]
    chosen = _fit_basis(rows[learnt], values[learnt, None]).chosen
    trees = ExtraTreesRegressor(N_TREES, max_leaf_nodes=300, random_state=0)
    trees.fit(rows[learnt][:, chosen].numpy(), values[learnt])
    return np.asarray(trees.predict(rows[torch.from_numpy(asked)][:, chosen].numpy()))


def _fit_basis(rows: Tensor, values: Floats) -> _Basis:
    centred = rows - rows.mean(0)
    standard = (values - values.mean(0)) / np.maximum(values.std(0), 1e-300)
    related = (torch.from_numpy(standard).to(rows).T @ centred).abs().amax(0)
    chosen = (related / centred.square().sum(0).sqrt().clamp_min(1e-6)).argsort(descending=True)
    axes = rows.new_empty(rows.shape[1], 0)
    if len(chosen) > MOST_INPUTS:
        # Among thousands of columns and few rows, the most related are so by chance.
        chosen = chosen[: min(MOST_INPUTS // 2, len(rows) // ROWS_PER_TERM)]
        axes = principal_axes(centred, MOST_INPUTS // 2)[0]
    knots = np.quantile(rows[:, chosen].double().numpy(), _LEVELS, axis=0, method="nearest")
    affordable = int((2 * len(rows) / ROWS_PER_TERM + 2.25) ** 0.5 - 1.5)
    many_valued = np.flatnonzero((np.diff(knots, axis=0) > 0).sum(0) > 2)
    curved = many_valued[: min(MOST_CURVED, affordable)]
    return _Basis(chosen.numpy(), axes, curved, knots[:, curved])
