"""A penalised linear fit to sparse rows beside dense ones, by conjugate gradients.

The sparse weights are a sum of the rows, so they are held as one coefficient a row, and a step is
two sparse products. Those run on the CPU, and so the whole descent does.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.control import Control
from lowfold.learners.sample import LabelledSample
from lowfold.preprocessing.sparse_rows import SparseRows

FEWEST_STEPS, MOST_STEPS = 10, 100
SETTLED = 1e-3
"""Descent stops once a step gains less than this share of the penalised loss."""
ROW_LENGTH = 2.0
"""About a sparse row's squared length, by which the dense columns' steps are scaled to match."""


@dataclass(frozen=True)
class SparseFit:
    by_row: Tensor
    """(rows, outputs): the sparse weights, and those of `summary`, are this sum of the rows."""
    others: Tensor
    """(other columns, outputs)."""
    bias: Tensor


def fit_sparse(
    texts: Sequence[SparseRows],
    summary: Tensor,
    others: Tensor,
    sample: LabelledSample,
    penalty: float,
    hinge: bool,
    control: Control,
) -> SparseFit:
    """`summary` is dense and on the texts' scale. `others` has uncorrelated columns, on any scale.

    With `hinge`, a score beyond its class's one or zero costs nothing, as in a support vector
    machine. Least squares on many classes errs a quarter more often.
    """
    mask, summary = sample.mask, torch.nn.functional.pad(summary, (0, 1), value=1.0)
    shares = sample.weights / sample.weights.sum()
    start = shares @ sample.targets if hinge else sample.loss.best_constant(sample.targets, shares)
    scores, sizes = start.expand(len(sample), -1), others.square().sum(0)[:, None]

    def similar(by_row: Tensor) -> Tensor:
        """Multiply by the rows' inner products."""
        products = summary @ (summary.T @ by_row)
        for text in texts:
            products += torch.from_numpy(text.times(text.combined(by_row.numpy())))
        return products

    def total(terms: Tensor) -> Tensor:
        """Each output is a problem of its own, unless a mask ties them."""
        return terms.sum(0) if mask is None else terms.sum()

    by_row = heading = moved = turned_before = torch.zeros_like(scores)
    weights = stepped = scaled_before = others.new_zeros(others.shape[1], len(start))
    last, bend = torch.tensor(torch.inf), None
    for step in range(MOST_STEPS):
        residuals, bends = _working_problem(sample, scores, hinge)
        misfit = residuals * bends if mask is None else residuals * bends * mask
        bend = (bends if mask is None else bends * mask**2).mean(0) if bend is None else bend
        # The gradient in the sparse weights is the sum of the rows by `pull`.
        pull, gradient = misfit + penalty * by_row, others.T @ misfit + penalty * weights
        turned = similar(pull)
        scaled = gradient * (penalty + ROW_LENGTH * bend) / (penalty + sizes * bend)
        length = total(pull * turned) + total(gradient * scaled)
        shared = total(pull * turned_before) + total(gradient * scaled_before)
        carried = ((length - shared) / last).clamp_min(0)  # Polak and Ribière's.
        heading, moved = carried * heading - pull, carried * moved - turned
        stepped = carried * stepped - scaled
        turned_before, scaled_before, last = turned, scaled, length.clamp_min(1e-30)

        change = moved + others @ stepped
        slope = total(pull * moved) + total(gradient * stepped)
        seen = change if mask is None else (change * mask).sum(1, keepdim=True)
        curvature = total(bends * seen**2) + penalty * (total(heading * moved) + total(stepped**2))
        stride = -slope / curvature.clamp_min(1e-30)
        norm = (by_row * (scores - start - others @ weights)).sum() + weights.square().sum()
        objective = (bends * residuals**2).sum() + penalty * norm
        by_row, weights = by_row + stride * heading, weights + stride * stepped
        scores = scores + stride * change
        is_settled = -(stride * slope).sum() <= SETTLED * objective
        if step >= FEWEST_STEPS and (is_settled or control.late()):
            break
    return SparseFit(by_row, weights, start + by_row.sum(0))


def _working_problem(sample: LabelledSample, scores: Tensor, hinge: bool) -> tuple[Tensor, Tensor]:
    """Return the residuals and weights of a squared error with the loss's gradient."""
    loss, weights = sample.loss, sample.weights[:, None]
    if hinge:
        residuals = scores - sample.targets
        return residuals, weights * (residuals * (sample.targets - 0.5) < 0)
    if loss.reweighted:
        responses, bends = loss.working_problem(scores, sample.targets)
        return scores - responses, weights * bends[:, None]
    if sample.mask is not None:
        scores = (scores * sample.mask).sum(1, keepdim=True)
    return scores - sample.responses, weights
