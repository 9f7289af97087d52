"""What a policy answers for a row."""

from app.tasks.contract import PlacedPrediction, Schema
from lowfold.spelling import Label


class RowEffect(Schema):
    """What an action adds to the baseline's reward, after costs and in the reward's own sign."""

    estimate: float
    """The difference of the two `expected_rewards`, with their costs counted."""
    lower: float | None
    """The lower end of an interval for the average effect over the rows with about this estimate,
    not for this row alone. Null where the log does not support the action or the baseline."""
    upper: float | None
    """Its upper end."""


class PolicyPrediction(PlacedPrediction):
    """One row's decision."""

    action: Label
    """The action or dose to give. The job's figures are for this rule."""
    probabilities: dict[str, float]
    """The softmax policy. It is zero for an action that the rule may not give this row."""
    expected_rewards: dict[str, float]
    """Each action's expected reward, before costs."""
    effects: dict[str, RowEffect] | None
    """Each action but the baseline, against the baseline. Null for a model that 0.1.0 stored."""
    extrapolated: bool
    """Whether the log does not support `action` on this row, so that no bound covers it."""
    gradients: dict[str, float] | None = None
    """With `?gradients=true`: the change in the expected reward of `action` for one unit of each
    number column, or one day of a date."""
