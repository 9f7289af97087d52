"""What every prediction says about where its row lies."""

from app.tasks.contract import Schema


class PlacedPrediction(Schema):
    manifold_distance: float
    """How far the row is from the charts of the training rows. Above 1 it is off the manifold."""
    off_manifold: bool
    """True where the row lies on no chart, so that none of the reported figures covers it.
    False is no promise of accuracy."""
