"""A weighted sum of predictors, each on its own transform of the rows."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.errors import InvalidInput
from lowfold.graph.value import Value
from lowfold.learners.protocol import Predictor
from lowfold.representations.protocol import Transform
from lowfold.storage import stored


@stored("component", transform="view")
class Component:
    family: str
    inputs: str
    """The representation, in words."""
    transform: Transform
    predictor: Predictor
    weight: Tensor
    """(outputs,)."""
    share: float

    def __call__(self, rows: Tensor) -> Tensor:
        return self.predictor(self.transform(rows))


@stored("blend")
class Blend:
    components: tuple[Component, ...]
    offset: Tensor
    limits: tuple[Tensor, Tensor] | None = None
    """The least and greatest score of each output."""

    @property
    def differentiable(self) -> bool:
        parts = self.components
        return all(p.predictor.differentiable and p.transform.differentiable for p in parts)

    def __call__(self, rows: Tensor) -> Tensor:
        """Shapes: (rows, encoded inputs) -> (rows, outputs) of scores."""
        if rows.requires_grad and not self.differentiable:
            raise InvalidInput(
                "no_gradients",
                "A part of this model has no gradient. Predict without `gradients`, or fit "
                'with the `network` "feedforward".',
            )
        scores = self.offset.expand(len(rows), -1)
        for part in self.components:
            scores = scores + part.weight * part(rows)
        return self.clipped(scores)

    def onnx(self, rows: Value) -> Value:
        scores = rows.for_each_row(self.offset)
        for part in self.components:
            scores = scores + part.predictor.onnx(part.transform.onnx(rows)) * part.weight
        return scores.clamp(*self.limits) if self.limits else scores

    def scores(self, rows: Tensor) -> Tensor:
        """Take any number of rows from the CPU, and return their scores there."""
        return in_batches(lambda batch: self(batch.to(self.offset.device)).cpu(), rows)

    def only(self, kept: Sequence[bool]) -> "Blend":
        """Return the marked parts, weighted up to stand for the others too."""
        parts = list(compress(self.components, kept))
        share = sum(part.share for part in parts) or 1.0
        scaled = (replace(p, weight=p.weight / share, share=p.share / share) for p in parts)
        return replace(self, components=tuple(scaled))

    def clipped(self, scores: Tensor) -> Tensor:
        if self.limits is None:
            return scores
        return scores.clamp(self.limits[0].to(scores), self.limits[1].to(scores))
