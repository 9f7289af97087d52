"""What an action leaves in one feature: a column that it fills, or one that it moves far."""

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.checks.balance import arm_means, explained, standardised

FEWEST_EXPECTED, STRAYS = 15, 0.02
"""Something never happens if so many rows should have shown it, and at most this share did."""
REVEALING, REVEALING_SHIFT, REVEALING_DOSE = 0.6, 0.4, 0.85
"""The share of a feature's variance that the action explains, beyond which few confounders go. It
takes less where the action only shifts the feature, and more for doses, which follow formulas."""


def fixed_under_action(cells: pd.Series, assignment: Assignment) -> str | None:
    """Say under which action a column is empty or constant, unless it reads as a condition."""
    codes, arms = pd.factorize(cells, use_na_sentinel=False)[0], assignment.arms
    for arm in np.flatnonzero(assignment.shares):
        holders = codes == np.bincount(codes[arms == arm]).argmax()
        if _never(~holders, arms == arm) and not _is_eligibility(cells, holders, assignment):
            how = "is empty" if cells[holders].isna().all() else "has one value"
            return f"{how} in the rows with {assignment.named(int(arm))}"
    return None


def precedes_reward(cells: pd.Series, rewards: Floats) -> bool:
    """Say whether the reward is 0 wherever a column has its usual value, as spend needs a visit."""
    codes = pd.factorize(cells, use_na_sentinel=False)[0]
    return bool(len(codes)) and _never(rewards != 0, codes == np.bincount(codes).argmax())


def reveals_action(term: Floats, assignment: Assignment) -> bool:
    if assignment.ordered:
        return explained(term, assignment.arms) > REVEALING_DOSE
    least = REVEALING_SHIFT if _is_shifted(term, assignment.arms) else REVEALING
    return explained(term, assignment.arms) > least


def _is_eligibility(cells: pd.Series, holders: Flags, assignment: Assignment) -> bool:
    """Say whether the value that all of an action's rows hold is more like a condition for it.

    An action leaves a trace or none, so the rows without it would not all say yes. Nor would uneven
    actions be even among the rows with no trace, as they are in a trial of those who qualify.
    """
    says_yes = str(cells.iloc[holders.argmax()]).lower() in ("1", "1.0", "true", "yes", "y")
    among = assignment.take(np.flatnonzero(holders))
    return says_yes or (among.is_even and bool(among.shares.all()) and not assignment.is_even)


def _never(event: Flags, among: Flags) -> bool:
    """Say whether the event, common enough in the other rows, is as good as absent among these."""
    expected = among.sum() * event[~among].sum() / max((~among).sum(), 1)
    enough = min(expected, event.sum()) >= FEWEST_EXPECTED
    return bool(enough and event[among].sum() <= STRAYS * expected)


def _is_shifted(term: Floats, arms: Integers) -> bool:
    """Say whether the actions move a term whole. Choosing by it skews their parts opposite ways."""
    means = arm_means(term, arms)
    within = standardised(term - means)
    # The linear part adds nothing to the skewness of a centred sample but noise to its test.
    skews = standardised(within**3 - 3 * within) * standardised(means)
    return bool(abs(skews.mean()) * len(term) ** 0.5 < 2)
