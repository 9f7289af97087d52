"""A ridge read-out of a representation that has far more outputs than the table has rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import descend, in_batches
from lowfold.control import Control, Effort
from lowfold.learners import dual
from lowfold.learners.linear import Linear
from lowfold.learners.protocol import (
    Candidate,
    Configuration,
    Cost,
    Learner,
    LearningProblem,
    Ranked,
)
from lowfold.learners.ridge import out_of_fold
from lowfold.learners.sample import LabelledSample
from lowfold.losses.protocol import Loss
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, Transform, fitted

WITHIN_REACH = 1.3
"""Widening seldom makes up for more than this many times the best representation's error."""
FEW_ROWS = 1000
"""On up to so many, whatever is trained beside a read-out that leads adds noise to the blend."""
FLATTERED = 1.25
"""Among classes, least squares flatters a kernel by about this much: its scores level off."""
NEARLY_LINEAR = 1.2
"""A read-out leads only within this multiple of the error of a kernel on its own representation."""
LEAST_LEARNT = 0.2
"""Of the rows. Where it could learn fewer, the networks gain more from the rest."""


@dataclass(frozen=True)
class ReadOutConfiguration(Configuration):
    log_penalty: float = -2.0

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Linear:
        sample = sample.at_most(dual.MOST_ROWS[control.effort] * 5 // 4)
        inputs = in_batches(transform, sample.rows)
        return self._solved(inputs, _gram(inputs), sample)

    def validated(
        self, transform: Transform, sample: LabelledSample, control: Control
    ) -> tuple[Linear, Tensor]:
        """Return the fit, and every row's scores out of fold."""
        some = sample.at_most(dual.MOST_ROWS[control.effort])
        gram = _gram(inputs := in_batches(transform, some.rows))
        by_fold, scores = dual.fit_folds(gram, some, self.log_penalty)
        if some is not sample:
            fits = _linear(inputs, by_fold.flatten(1), scores.new_zeros(1))
            scores = in_batches(lambda rows: fits(transform(rows)), sample.rows)
            scores = out_of_fold(scores.unflatten(1, by_fold.shape[1:]), sample.folds)
            scores += dual.constant_scores(some)
        return self._solved(inputs, gram, some), scores

    def _solved(self, inputs: Tensor, gram: Tensor, sample: LabelledSample) -> Linear:
        mean = dual.constant_scores(sample)
        return _linear(inputs, dual.solve_dual(gram, sample, mean, self.log_penalty), mean)


class ReadOutLearner(Learner):
    name = "ridge"
    stage = "fitting a read-out of wide features"

    def supports(self, loss: Loss) -> bool:
        return True

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        reach = WITHIN_REACH * problem.ranked[0].error
        near = [ranked for ranked in problem.ranked if ranked.error <= reach]
        learns_enough = LEAST_LEARNT * len(problem.sample) <= dual.MOST_ROWS[effort]
        return learns_enough and bool(_widened(near, problem.features))

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(10, priority=0.8)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        if not (pair := _widened(problem.ranked, problem.features)):
            return []
        (narrow, start), few = pair, problem.sample.at_most(dual.TUNING_ROWS)
        tried: dict[Representation, tuple[float, ReadOutConfiguration]] = {}

        def error(representation: Representation) -> float:
            if representation not in tried:
                if tried and control.late():
                    return torch.inf
                near = tried[start][1] if tried else ReadOutConfiguration()
                inputs = fitted(representation, problem.features)(few.rows)
                tried[representation] = _tuned(near, _gram(inputs), few)
            return tried[representation][0]

        error(start)
        best = start.tune(problem.features, error) or start
        transform, settings = fitted(best, problem.features), tried[best][1]
        fit = settings.validated(transform, problem.sample, control)
        others = min((r.error for r in problem.ranked if r is not narrow), default=torch.inf)
        allowance = FLATTERED if problem.setting.classifies else 1.0
        conclusive = (
            tried[best][0] <= allowance * min(others, NEARLY_LINEAR * narrow.error)
            and problem.features.has_only_signals
            and len(problem.sample) <= FEW_ROWS
            and control.effort != "thorough"
        )
        return [Candidate(self.name, best, transform, settings, *fit, conclusive=conclusive)]


def _widened(ranking: Sequence[Ranked], features: Features) -> tuple[Ranked, Representation] | None:
    """Return the best representation that has a wide counterpart, and that counterpart."""
    for ranked in ranking:
        if wide := ranked.representation.widened(features):
            return ranked, wide
    return None


def _tuned(
    start: ReadOutConfiguration, gram: Tensor, sample: LabelledSample
) -> tuple[float, ReadOutConfiguration]:
    errors: dict[float, float] = {}

    def error(log_penalty: float) -> float:
        errors[log_penalty] = sample.least_squares_error(
            dual.fit_folds(gram, sample, log_penalty)[1]
        )
        return errors[log_penalty]

    best = descend(error, start.log_penalty, 1, dual.LOG_PENALTIES)
    return errors[best], replace(start, log_penalty=best)


def _gram(inputs: Tensor) -> Tensor:
    """The one is a constant input's, which gives each output its own level."""
    return (inputs @ inputs.T).add_(1)


def _linear(inputs: Tensor, coefficients: Tensor, mean: Tensor) -> Linear:
    return Linear((coefficients.T @ inputs).T, mean + coefficients.sum(0))
