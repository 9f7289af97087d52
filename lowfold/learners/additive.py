"""A sum of one curve for each column: a linear model on their piecewise-linear encoding.

Where the noise is heavy, networks miss the steps in single columns that this finds.
"""

from dataclasses import dataclass

from torch import Tensor

from lowfold.control import Control, Effort
from lowfold.learners.linear import LinearConfiguration
from lowfold.learners.protocol import Candidate, Cost, Learner, LearningProblem
from lowfold.losses.protocol import Loss
from lowfold.representations.feature_map import FeatureMap
from lowfold.representations.piecewise import PiecewiseLinear
from lowfold.representations.protocol import Transform


@dataclass(frozen=True)
class AdditiveConfiguration(LinearConfiguration):
    def inputs(self, transform: Transform, rows: Tensor) -> Tensor:
        """A column is the sum of its pieces. Its own weight would rest on a row or two beyond."""
        assert isinstance(transform, FeatureMap)
        return super().inputs(transform, rows).index_fill_(1, transform.piece_columns.unique(), 0)


class AdditiveLearner(Learner):
    name = "additive"
    stage = "fitting a curve to each column"

    def supports(self, loss: Loss) -> bool:
        return True

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        return bool(PiecewiseLinear.suited(problem.features))

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(3, priority=0.15)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        representation = problem.ranked[0].representation.piecewise() or PiecewiseLinear()
        return [AdditiveConfiguration().candidate(self.name, representation, problem, control)]
