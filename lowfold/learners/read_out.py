"""A ridge read-out of a representation that has far more outputs than the table has rows.

Most of them are noise to any one target, so each is first scaled by how much it tells alone.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import descend, in_batches
from lowfold.control import Control, Effort
from lowfold.learners.dual import LOG_PENALTIES, MOST_ROWS, TUNING_ROWS, constant_scores, solve_dual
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
from lowfold.representations.protocol import Representation, Transform, fitted

FEW_ROWS = 1000
"""On up to so many it costs little, and where it leads, others only add noise to the blend."""
WITHIN_REACH, CLEAR_LEAD = 1.3, 0.9
"""It is tried where its representation ranks within these multiples of the best other's error: on
few rows, and on more."""
LEAST_LEARNT = 0.2
"""Of the rows. Where it could learn fewer, the networks gain more from the rest."""
AHEAD, TIED = 0.8, 1.1
"""It leads with this multiple of the best other representation's error. A tie is enough among
classes on very few rows, where a handful of mistakes would set the weights of a blend."""
VERY_FEW_ROWS = 400
NEARLY_LINEAR, FLATTERED = 1.2, 1.5
"""And only within these multiples of the error of a kernel on its own representation: for
numbers, and for classes, where least squares flatters a kernel because its scores level off."""
LEAST_UNEXPLAINED = 0.02
"""Keeps one input that nearly gives the target from silencing the rest."""


@dataclass(frozen=True)
class ReadOutConfiguration(Configuration):
    log_penalty: float = -2.0

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Linear:
        sample = sample.at_most(MOST_ROWS[control.effort])
        return _System(in_batches(transform, sample.rows), sample).solved(self.log_penalty)

    def out_of_fold(self, transform: Transform, sample: LabelledSample, effort: Effort) -> Tensor:
        some = sample.at_most(MOST_ROWS[effort])
        systems = _by_fold(in_batches(transform, some.rows), some)
        fits = [system.solved(self.log_penalty) for system in systems]
        scores = in_batches(lambda rows: _by_each(fits, transform(rows)), sample.rows)
        return out_of_fold(scores, sample.folds)


@dataclass(frozen=True)
class _Tuned:
    error: float
    configuration: ReadOutConfiguration
    scores: Tensor


class ReadOutLearner(Learner):
    name = "ridge"
    stage = "fitting a read-out of wide features"

    def supports(self, loss: Loss) -> bool:
        return True

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        reach = WITHIN_REACH if len(problem.sample) <= FEW_ROWS else CLEAR_LEAD
        near = [r for r in problem.ranked if r.error <= reach * _best_other(problem, r)]
        learns_enough = LEAST_LEARNT * len(problem.sample) <= MOST_ROWS[effort]
        return learns_enough and bool(_widened(near, problem))

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(15, priority=0.8)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        if not (pair := _widened(problem.ranked, problem)):
            return []
        (narrow, start), sample = pair, problem.sample
        few, tried = sample.at_most(TUNING_ROWS), dict[Representation, _Tuned]()

        def error(representation: Representation) -> float:
            if representation not in tried and not (tried and control.late()):
                inputs = fitted(representation, problem.features)(few.rows)
                tried[representation] = _tuned(inputs, few)
            return tried[representation].error if representation in tried else math.inf

        error(start)
        best = start.tune(problem.features, error) or start
        transform, tuned = fitted(best, problem.features), tried[best]
        settings, scores = tuned.configuration, tuned.scores
        if few is not sample:
            scores = settings.out_of_fold(transform, sample, control.effort)
        conclusive = (
            _leads(tuned, narrow, problem)
            and problem.features.has_only_signals
            and len(sample) <= FEW_ROWS
            and control.effort != "thorough"
        )
        fit = settings.fit(transform, sample, control, 1.0)
        return [Candidate(self.name, best, transform, settings, fit, scores, conclusive=conclusive)]


class _System:
    """The inner products of some rows, whose labels alone have scaled the inputs."""

    def __init__(self, inputs: Tensor, sample: LabelledSample) -> None:
        self._sample, self._mean, self._centre = sample, constant_scores(sample), inputs.mean(0)
        centred = inputs - self._centre
        self._gain = _relevance(centred, sample)
        self._scaled = centred.mul_(self._gain)
        # The one is a constant input's, which gives each output its own level.
        self._gram = (self._scaled @ self._scaled.T).add_(1)

    def solved(self, log_penalty: float) -> Linear:
        by_row = solve_dual(self._gram.clone(), self._sample, self._mean, log_penalty)
        weight = (by_row.T @ self._scaled).mul_(self._gain)
        return Linear(weight.T, self._mean + by_row.sum(0) - weight @ self._centre)


def _relevance(centred: Tensor, sample: LabelledSample) -> Tensor:
    """Return about the root of each input's F ratio, scaled to leave a total variance of one."""
    responses = sample.responses - sample.responses.mean(0)
    if sample.mask is not None:
        responses = responses * sample.mask
    axes, sizes, _ = torch.linalg.svd(responses, full_matrices=False)
    axes = axes * (sizes > 1e-4 * sizes[0])
    squares = centred.square().sum(0)
    explained = (axes.T @ centred).square_().sum(0) / squares.clamp_min(1e-20)
    by_chance = axes.square().sum().clamp_min(1) / len(axes)
    ratios: Tensor = (explained + by_chance) / (1 + LEAST_UNEXPLAINED - explained)
    return (ratios / (ratios @ squares / len(axes)).clamp_min(1e-6)).sqrt()


def _by_fold(inputs: Tensor, sample: LabelledSample) -> Iterable[_System]:
    for fold in range(sample.n_folds):
        learn = (sample.folds != fold).nonzero()[:, 0]
        yield _System(inputs.index_select(0, learn), sample.take(learn))


def _by_each(fits: Sequence[Linear], inputs: Tensor) -> Tensor:
    return torch.stack([fit(inputs) for fit in fits], dim=1)


def _tuned(inputs: Tensor, sample: LabelledSample) -> _Tuned:
    systems, tried = list(_by_fold(inputs, sample)), dict[float, _Tuned]()

    def error(log_penalty: float) -> float:
        fits = [system.solved(log_penalty) for system in systems]
        scores = out_of_fold(_by_each(fits, inputs), sample.folds)
        measured = sample.least_squares_error(scores)
        tried[log_penalty] = _Tuned(measured, ReadOutConfiguration(log_penalty), scores)
        return measured

    return tried[descend(error, ReadOutConfiguration.log_penalty, 1, LOG_PENALTIES)]


def _leads(tuned: _Tuned, narrow: Ranked, problem: LearningProblem) -> bool:
    """Say whether other learners would add little. One that ties is otherwise best blended."""
    classifies = problem.setting.classifies
    margin = TIED if classifies and len(problem.sample) <= VERY_FEW_ROWS else AHEAD
    multiple = FLATTERED if classifies else NEARLY_LINEAR
    return tuned.error <= min(margin * _best_other(problem, narrow), multiple * narrow.error)


def _best_other(problem: LearningProblem, ranked: Ranked) -> float:
    return next((other.error for other in problem.ranked if other is not ranked), math.inf)


def _widened(
    ranking: Sequence[Ranked], problem: LearningProblem
) -> tuple[Ranked, Representation] | None:
    """Return the best representation that has a wide counterpart, and that counterpart."""
    for ranked in ranking:
        if wide := ranked.representation.widened(problem.features, problem.setting.classifies):
            return ranked, wide
    return None
