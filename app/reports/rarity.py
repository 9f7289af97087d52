"""When precision and lift lead a classification's findings and plots, and not accuracy."""

from app.tasks.supervised.schemas import ClassificationResult

RARE = 0.2
"""Below this share of rows, accuracy mostly measures how rare a label is. `tasks.js` repeats it."""


def is_for_flagging(result: ClassificationResult) -> bool:
    """Whether one label is rare, or its mistakes have a cost, so that accuracy would mislead."""
    share = result.positive_share
    if not result.thresholds or share is None or result.metrics.average_precision is None:
        return False
    return min(share, 1 - share) < RARE or result.threshold is not None
