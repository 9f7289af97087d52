"""Reads the propensities that the user states, and refuses those that the log contradicts."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from lowfold.arrays import Floats, Integers
from lowfold.errors import InvalidInput, listed, quoted
from lowfold.policy.actions import Actions, Arms, Doses
from lowfold.policy.checks.assignment import CONCLUSIVE, NOTABLE, ROUNDING, Assignment
from lowfold.policy.log import Log, by_action, first_actions

FEW_DOSES = 30
ATTRITION = 0.07
"""An action's share may be off by this much of itself, as lost rows leave it, and only warn."""
EXCESS = 0.1
"""The same for its weighted rows, which logged propensities that are approximate leave further."""
MISCALIBRATION = 0.015
"""The least mean of (taken − stated) × (2 × stated − 1) that counts. Rounding gives up to 0.01."""


@dataclass(frozen=True)
class Contradiction:
    """Something in the log that the stated propensities make too unlikely."""

    message: str
    conclusive: bool


def read_assignment(log: Log) -> tuple[Assignment, Floats | None]:
    """Return the log's choices, and each action's share if the same is stated for every row."""
    actions, stated = first_actions(log), log.roles.propensity
    if isinstance(actions, Doses) and log.logged.nunique() <= FEW_DOSES:
        actions = Arms(tuple(sorted(log.logged.unique().tolist())))
    arms = actions.find(log.logged)
    assignment = Assignment(actions.labels, arms, log.data.groups, log.roles.continuous)
    if stated is None:
        return assignment, None
    if isinstance(stated, Mapping):
        return assignment, trial_shares(actions, stated)
    known = log.frame[stated].to_numpy(np.float64)
    lowest, highest = pd.Series(known).groupby(arms).agg(["min", "max"]).to_numpy().T
    is_fixed = np.allclose(lowest, highest, rtol=1e-6, atol=0)
    if isinstance(actions, Doses):
        if is_fixed and not _excess(replace(assignment, weights=_weights(log, actions, known))):
            return assignment, None
        return replace(assignment, weights=_weights(log, actions, known)), None
    # Among three or more, fixed chances that add up to more are of actions on offer to some rows.
    if is_fixed and (lowest < 1).all() and (len(lowest) == 2 or lowest.sum() < 1 + EXCESS):
        return assignment, lowest
    return replace(assignment, weights=_weights(log, actions, known)), None


def find_contradiction(assignment: Assignment, stated: Floats | None) -> Contradiction | None:
    """Compare how often each action occurs with how often it should."""
    if stated is not None:
        return _wrong_shares(assignment, stated)
    return _excess(assignment) or _miscalibration(assignment)


def _weights(log: Log, actions: Actions, known: Floats) -> Floats:
    if isinstance(actions, Doses):
        known = known * widths(log, actions)[actions.find(log.logged)]
    return 1 / np.maximum(known, 1e-12)


def _wrong_shares(assignment: Assignment, stated: Floats) -> Contradiction | None:
    if (chance := assignment.chance_of(stated)) > NOTABLE:
        return None
    gaps = assignment.shares - stated
    extremes = np.argsort(gaps / np.sqrt(stated))[[0, -1]]
    told = [
        f"{quoted(assignment.labels[arm])} has {assignment.shares[arm]:.1%} of the rows "
        f"against a stated {stated[arm]:.1%}"
        for arm in extremes
    ]
    is_large = (np.abs(gaps) > np.maximum(ATTRITION * stated, ROUNDING)).any()
    return Contradiction(
        f"The log is further from `propensity` than chance allows: the action {told[0]}, and "
        f"{told[1]}.",
        chance < CONCLUSIVE and bool(is_large),
    )


def _excess(assignment: Assignment) -> Contradiction | None:
    """Weighted, an action's rows add up to the share of all rows that could have had it."""
    if (weights := assignment.weights) is None:
        return None
    arms, n_rows = assignment.arms, len(weights)
    totals = np.bincount(arms, weights) / n_rows
    variances = np.bincount(arms, weights * (weights - 1).clip(min=0)) / n_rows
    scores = (totals - 1) / np.sqrt(variances / assignment.n_effective + 1e-12)
    worst = np.where(totals > 1 + EXCESS, scores, 0).argmax()
    if totals[worst] <= 1 + EXCESS or len(totals) * special.ndtr(-scores[worst]) > CONCLUSIVE:
        return None
    return Contradiction(
        f"By `propensity`, the rows with {assignment.named(int(worst))} stand for "
        f"{totals[worst]:.1f} times the whole log, which cannot be. It must give the probability "
        "of the action that each row got, not of one fixed action.",
        True,
    )


def _miscalibration(assignment: Assignment) -> Contradiction | None:
    """Of two actions, the one not taken has a known chance too, so the likelier one is known."""
    if assignment.weights is None or len(assignment.labels) > 2:
        return None
    known = np.minimum(1 / assignment.weights, 1)
    likelier, lean = np.maximum(known, 1 - known), np.abs(2 * known - 1)
    misses = (known > 0.5) - likelier
    gap = np.mean(lean * misses)
    # Where the unlikely action is very rare, a few too many of it would pass for a large excess.
    variance = max(np.mean(lean**2 * likelier * (1 - likelier)), np.mean((lean * misses) ** 2))
    chance = 2 * special.ndtr(-abs(gap) / np.sqrt(variance / assignment.n_effective + 1e-12))
    if abs(gap) < MISCALIBRATION or chance > NOTABLE:
        return None
    return Contradiction(
        f"By `propensity`, the likelier action should have gone to "
        f"{np.average(likelier, weights=lean > 0):.0%} of the rows, but it went to "
        f"{np.average(known > 0.5, weights=lean > 0):.0%}. It must give the probability of the "
        "action that each row got, not of one fixed action.",
        bool(chance < CONCLUSIVE),
    )


def trial_shares(actions: Actions, stated: Mapping[str, float]) -> Floats:
    shares = by_action(actions, "propensity", stated, 0.0)
    if absent := [label for label, share in zip(actions.labels, shares, strict=True) if not share]:
        raise InvalidInput(
            "bad_propensity", f"`propensity` gives no probability for the action {listed(absent)}."
        )
    return shares


def widths(log: Log, doses: Doses) -> Floats:
    """Return what turns a dose's propensity into its interval's.

    A dose that many rows share exactly has a probability, not a density.
    """
    values = log.logged.drop_duplicates()
    counts, widths = np.bincount(doses.find(values)), np.diff(doses.edges)
    return np.where((len(values) <= FEW_DOSES) | (widths == 0), counts, widths)


def require_cover(modelled: Floats, known: Floats) -> None:
    """Refuse known propensities that are too large: over them, modelled ones must average one."""
    ratios = modelled / known
    if ratios.mean() + 4 * ratios.std() / len(ratios) ** 0.5 < 0.7:
        raise InvalidInput(
            "bad_propensity",
            f"By `propensity`, the rows stand for only {ratios.mean():.0%} of the choices that the "
            "log shows. Either its values are too large (a dose's must be a density in the dose's "
            "own units), or something outside `features` fixed the action.",
        )


def least_known(actions: Actions, given: Integers, known: Floats) -> Floats:
    """Return the least known propensity of each action that every row could have had.

    Weighted by them, an action's rows add up to the share of all rows that could have had it.
    """
    least = np.zeros(len(actions.labels))
    for action in range(len(least)):
        stated = known[given == action]
        total, error = (1 / stated).sum() / len(given), np.linalg.norm(1 / stated) / len(given)
        if total >= max(1 - 2 * error, 0.8):
            least[action] = np.quantile(stated, 0.005)
    return least
