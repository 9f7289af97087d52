"""A loss, a representation and a learner that the library knows nothing of."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

from lowfold.arrays import squared_distances
from lowfold.graph import numerics
from lowfold.learners.protocol import Candidate, Configuration, Learner, Predictor
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import fit_number_targets
from lowfold.representations.protocol import Representation, Transform, fitted
from lowfold.storage import stored


@stored("toy_pinball")
class Pinball(Loss):
    """Its minimum is a quantile. It gives only its value and its best constant."""

    level: float = 0.5

    def __call__(self, scores, targets):
        misses = targets - scores
        return torch.maximum(self.level * misses, (self.level - 1) * misses).mean(-1)

    def best_constant(self, targets, weights):
        ordered, order = targets.sort(0)
        positions = (weights[order].cumsum(0) < self.level).sum(0, keepdim=True)
        return ordered.gather(0, positions)[0]


@stored("toy_poisson")
class Poisson(Loss):
    """Counts, with a log link."""

    def __call__(self, scores, targets):
        return (scores.exp() - targets * (1 + scores) + targets.xlogy(targets)).mean(-1)

    def fit_target(self, frame, names):
        target = fit_number_targets(frame, names)
        zero = torch.zeros_like(target.centre)
        return replace(target, centre=zero, scale=target.centre, low=zero)

    def link(self, means):
        return means.clamp_min(0.05).log()

    def inverse_link(self, scores):
        return scores.exp()

    def onnx(self, scores):
        return scores.op("Exp")


@stored("toy_length")
class ScaledLength(Transform):
    centre: Tensor
    scale: Tensor

    def __call__(self, rows):
        return (rows.square().sum(1, keepdim=True) - self.centre) / self.scale

    def onnx(self, rows):
        return (rows.square().sum(1) - self.centre) / self.scale


@dataclass(frozen=True)
class Length(Representation):
    @classmethod
    def suited(cls, features):
        return [cls()]

    def fit(self, features):
        lengths = features.rows.square().sum(1, keepdim=True)
        return ScaledLength(lengths.mean(0), lengths.std(0, correction=0))

    def __str__(self):
        return "each row's squared length"


@stored("toy_neighbour")
class NearestRow(Predictor):
    rows: Tensor
    scores: Tensor

    differentiable = False

    @property
    def size(self):
        return 2, len(self.rows), 1

    def __call__(self, inputs):
        return self.scores[squared_distances(inputs, self.rows).argmin(1)]

    def onnx(self, inputs):
        distances = numerics.squared_distances(inputs, self.rows)
        return distances.op("ArgMin", axis=1, keepdims=0).look_up(self.scores)


@dataclass(frozen=True)
class NeighbourConfiguration(Configuration):
    def fit(self, transform, sample, control, share):
        return NearestRow(transform(sample.rows), sample.responses)


class NeighbourLearner(Learner):
    name = "neighbour"
    stage = "remembering the rows"

    def tune(self, problem, control):
        representation, sample = problem.ranked[0].representation, problem.sample
        transform, configuration = (
            fitted(representation, problem.features),
            NeighbourConfiguration(),
        )
        scores = torch.empty_like(sample.responses)
        for fold in range(sample.n_folds):
            left_out = sample.folds == fold
            others = configuration.fit(transform, sample.take(~left_out), control, 1.0)
            scores[left_out] = others(transform(sample.rows[left_out]))
        predictor = configuration.fit(transform, sample, control, 1.0)
        return [Candidate(self.name, representation, transform, configuration, predictor, scores)]
