"""Finds the column of what was assigned, where the action is what was then taken."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import optimize, special, stats

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import quoted
from lowfold.policy.checks.assignment import CONCLUSIVE, NOTABLE, Assignment
from lowfold.policy.checks.balance import Terms, explained, find_imbalances, standardised
from lowfold.policy.log import Log

ASSIGNED = re.compile(
    r"(?<!un)(?<!re)(assign|allocat|randomi[sz]|offered|invited|intended|planned)|(\b|_)itt(\b|_)",
    re.IGNORECASE,
)
"""Which of two like columns was randomised often shows in nothing but their names."""
LEAST_KAPPA, UNNAMED_KAPPA = 0.1, 0.4
"""Cohen's agreement with the action from which a column is suggested, and from which one whose
name says nothing is held against the action. Lower ones catch rarer take-up, and more confounders.
"""
FEWEST_DEPARTURES = 0.01
"""A column that differs from the action in a smaller share of the rows is the action again."""


@dataclass(frozen=True)
class AssignedColumn:
    column: str
    likelier: bool
    """Whether it is likelier than the action to be what was randomised."""
    conclusive: bool
    """Whether that is plain, and the rows that departed from it differ in their rewards."""

    @property
    def advice(self) -> str:
        column = quoted(self.column)
        return f"Column {column} looks like what was assigned: if it is, make it the `action`."


def find_assigned(
    log: Log, terms: Terms, taken: Assignment, stated: Floats | None, features: Iterable[str]
) -> AssignedColumn | None:
    """Look among the columns with no role and these features. `taken` has the terms' rows."""
    names, found = [*log.others.columns, *features], []
    for name, cells in log.frame[names].iloc[terms.rows].items():
        if (match := _as_actions(cells, taken)) is None:
            continue
        assigned, kappa = replace(taken, arms=match[0], weights=None), match[1]
        named = bool(ASSIGNED.search(str(name)))
        if named or _has_shares(assigned, stated):
            found.append((named, kappa, str(name), assigned))
    if not found:
        return None
    named, kappa, name, assigned = max(found, key=lambda entry: entry[:2])
    departed = assigned.arms != taken.arms
    observed = log.observed[terms.rows]
    ranks = standardised(stats.rankdata(log.rewards[terms.rows][observed]))
    differ = _chance_of_departures(ranks, taken.arms[observed], departed[observed], taken)
    # What was taken acts on the reward, so it tells more of it than what was assigned does.
    by_assigned, by_taken = (explained(ranks, part.arms[observed]) for part in (assigned, taken))
    if ASSIGNED.search(log.roles.action) or not _is_balanced(terms, assigned, name):
        likelier = plain = False
    elif named:
        likelier = plain = _has_shares(assigned, stated) or (stated is None and not taken.is_even)
    else:
        is_feature = stated is None and name in log.roles.features
        eligible = kappa >= UNNAMED_KAPPA and differ < NOTABLE and not is_feature
        by_shares = not _has_shares(taken, stated)
        likelier = eligible and (by_shares or by_assigned < by_taken)
        plain = likelier and (by_shares or by_assigned < by_taken / 4)
    return AssignedColumn(name, likelier, plain and differ < CONCLUSIVE)


def _as_actions(cells: pd.Series, taken: Assignment) -> tuple[Integers, float] | None:
    """Read a column's values as the actions that they agree with best, however they are spelt."""
    codes, levels = pd.factorize(cells)
    n_arms, filled = len(taken.labels), codes >= 0
    if not 2 <= len(levels) <= n_arms or filled.mean() < 0.9:
        return None
    counts = np.zeros((len(levels), n_arms))
    np.add.at(counts, (codes[filled], taken.arms[filled]), 1)
    if (np.count_nonzero(counts, axis=0) <= 1).all():
        return None  # It only groups the actions, as "active" does several doses.
    meanings = optimize.linear_sum_assignment(counts, maximize=True)[1]
    arms = np.where(filled, meanings[codes], taken.arms)
    agreement, chance = (arms == taken.arms)[filled].mean(), taken.shares[arms].mean()
    kappa = (agreement - chance) / (1 - chance)
    error = (chance / (1 - chance) / taken.n_effective) ** 0.5
    # Matching many values to many actions finds some agreement in noise.
    if kappa < max(LEAST_KAPPA, (4 + n_arms**0.5) * error) or agreement > 1 - FEWEST_DEPARTURES:
        return None
    return arms, float(kappa)


def _has_shares(assignment: Assignment, stated: Floats | None) -> bool:
    return assignment.is_even if stated is None else assignment.chance_of(stated) > NOTABLE


def _is_balanced(terms: Terms, assigned: Assignment, name: str) -> bool:
    return all(imbalance.column == name for imbalance in find_imbalances(terms, assigned))


def _chance_of_departures(
    ranks: Floats, arms: Integers, departed: Flags, taken: Assignment
) -> float:
    """Return a p-value for rows that departed having the rewards of others with their action."""
    cells = 2 * arms + departed
    between = explained(ranks, cells)
    gain = taken.n_effective * len(arms) / len(taken.arms) * (between - explained(ranks, arms))
    freedom = max(len(np.unique(cells)) - len(np.unique(arms)), 1)
    return float(special.chdtrc(freedom, max(gain, 0) / max(1 - between, 1e-9)))
