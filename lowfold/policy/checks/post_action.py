"""Picks out the features that were probably recorded after the action.

A confounder can show any of the signs, and leaving one out would bias every figure. So a sign only
names a feature. It is left out if it is the reward itself, or if the log is known to be randomised.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from lowfold.errors import Notice, listed, quoted
from lowfold.policy.checks import traces
from lowfold.policy.checks.assignment import Assignment
from lowfold.policy.checks.balance import Imbalance, Terms
from lowfold.policy.checks.direction import log_odds_of_effect
from lowfold.policy.checks.reward_leaks import exact_copy, near_copies, parts_of_reward
from lowfold.policy.log import Log
from lowfold.preprocessing.column_names import words_of

MOST_EXAMINED = 30
"""Imbalanced features that are looked at one by one. Each costs a pass over the sample."""
FEWEST_EVEN = 500
"""With so many rows, three or more actions seldom have equal shares but by design."""
LIKELY, SURE = 2.0, 8.0
"""The log odds of being an effect of the action that name a feature where the actions are even, and
in any log. Lower ones catch fainter effects, and accuse more confounders."""
EARLIER = re.compile(r"baseline|bl|pre|prior|prev|previous|before|initial|(in)?eligib.*")
"""A word in a feature's name that says it was known beforehand."""


@dataclass(frozen=True)
class Suspect:
    column: str
    reason: str
    """A clause that follows the column's name."""
    left_out: bool = False


def find_post_action(
    log: Log, terms: Terms, every: Assignment, imbalances: Sequence[Imbalance]
) -> list[Suspect]:
    """Return them, with the one that best predicts the action first."""
    stated, ranks = (
        log.roles.propensity is not None,
        {i.column: n for n, i in enumerate(imbalances)},
    )
    by_design = every.is_even and len(every.labels) > 2 and every.n_effective >= FEWEST_EVEN
    randomised = stated or (by_design and _are_few(imbalances, terms))
    suspects = [Suspect(leak.column, leak.reason, True) for leak in exact_copy(log, terms)]
    signs = _signs(log, terms, every, imbalances, randomised)
    suspects += [suspect for suspect in signs if not _is_earlier(suspect.column)]
    if stated or (randomised and suspects):
        # Nothing chose a random action, so whatever else predicts it is worth naming.
        reason = f"predicts the action more than {'`propensity`' if stated else 'a trial'} allows"
        suspects += [Suspect(name, reason) for name in ranks]
    by_column: dict[str, Suspect] = {}
    for suspect in sorted(suspects, key=lambda suspect: not suspect.left_out):
        by_column.setdefault(suspect.column, suspect)
    return sorted(by_column.values(), key=lambda suspect: ranks.get(suspect.column, len(ranks)))


def post_action_notice(suspects: Sequence[Suspect]) -> Notice:
    first = suspects[0]
    verdict = "was probably" if first.left_out else "may have been"
    told = (
        f"Column {quoted(first.column)} {first.reason}, so it {verdict} recorded after the action."
    )
    if dropped := [suspect.column for suspect in suspects if suspect.left_out]:
        told += f" The figures leave out {listed(dropped, 8)}; check the other `features` too."
    if kept := [suspect.column for suspect in suspects if not suspect.left_out]:
        told += (
            f" The figures still use {listed(kept, 8)}: take out of `features` any that was not "
            "known before the action, and run the job again."
        )
    return Notice("post_action_feature", told)


def _signs(
    log: Log, terms: Terms, every: Assignment, imbalances: Sequence[Imbalance], randomised: bool
) -> Iterator[Suspect]:
    sample, action = every.take(terms.rows), quoted(log.roles.action)
    stated, few = log.roles.propensity is not None, _are_few(imbalances, terms)
    observed, rewards = log.observed[terms.rows], log.rewards[terms.rows]
    examined = {i.column: log.frame[i.column].iloc[terms.rows] for i in imbalances[:MOST_EXAMINED]}
    fixed = {name: traces.fixed_under_action(cells, sample) for name, cells in examined.items()}
    odds = log_odds_of_effect(terms, sample, imbalances) if few else {}
    # Beside a real confounder another may well cancel, so the features stand or fall together.
    untraced = [odd for name, odd in odds.items() if not fixed[name]] or [0.0]
    evidence = sum(untraced) if randomised else min(untraced)
    for imbalance, (name, cells) in zip(imbalances, examined.items(), strict=False):
        if reason := fixed[name]:
            yield Suspect(name, reason, randomised)
        elif evidence > (LIKELY if every.is_even else SURE) and odds[name] > 0:
            reason = f"predicts the action {action}, though the features that predict it do not"
            yield Suspect(name, reason, stated and min(untraced) > SURE)
        elif randomised and traces.precedes_reward(cells[observed], rewards[observed]):
            reward = quoted(log.roles.reward)
            yield Suspect(name, f"predicts the action {action}, and tells where {reward} is 0")
        elif traces.reveals_action(terms.values[:, imbalance.term], sample):
            yield Suspect(name, f"predicts the action {action} better than most confounders do")
    for leak in parts_of_reward(log, terms):
        yield Suspect(leak.column, leak.reason, randomised)
    imbalanced = {imbalance.column for imbalance in imbalances}
    for leak in near_copies(log, terms, every):
        # An earlier measurement of the reward would be balanced in a trial.
        yield Suspect(leak.column, leak.reason, stated and leak.column in imbalanced)


def _are_few(imbalances: Sequence[Imbalance], terms: Terms) -> bool:
    return len(imbalances) <= min(max(len(terms.names) // 2, 2), MOST_EXAMINED)


def _is_earlier(name: str) -> bool:
    return any(map(EARLIER.fullmatch, words_of(name)))
