"""Kernel ridge with a basis function on every row, for classes.

Borders between classes gain more from many centres than smooth targets do. They also want a
penalty large enough for single precision, in which thousands of rows are solved in a second. That
exact solution tunes and validates. The kernel that is kept has made-up centres among the rows.
"""

import math
import time
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import descend, in_batches, squared_distances
from lowfold.control import Control, Effort
from lowfold.learners import kernel
from lowfold.learners.dual import HEAVIEST, LOG_PENALTIES, MOST_ROWS, TUNING_ROWS, solve_dual
from lowfold.learners.falkon import solve_ridge
from lowfold.learners.kernel import (
    LOG_WIDTHS,
    Kernel,
    Shape,
    basis_functions,
    contenders,
    made_up_centres,
)
from lowfold.learners.protocol import Candidate, Configuration, LearningProblem
from lowfold.learners.sample import LabelledSample
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.protocol import Loss
from lowfold.representations.protocol import Transform, fitted

MOST_CENTRES: dict[Effort, int] = {"fast": 1500, "standard": 4000, "thorough": 10_000}
"""Of the kernel that is kept. More gain little, and slow the fit and every prediction."""


@dataclass(frozen=True)
class ExactKernelConfiguration(Configuration):
    shape: Shape = "gaussian"
    log_width: float = 0.0
    log_penalty: float = -1.0

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Kernel:
        # The rows that were held out may be most of the table, as when they are the latest.
        sample = sample.at_most(MOST_ROWS[control.effort] * 5 // 4)
        inputs, mean = in_batches(transform, sample.rows), sample.responses.mean(0)
        centres = made_up_centres(transform, sample.rows, inputs, MOST_CENTRES[control.effort])[0]
        coefficients = solve_ridge(
            self._gram(inputs, centres),
            self._gram(centres, centres),
            sample.responses - mean,
            sample.weights.clamp_max(HEAVIEST),
            10.0**self.log_penalty,
        )
        width = 2.0**self.log_width
        return Kernel(centres, self.shape, width, coefficients.double(), mean.double())

    def out_of_fold(self, inputs: Tensor, sample: LabelledSample) -> Tensor:
        """Solve exactly without each fold in turn, and return its scores."""
        gram, mean = self._gram(inputs, inputs), sample.responses.mean(0)
        scores = torch.empty_like(sample.responses)
        for fold in range(sample.n_folds):
            left_out, learn = sample.folds == fold, (sample.folds != fold).nonzero()[:, 0]
            beside = gram.index_select(1, learn)
            coefficients = solve_dual(beside[learn], sample.take(learn), mean, self.log_penalty)
            scores[left_out] = beside[left_out] @ coefficients + mean
        return scores

    def _gram(self, inputs: Tensor, centres: Tensor) -> Tensor:
        def some(rows: Tensor) -> Tensor:
            distances = squared_distances(rows, centres)
            return basis_functions(distances, self.shape, 2.0**self.log_width)

        return in_batches(some, inputs, 128)


class ExactKernelLearner(kernel.KernelLearner):
    def supports(self, loss: Loss) -> bool:
        return isinstance(loss, LogLoss)

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        # On a long, narrow table the networks win, and a centre a row would only slow predictions.
        most = kernel.PRESETS[effort].n_centres if problem.features.is_narrow else MOST_ROWS[effort]
        return len(problem.sample) <= most

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        first, *others = (ranked.representation for ranked in contenders(problem, control.effort))
        sample = problem.sample
        candidates: list[Candidate] = []
        for representation in (first.unreduced(problem.features) or first, *others):
            if candidates and control.late():
                break
            transform = fitted(representation, problem.features)
            inputs = in_batches(transform, sample.rows)
            if not (best := _tuned(inputs, sample, control)):
                break
            fit = best.fit(transform, sample, control, 1.0), best.out_of_fold(inputs, sample)
            candidates.append(Candidate(self.name, representation, transform, best, *fit))
        return candidates


def _tuned(
    inputs: Tensor, sample: LabelledSample, control: Control
) -> ExactKernelConfiguration | None:
    """Walk the width, the shape and the penalty downhill on some rows.

    Returns None if there would be no time to fit all the rows.
    """
    some, few = sample.thinned(inputs, TUNING_ROWS)
    errors: dict[ExactKernelConfiguration, float] = {}

    def error(settings: ExactKernelConfiguration) -> float:
        if settings not in errors and not (errors and control.late()):
            errors[settings] = few.least_squares_error(settings.out_of_fold(some, few))
        return errors.get(settings, math.inf)

    def best() -> ExactKernelConfiguration:
        return min(errors, key=errors.__getitem__)

    def walk(start: ExactKernelConfiguration) -> None:
        descend(lambda at: error(replace(start, log_width=at)), start.log_width, 0.5, LOG_WIDTHS)

    began = time.monotonic()
    error(ExactKernelConfiguration())
    if control.late((time.monotonic() - began) * ((len(sample) / len(few)) ** 2.5 - 1)):
        return None
    walk(best())
    start = best()
    descend(lambda at: error(replace(start, log_penalty=at)), start.log_penalty, 1, LOG_PENALTIES)
    walk(best())
    walk(replace(best(), shape="matern", log_width=best().log_width + 0.5))
    return best()
