"""Quantiles of the scaled errors, as piecewise-linear curves in the predicted value."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.graph import numerics
from lowfold.graph.value import Value
from lowfold.losses.pinball import Pinball, smoothed_quantiles
from lowfold.losses.protocol import Stacked
from lowfold.supervised.calibration.residuals import TargetResiduals

KNOTS = (1, 3, 10)
"""Curves with each number of knots are blended: more follow the errors' shape, and their noise."""
GROUPS_A_KNOT = 60
GRID = np.unique(np.concatenate([(np.arange(n) + 0.5) / n for n in KNOTS]))
"""The ranks among the predicted values at which any curve has a knot."""


@dataclass(frozen=True)
class Curves:
    """One way to estimate a target's quantiles."""

    heights: Floats
    """(knots, levels), at the target's `knots_of`."""
    out_of_fold: Floats
    """(rows, levels)."""

    @property
    def by_row(self) -> Floats:
        """Heights to calibrate on. Flat curves are too simple to gain by leaving a fold out."""
        flat = (self.heights == self.heights[0]).all(0)
        return np.where(flat, self.heights[0], self.out_of_fold)

    def mirrored(self) -> "Curves":
        """Make pairs of opposite levels symmetric about zero."""
        return Curves(*((part - part[:, ::-1]) / 2 for part in (self.heights, self.out_of_fold)))


def knots_of(errors: TargetResiduals) -> Floats:
    return np.asarray(np.quantile(errors.values, GRID))


def best_curves(errors: TargetResiduals, levels: Floats, *, paired: bool = False) -> Curves:
    """Blend curves with each number of knots that the rows can bear, by their pinball loss.

    If the levels are `paired` with their opposites, symmetric curves take part too.
    """
    most = max(errors.n_independent // GROUPS_A_KNOT, 1)
    curves = [_with_knots(errors, levels, n_knots) for n_knots in KNOTS if n_knots <= most]
    curves = [part.mirrored() for part in curves if paired] + curves
    weights = stacked(errors, levels, [part.out_of_fold for part in curves]).weights
    return Curves(
        np.einsum("ckl,cl->kl", [part.heights for part in curves], weights),
        np.einsum("crl,cl->rl", [part.out_of_fold for part in curves], weights),
    )


def stacked(errors: TargetResiduals, levels: Floats, out_of_fold: Sequence[Floats]) -> Stacked:
    parts = (np.stack(out_of_fold), errors.untied[:, None], errors.weights / errors.weights.sum())
    return Pinball(torch.tensor(levels)).stack(*map(torch.from_numpy, parts))


def interpolate(values: Tensor, knots: Tensor, heights: Tensor) -> Tensor:
    """Shapes: (rows, outputs), (knots, outputs), (knots, outputs) -> (rows, outputs)."""
    outputs = zip(values.numpy().T, knots.numpy().T, heights.numpy().T, strict=True)
    return torch.from_numpy(np.stack([np.interp(*output) for output in outputs], 1))


def interpolate_onnx(values: Value, knots: Tensor, heights: Tensor) -> Value:
    return numerics.interpolate(values, list(torch.stack([knots.T, heights.T], dim=1).numpy()))


def _with_knots(errors: TargetResiduals, levels: Floats, n_knots: int) -> Curves:
    pieces = np.array_split(errors.values.argsort(kind="stable"), n_knots)
    knots = np.quantile(errors.values, (np.arange(n_knots) + 0.5) / n_knots)

    def at(values: Floats, left_out: int) -> Floats:
        heights = []
        for piece in pieces:
            rows = others if len(others := piece[errors.folds[piece] != left_out]) else piece
            heights.append(smoothed_quantiles(errors.untied[rows], errors.weights[rows], levels))
        return np.stack([np.interp(values, knots, line) for line in np.transpose(heights)], 1)

    out_of_fold = np.empty((len(errors.values), len(levels)))
    for fold in np.unique(errors.folds):
        out_of_fold[errors.folds == fold] = at(errors.values[errors.folds == fold], fold)
    return Curves(at(knots_of(errors), left_out=-1), out_of_fold)
