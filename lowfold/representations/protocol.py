"""What the search needs to know about a representation, before and after it is fitted."""

from collections.abc import Callable, Sequence
from typing import Protocol

from torch import Tensor

from lowfold.graph.value import Value
from lowfold.representations.features import Features


class Transform(Protocol):
    """A fitted representation, which is `@stored`.

    Learners expect its output to have mean zero and a total variance of one.
    """

    @property
    def differentiable(self) -> bool:
        return True

    @property
    def slides(self) -> bool:
        """Whether filters slide along its signals, at a cost of many units for each cell."""
        return False

    def __call__(self, rows: Tensor, /) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, a learner's inputs)."""

    def onnx(self, rows: Value, /) -> Value:
        """Write the same function."""

    def lipschitz_map(self, scales: Tensor) -> Tensor | None:
        """Return a matrix that stretches a change in the number columns no less than this does.

        `scales` holds the encoded change for one unit of each. None means that none is known.

        Shapes: (number columns,) -> (any, a learner's inputs).
        """
        return None


class Representation(Protocol):
    """The settings of a transform: a frozen dataclass, whose `str` says what it does.

    It knows no learner or loss.
    """

    @property
    def linear(self) -> bool:
        """Whether a linear model on it is linear in the columns. It needs a `lipschitz_map`."""
        return False

    @property
    def by_column(self) -> bool:
        """Whether it takes any column, and makes each of its outputs from one alone."""
        return False

    @classmethod
    def suited(cls, features: Features) -> Sequence["Representation"]:
        """Return each variant that suits this table, or none."""

    def fit(self, features: Features) -> Transform:
        """The rows may be fewer than those that it suited, and may not show the same structure."""

    def starts(self, features: Features) -> Sequence["Representation"]:
        """Return the settings by which this variant is first judged."""
        return [self]

    def tune(
        self, features: Features, error: Callable[["Representation"], float]
    ) -> "Representation | None":
        """Return nearby settings with the least `error`, or None if there is nothing to tune."""
        return None

    def truncated(self, n_outputs: int) -> "Representation":
        """Keep only so many outputs, if the first ones matter most."""
        return self

    def piecewise(self) -> "Representation | None":
        """Return its piecewise-linear encoding, if that is not the plain columns'."""
        return None

    def widened(self, features: Features, bounded: bool) -> "Representation | None":
        """Return a counterpart with so many nonlinear outputs that a linear read-out suffices.

        Outputs that are `bounded` suit classes. A number may need their tails.
        """
        return None

    def unreduced(self, features: Features) -> "Representation | None":
        """Return a counterpart that loses nothing, if this leaves much of the variance out."""
        return None


def fitted(representation: Representation, features: Features) -> Transform:
    """Return its transform, which is fitted once however many learners ask."""
    return features.cached(representation, lambda: representation.fit(features))
