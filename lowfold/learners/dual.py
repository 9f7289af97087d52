"""Ridge regression from the rows' inner products, with a coefficient for each row."""

import torch
from torch import Tensor

from lowfold.control import Effort
from lowfold.learners.ridge import solve_factored
from lowfold.learners.sample import LabelledSample

MOST_ROWS: dict[Effort, int] = {"fast": 1200, "standard": 6500, "thorough": 12_000}
"""The time grows as their cube."""
TUNING_ROWS = 1200
LOG_PENALTIES = (-3.0, 2.0)
"""Large enough for single precision."""
HEAVIEST = 10.0
"""A heavy row counts as this many at most, which keeps the matrices clear of rounding."""


def constant_scores(sample: LabelledSample) -> Tensor:
    """Return what the coefficients add to. Under a mask, the first output holds all of it."""
    mean = sample.responses.mean(0)
    return torch.nn.functional.pad(mean, (0, sample.n_outputs - len(mean)))


def solve_dual(gram: Tensor, sample: LabelledSample, mean: Tensor, log_penalty: float) -> Tensor:
    """Fit what `mean` leaves, and overwrite `gram`. Shapes: (rows, rows) -> (rows, outputs)."""
    if (mask := sample.mask) is not None:
        gram *= mask @ mask.T
    while True:
        gram.diagonal().add_(10.0**log_penalty / sample.weights.clamp(1e-6, HEAVIEST))
        factor, failed = torch.linalg.cholesky_ex(gram.mT)
        if not failed or log_penalty >= LOG_PENALTIES[1]:
            break
        log_penalty += 1
    coefficients = solve_factored(factor, sample.responses - mean[: sample.responses.shape[1]])
    return coefficients if mask is None else coefficients * mask
