"""Finds the features that give the reward away, and so were recorded with it."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy import special

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.policy.checks.assignment import CONCLUSIVE, Assignment
from lowfold.policy.checks.balance import Terms, explained, standardised
from lowfold.policy.log import Log
from lowfold.supervised.leaks.find import Leak, find_leaks

MOST_ROWS, MOST_COLUMNS = 4000, 100
"""The size of the least squares fit that looks for the reward as a sum of columns."""
EXACT = 1e-6
"""The share of the reward's variance that such a sum may leave, for rounding."""


def exact_copy(log: Log, terms: Terms) -> Iterator[Leak]:
    """Yield the feature that is the reward in other units. Refuse several that add up to it."""
    rows, numbers = _rewarded(log, terms), list(log.data.encoder.numbers)
    if not 0 < len(numbers) <= min(MOST_COLUMNS, len(rows) // 4):
        return
    slopes, left = _fit(log, rows, numbers)
    if left is None or np.nanvar(left) > EXACT:
        return
    names, reward = [numbers[i] for i in np.flatnonzero(abs(slopes) > 0.01)], log.roles.reward
    if len(names) > 1:
        raise InvalidInput(
            "post_action_feature",
            f"The features {listed(names)} give the reward {quoted(reward)} exactly, so no action "
            "could show an effect. Take out those that were recorded after the action.",
        )
    yield from (Leak(name, f"is a copy of {quoted(reward)}") for name in names)


def parts_of_reward(log: Log, terms: Terms) -> Iterator[Leak]:
    """Yield the features that vary only among rewarded rows, as a purchase needs a visit."""
    observed, rewards = log.observed[terms.rows], log.rewards[terms.rows]
    rewarded = observed & (rewards != 0)
    if not 0 < (share := rewarded.sum() / max(observed.sum(), 1)) <= 0.5:
        return
    plain = terms.values[observed & ~rewarded]
    varying = terms.columns[np.ptp(plain, axis=0) > 0]
    groups = log.data.groups[terms.rows][rewarded]
    for column in np.setdiff1d(terms.columns, varying):
        own = terms.columns == column
        moved = (terms.values[:, own][rewarded] != plain[0, own]).any(1)
        if len(terms.names) * share ** len(np.unique(groups[moved])) < CONCLUSIVE:
            reason = f"has one value wherever the reward {quoted(log.roles.reward)} is 0"
            yield Leak(terms.names[column], reason)


def near_copies(log: Log, terms: Terms, assignment: Assignment) -> list[Leak]:
    """Return what a regression would call leaks, unless the action explains what they leave.

    An earlier measurement of the reward is close to it too, but lacks the action's effect.
    `assignment` has all the log's rows.
    """
    rows, positions = _rewarded(log, terms), np.arange(len(log.frame))
    data = replace(log.data, target=log.reward, truth=log.rewards[:, None], positions=positions)
    leaks = find_leaks(log.frame, data.take(rows)) if np.ptp(log.rewards[rows]) else []
    numbers = [leak.column for leak in leaks if leak.column in data.encoder.numbers]
    if numbers and (left := _fit(log, rows, numbers)[1]) is not None:
        whole = np.isfinite(left)
        gain = whole.sum() * explained(standardised(left[whole]), assignment.arms[rows][whole])
        if special.chdtrc(len(assignment.labels) - 1, gain) < CONCLUSIVE:
            return []
    return leaks


def _rewarded(log: Log, terms: Terms) -> Integers:
    rows = np.flatnonzero(log.observed)
    return np.asarray(rows[spread_rows(len(rows), min(MOST_ROWS, len(terms.rows))).numpy()])


def _fit(log: Log, rows: Integers, names: list[str]) -> tuple[Floats, Floats | None]:
    """Return standardised slopes and residuals, which are NaN in rows with an empty cell."""
    cells = log.data.encoder.cells(log.frame.iloc[rows], names)
    cells[:, np.isfinite(cells).mean(0) < 0.9] = 0
    whole, left = np.isfinite(cells).all(1), np.full(len(rows), np.nan)
    if whole.sum() < 4 * len(names) or not np.ptp(log.rewards[rows][whole]):
        return np.zeros(len(names)), None
    # Dividing by the largest cell keeps the squares finite, whatever the units.
    table = np.column_stack([cells[whole], log.rewards[rows][whole]])
    table = standardised(table / np.abs(table).max(0).clip(min=1e-300))
    slopes = np.linalg.lstsq(table[:, :-1], table[:, -1], rcond=1e-6)[0]
    left[whole] = table[:, -1] - table[:, :-1] @ slopes
    return np.asarray(slopes, np.float64), left
