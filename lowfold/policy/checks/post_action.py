"""Picks out the features that were probably recorded after the action.

That a feature predicts the action is not enough, for so does a confounder, and leaving one of those
out would bias every figure. Each sign here is one that a confounder seldom shows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice, listed, quoted
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.checks.balance import Imbalance, Terms, explained, standardised
from lowfold.policy.checks.reward_leaks import exact_copy, near_copies, parts_of_reward
from lowfold.policy.log import Log

MOST_EXAMINED = 30
"""Imbalanced features that are looked at one by one. Each costs a pass over the sample."""
FEWEST_EXPECTED, STRAYS = 15, 0.02
"""Something never happens if so many rows should have shown it, and at most this share did."""
REVEALING, REVEALING_SHIFT, REVEALING_DOSE = 0.6, 0.4, 0.85
"""The share of a feature's variance that the action explains, beyond which few confounders go. It
takes less where the action only shifts the feature, and more for doses, which follow formulas."""
MOST_PREDICTORS = 40
LIKELY, SURE, SURE_UNEVEN = 2.0, 3.0, 8.0
"""Log likelihood ratios for a feature being an effect of the action. The first leaves it out of a
plain trial, and names it where two actions are even; the second leaves it out there; the third
names it in any other log. Lower ones catch more, and accuse more confounders."""
LEANING = 1.0
"""The same, for or against, once another feature of the trial has been named."""


@dataclass(frozen=True)
class Suspect:
    column: str
    reason: str
    """A clause that follows the column's name."""
    conclusive: bool
    """Whether the figures are surer without the column than with it."""


def find_post_action(
    log: Log, terms: Terms, every: Assignment, imbalances: Sequence[Imbalance]
) -> list[Suspect]:
    """Return them, with the one that best predicts the action first."""
    stated, sample = log.roles.propensity is not None, every.take(terms.rows)
    few = len(imbalances) <= min(max(len(terms.names) // 2, 2), MOST_EXAMINED)
    trial, examined = stated or (few and every.is_even), imbalances[:MOST_EXAMINED]
    # Two actions come out even now and then in any log, but three or more hardly ever.
    designed = stated or (trial and len(every.labels) > 2)
    names = [entry.column for entry in examined]
    suspects = [Suspect(leak.column, leak.reason, True) for leak in exact_copy(log, terms)]
    suspects += filter(None, (_sign(log, terms, sample, entry, trial) for entry in examined))
    suspects += [Suspect(leak.column, leak.reason, trial) for leak in parts_of_reward(log, terms)]
    suspects += [
        Suspect(leak.column, leak.reason, stated) for leak in near_copies(log, terms, every)
    ]
    odds = dict(zip(names, _odds_of_effects(terms, sample, examined), strict=True)) if few else {}
    predicts = f"predicts the action {quoted(log.roles.action)}"
    reason = f"{predicts}, though the features that predict it do not"
    suspects += [
        Suspect(name, reason, trial and odd > (LIKELY if designed else SURE))
        for name, odd in odds.items()
        if odd > (LIKELY if trial else SURE_UNEVEN)
    ]
    suspects.sort(key=lambda s: names.index(s.column) if s.column in names else len(names))
    if trial and suspects:
        # One such column in a trial makes it likely that the other imbalances are its like.
        plain = any(suspect.conclusive for suspect in suspects)
        least = -LEANING if stated or max(odds.values(), default=0) > LIKELY else LEANING
        suspects += [
            Suspect(name, predicts, plain and (designed or odd > LEANING))
            for name, odd in odds.items()
            if odd > least
        ]
    by_column: dict[str, Suspect] = {}
    for suspect in suspects:
        first = by_column.setdefault(suspect.column, suspect)
        if suspect.conclusive and not first.conclusive:
            by_column[suspect.column] = replace(first, conclusive=True)
    return list(by_column.values())


def post_action_notice(suspects: Sequence[Suspect]) -> Notice:
    first, names = suspects[0], [suspect.column for suspect in suspects]
    dropped = [suspect.column for suspect in suspects if suspect.conclusive]
    kept = [name for name in names if name not in dropped]
    verdict = "was probably" if first.conclusive else "may have been"
    told = (
        f"Column {quoted(first.column)} {first.reason}, so it {verdict} recorded after the action."
    )
    if dropped:
        told += f" The figures leave out {listed(dropped, 8)}; check the other `features` too."
    if kept:
        told += (
            f" The figures use {listed(kept, 8)}: that is right for a column that helped to "
            "decide who got the action, and wrong for one recorded after it."
        )
    return Notice("post_action_feature", told)


def _sign(
    log: Log, terms: Terms, assignment: Assignment, imbalance: Imbalance, trial: bool
) -> Suspect | None:
    name, arms = imbalance.column, assignment.arms
    cells, action = log.frame[name].iloc[terms.rows], quoted(log.roles.action)
    codes, empty = pd.factorize(cells, use_na_sentinel=False)[0], cells.isna().to_numpy()
    fixed: dict[int, str] = {}
    for arm in np.flatnonzero(assignment.shares):
        usual = int(np.bincount(codes[arms == arm]).argmax())
        if _never(codes != usual, arms == arm):
            how = "is empty" if empty[codes == usual].all() else "has one value"
            fixed.setdefault(usual, f"{how} in the rows with {assignment.named(int(arm))}")
    if fixed and (
        trial or not all(_is_eligibility(cells, codes == code, assignment) for code in fixed)
    ):
        # A column that tells every action from every other may be the rule that chose them.
        is_rule = _decides(np.where(np.isin(codes, list(fixed)), codes + 1, 0), assignment)
        usual, reason = next(iter(fixed.items()))
        sure = (trial or empty[codes == usual].all()) and not is_rule
        return Suspect(name, reason, bool(sure) or log.roles.propensity is not None)
    observed, rewarded = log.observed[terms.rows], log.rewards[terms.rows] != 0
    if trial and _never(rewarded[observed], (codes == np.bincount(codes).argmax())[observed]):
        reason = f"predicts the action, and tells where {quoted(log.roles.reward)} is 0"
        return Suspect(name, reason, False)
    term = terms.values[:, imbalance.term]
    least = REVEALING_SHIFT if _is_shifted(term, arms) else REVEALING
    if explained(term, arms) > (REVEALING_DOSE if assignment.ordered else least):
        return Suspect(
            name, f"predicts the action {action} better than a confounder usually does", False
        )
    return None


def _is_eligibility(cells: pd.Series, holders: Flags, assignment: Assignment) -> bool:
    """Say whether the value that all of an action's rows hold is more like a condition for it.

    An action leaves a trace or none, so the rows without it would not all say yes. Nor would the
    actions be even among the rows with no trace, as they are in a trial of those who qualify.
    """
    says_yes = str(cells.iloc[holders.argmax()]).lower() in ("1", "1.0", "true", "yes", "y")
    return says_yes or assignment.take(np.flatnonzero(holders)).is_even


def _never(event: Flags, among: Flags) -> bool:
    """Say whether the event, common enough in the other rows, is as good as absent among these."""
    expected = among.sum() * event[~among].sum() / max((~among).sum(), 1)
    enough = min(expected, event.sum()) >= FEWEST_EXPECTED
    return bool(enough and event[among].sum() <= STRAYS * expected)


def _is_shifted(term: Floats, arms: Integers) -> bool:
    """Say whether the actions move a term whole. Choosing by it skews their parts opposite ways."""
    means = _means(term, arms)
    skews = standardised((term - means) ** 3) * standardised(means)
    return bool(abs(skews.mean()) * len(term) ** 0.5 < 2)


def _means(term: Floats, arms: Integers) -> Floats:
    """Return the term's mean under each row's action."""
    return np.asarray(np.bincount(arms, term) / np.bincount(arms).clip(min=1))[arms]


def _decides(codes: Integers, assignment: Assignment) -> bool:
    """Say whether most rows have a value that goes with one action only."""
    counts = np.zeros((codes.max() + 1, len(assignment.labels)))
    np.add.at(counts, (codes, assignment.arms), 1)
    sizes = counts.sum(1)
    return bool(sizes[counts.max(1) >= (1 - STRAYS) * sizes].sum() > 0.9 * len(codes))


def _odds_of_effects(
    terms: Terms, assignment: Assignment, imbalances: Sequence[Imbalance]
) -> Floats:
    """Return for each feature the log likelihood ratio of the action's effect against its cause.

    If it helped to choose the action, then what the balanced features predict of it goes with the
    action too, by a known amount. If it is an effect of a random action, that prediction does not.
    """
    imbalanced = [terms.columns[imbalance.term] for imbalance in imbalances]
    balanced, arms = ~np.isin(terms.columns, imbalanced), assignment.arms
    odds = np.zeros(len(imbalances))
    for i, imbalance in enumerate(imbalances):
        term = terms.values[:, imbalance.term]
        if (predicted := _predicted(term, terms.values, balanced, arms)) is None:
            continue
        weights = np.ones(len(arms))
        if assignment.weights is not None:
            weights = assignment.weights * assignment.shares[arms]
        means = np.bincount(arms, weights * term) / np.bincount(arms, weights).clip(min=1e-12)
        target = standardised(weights * (means - means[arms].mean())[arms])
        count = len(arms) / assignment.design_effects(predicted[:, None])[0]
        expected = max(predicted @ term, 0) * (term @ target) / len(arms) ** 2 * count**0.5
        seen = predicted @ target / len(arms) * count**0.5
        # A prediction that goes with the action either way is no sign of a trial.
        odds[i] = expected * (expected / 2 - seen) if abs(seen) < 3 else -np.inf
    return odds


def _predicted(term: Floats, values: Floats, usable: Flags, arms: Integers) -> Floats | None:
    """Predict a term from the usable ones, as they go with it within actions, and standardise."""
    within = standardised(term - _means(term, arms))
    scores = np.abs(within @ values) * usable / len(term) ** 0.5
    best = np.argsort(-scores)[:MOST_PREDICTORS]
    if not len(best := best[scores[best] > np.sqrt(2 * np.log(20 * len(scores)))]):
        return None
    chosen = values[:, best]
    slopes = np.linalg.solve(chosen.T @ chosen + len(best) * np.eye(len(best)), chosen.T @ within)
    return standardised(chosen @ slopes)
