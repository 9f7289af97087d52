"""What a policy answers for a row."""

from app.tasks.contract import PlacedPrediction
from lowfold.spelling import Label


class PolicyPrediction(PlacedPrediction):
    """One row's decision."""

    action: Label
    """The action or dose to give. The job's figures are for this rule."""
    probabilities: dict[str, float]
    """The softmax policy. It is zero for an action that the log does not support on this row."""
    expected_rewards: dict[str, float]
    """Each action's expected reward, before costs."""
    gradients: dict[str, float] | None = None
    """With `?gradients=true`: the change in the expected reward of `action` for one unit of each
    number column, or one day of a date."""
