"""What a user may ask of a supervised fit, and what follows from it for the networks."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from torch import Tensor

from lowfold.geometry.summary import GeometrySummary
from lowfold.learners.sizing import Scaling
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.targets import ClassTarget, NumberTargets, Target
from lowfold.representations.protocol import Representation
from lowfold.training.constraints import Constraints

Network = Literal["auto", "feedforward", "convresnet", "atlas"]


@dataclass(frozen=True)
class Options:
    network: Network = "auto"
    sizing: Literal["auto", "theory"] = "auto"
    constraints: Constraints = field(default_factory=Constraints)
    intrinsic_dim: float | None = None
    smoothness: float = 2.0
    confidence: float = 0.95
    risk_curve: bool = False

    @property
    def single_network(self) -> bool:
        """Whether the model must itself be in a class of the thesis, which no blend is."""
        return self.sizing == "theory" or self.constraints != Constraints()

    @property
    def only_learner(self) -> str | None:
        """The name of the one learner to fit, or None to blend them."""
        if self.network == "auto":
            return "feedforward" if self.single_network else None
        return self.network

    def allows(self, representation: Representation) -> bool:
        """A rotation is a dense layer that `max_nonzero` would not count, and a limit on the slope
        needs one on the representation's."""
        limits = self.constraints
        return (limits.max_nonzero is None or representation.by_column) and (
            limits.lipschitz is None or representation.linear
        )

    def scaling(self, n_rows: int, geometry: GeometrySummary) -> Scaling:
        dim = self.intrinsic_dim or max(geometry.intrinsic_dim.estimate, 1.0)
        return Scaling(n_rows, dim, self.smoothness)


@dataclass(frozen=True)
class Setting:
    """All that stays the same from one set of rows to the next within a job."""

    encoder: Encoder
    target: Target
    loss: Loss
    options: Options
    scaling: Scaling

    @property
    def classifies(self) -> bool:
        return isinstance(self.target, ClassTarget)

    def constraints(self, n_inputs: int) -> Constraints:
        """Return the user's limits, with Theorem 4.1's for the others if sizing is by theory."""
        asked = self.options.constraints
        if self.options.sizing != "theory":
            return asked
        return replace(
            asked,
            max_weight=asked.max_weight or self.scaling.largest_weight(),
            max_nonzero=asked.max_nonzero
            or self.scaling.most_nonzero(n_inputs, len(self.target.units)),
        )

    def score_limits(self) -> tuple[Tensor, Tensor] | None:
        """Return the clip on the scores: R of Eq. 2.3, or Theorem 4.2's cut logits."""
        bound = self.options.constraints.output_bound
        if isinstance(self.target, NumberTargets):
            if bound is None:
                return None
            bound *= 1 - 1e-9
            centre, scale = self.target.centre, self.target.scale
            return self.loss.link((-bound - centre) / scale), self.loss.link(
                (bound - centre) / scale
            )
        if bound is None and (
            self.options.sizing == "theory" or self.options.network == "convresnet"
        ):
            bound = math.log(self.scaling.n_rows * len(self.target.units))
        # The log odds of one class against another are the difference of two scores.
        units = self.target.units
        return None if bound is None else (-units * bound / 2, units * bound / 2)
