"""Keeps a log link away from columns with a long tail, whose exponential would explode."""

from collections.abc import Sequence

from lowfold.learners.protocol import Ranked
from lowfold.losses.protocol import Loss
from lowfold.representations.logarithms import Logarithms

CLEARLY_BETTER = 0.97
"""The share of the logarithms' error that the raw columns must beat. Validation rarely meets the
one row far out in the tail on which they fail."""


def without_raw_tails(ranked: Sequence[Ranked], loss: Loss) -> Sequence[Ranked]:
    """Drop the representations that a loss for amounts had better not use."""
    logs = next((entry for entry in ranked if isinstance(entry.representation, Logarithms)), None)
    if loss.least is None or logs is None:
        return ranked
    return [entry for entry in ranked if entry is logs or entry.error < CLEARLY_BETTER * logs.error]
