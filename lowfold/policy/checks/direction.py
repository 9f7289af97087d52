"""Weighs whether a feature that predicts the action is its effect or its cause.

If it helped to choose the action, then what the balanced features predict of it goes with the
action too, by a known amount. If it is an effect of a random action, that prediction does not.
Causes that happen to cancel each other look like an effect, so this is never proof.
"""

from collections.abc import Sequence

import numpy as np

from lowfold.arrays import Flags, Floats, Integers
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.checks.balance import Imbalance, Terms, arm_means, standardised

MOST_PREDICTORS = 40
"""Of one feature. More predict it a little better, and more slowly."""


def log_odds_of_effect(
    terms: Terms, assignment: Assignment, imbalances: Sequence[Imbalance]
) -> dict[str, float]:
    """Return each feature's log likelihood ratio, which is 0 where nothing else predicts it."""
    imbalanced = [terms.columns[imbalance.term] for imbalance in imbalances]
    balanced, arms = ~np.isin(terms.columns, imbalanced), assignment.arms
    weights = np.ones(len(arms))
    if assignment.weights is not None:
        weights = assignment.weights * assignment.shares[arms]
    odds = {imbalance.column: 0.0 for imbalance in imbalances}
    for imbalance in imbalances:
        term = terms.values[:, imbalance.term]
        if (predicted := _predicted(term, terms.values, balanced, arms)) is None:
            continue
        means = np.bincount(arms, weights * term) / np.bincount(arms, weights).clip(min=1e-12)
        target = standardised(weights * (means - means[arms].mean())[arms])
        count = len(arms) / assignment.design_effects(predicted[:, None])[0]
        expected = max(float(predicted @ term), 0) * (term @ target) / len(arms) ** 2 * count**0.5
        seen = predicted @ target / len(arms) * count**0.5
        # A prediction that goes with the action either way is no sign of a trial.
        odds[imbalance.column] = expected * (expected / 2 - seen) if abs(seen) < 3 else -np.inf
    return odds


def _predicted(term: Floats, values: Floats, usable: Flags, arms: Integers) -> Floats | None:
    """Predict a term from the usable ones, as they go with it within actions, and standardise."""
    within = standardised(term - arm_means(term, arms))
    scores = np.abs(within @ values) * usable / len(term) ** 0.5
    best = np.argsort(-scores)[:MOST_PREDICTORS]
    if not len(best := best[scores[best] > np.sqrt(2 * np.log(20 * len(scores)))]):
        return None
    chosen = values[:, best]
    slopes = np.linalg.solve(chosen.T @ chosen + len(best) * np.eye(len(best)), chosen.T @ within)
    return standardised(chosen @ slopes)
