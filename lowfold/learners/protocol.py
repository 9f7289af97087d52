"""What the search needs to know about a learner, and what a learner hands back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Protocol

from torch import Tensor

from lowfold.control import Control, CurvePoint, Effort
from lowfold.graph.value import Value
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.losses.protocol import Loss
from lowfold.representations.features import Features
from lowfold.representations.protocol import Representation, Transform


class Predictor(Protocol):
    """A fitted function, which is `@stored`. It does not know how it was fitted."""

    differentiable: ClassVar[bool] = True

    @property
    def size(self) -> tuple[int, int, int]:
        """Layers of weights, units in the widest hidden layer, and members."""

    def __call__(self, inputs: Tensor, /) -> Tensor:
        """Shapes: (rows, inputs) -> (rows, outputs), in the inputs' precision."""

    def onnx(self, inputs: Value, /) -> Value:
        """Write the same function."""

    def lipschitz(self, before: Tensor, after: Tensor) -> Tensor | None:
        """Bound each member's slope, between a linear map of its inputs and scales on its outputs.

        Shapes: (columns, inputs), (outputs,) -> (members,), or None without a certificate.
        """
        return None


class Configuration(Protocol):
    """A learner's chosen settings: a frozen dataclass, so that equal ones are fitted once."""

    cost: ClassVar[float] = 1.0
    """The time of a fit, where a closed form takes one."""

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Predictor:
        """Learn from every row. `share` is its part in the blend, and so in the effort."""

    def resume(
        self,
        tried: Predictor,
        transform: Transform,
        sample: LabelledSample,
        control: Control,
        share: float,
    ) -> Predictor | None:
        """Carry a fit on to more rows, or return None to have it start again."""
        return None


@dataclass(frozen=True)
class Candidate:
    """A configuration that has been tried."""

    family: str
    """Its learner's name."""
    representation: Representation
    transform: Transform
    configuration: Configuration
    predictor: Predictor
    out_of_fold: Tensor
    """(rows, outputs): each row's scores from a fit that left out its fold."""
    curve: Sequence[CurvePoint] = ()
    conclusive: bool = False
    """Whether it is so hard to beat on these rows that the search ends, with it alone."""


@dataclass(frozen=True)
class Ranked:
    """A representation, and how a small kernel fit did on it."""

    representation: Representation
    error: float
    log_width: float
    """The scale on which the target varies there, as a power of two."""
    log_penalty: float


@dataclass(frozen=True)
class LearningProblem:
    """What every learner is given."""

    setting: Setting
    sample: LabelledSample
    features: Features
    ranked: Sequence[Ranked]
    """The representations that suit the table and the options, tuned, and best first."""
    rivals: Sequence[Candidate] = ()
    """What is already in the running for the blend."""

    def error_to_beat(self, which: Tensor | None = None) -> float:
        """Return the best rival's error, on all rows or some."""
        sample = self.sample if which is None else self.sample.take(which)
        scores = (
            rival.out_of_fold[slice(None) if which is None else which] for rival in self.rivals
        )
        return min(map(sample.least_squares_error, scores), default=math.inf)


@dataclass(frozen=True)
class Cost:
    time: float
    """How long tuning takes, where the built-in learners together take about 100."""
    priority: float = 0.0
    """The share of a short budget that it may take from later learners, for gaining more."""


class Learner(Protocol):
    """A learner knows no other learner."""

    name: ClassVar[str]
    """Its `network` in a spec and in a result."""
    stage: ClassVar[str]
    """What the progress says while it runs."""
    constrainable: ClassVar[bool] = False
    """Whether it keeps to a spec's `constraints` and `sizing`."""

    def supports(self, loss: Loss) -> bool:
        """Under a mask there are more outputs than responses, which a learner must provide for."""
        return not loss.masked

    def promising(self, problem: LearningProblem, effort: Effort) -> bool:
        """Say whether it is worth its time when the user has not asked for it."""
        return True

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(5)

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        """Return any number of candidates. Optional work stops once `control.late()`."""
