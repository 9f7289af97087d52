"""How a caller steers a fit and hears from it."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class CurvePoint:
    """The losses at one step of training."""

    step: int
    """The number of optimiser steps taken."""
    train: float
    """The loss on the rows being learnt: squared error in the target's units, or log loss."""
    validation: float
    """The same loss on rows that each network did not learn from."""


@dataclass(frozen=True)
class Progress:
    """One report from a running fit."""

    fraction: float
    stage: str
    point: CurvePoint | None = None


Reporter = Callable[[Progress], None]
