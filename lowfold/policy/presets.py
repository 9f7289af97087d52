"""How much work a policy gets at each effort, beyond what its reward model's learners do."""

from dataclasses import dataclass

from lowfold.control import Effort


@dataclass(frozen=True)
class PolicyPreset:
    propensity_effort: Effort
    """Of the propensity model's learners. It only weights the reward model's residuals."""
    refits_rewards: bool
    """Whether the served reward model is trained again on all its rows, or is that of the folds."""
    correction_steps_per_root_row: float
    """The correction network's optimiser steps, over the square root of the rows."""


PRESETS: dict[Effort, PolicyPreset] = {
    "fast": PolicyPreset(
        propensity_effort="fast", refits_rewards=False, correction_steps_per_root_row=2.5
    ),
    "standard": PolicyPreset(
        propensity_effort="fast", refits_rewards=True, correction_steps_per_root_row=5.5
    ),
    "thorough": PolicyPreset(
        propensity_effort="standard", refits_rewards=True, correction_steps_per_root_row=15
    ),
}
