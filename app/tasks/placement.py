"""What every prediction says about where its row lies."""

from typing import Protocol

from app.estimators.arrays import Flags, Floats
from app.tasks.contract import Schema


class PlacedPrediction(Schema):
    manifold_distance: float
    """How far the row is from the charts of the training rows. Above 1 it is off the manifold."""
    off_manifold: bool
    """True where the row lies on no chart, so that none of the reported figures covers it.
    False is no promise of accuracy."""


class Placed(Protocol):
    @property
    def manifold_distance(self) -> Floats: ...

    @property
    def off_manifold(self) -> Flags: ...


def placement(rows: Placed) -> dict[str, Floats | Flags]:
    return {"manifold_distance": rows.manifold_distance, "off_manifold": rows.off_manifold}
