"""Reads the propensities that the user states, and refuses those that the log contradicts."""

from collections.abc import Mapping

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.errors import InvalidInput, listed
from lowfold.policy.actions import Actions, Doses
from lowfold.policy.log import Log, by_action

FEW_DOSES = 30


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
    """Check known propensities, and return the least of each action that every row could have had.

    Weighted by them, an action's rows add up to the share of all rows that could have had it.
    """
    least = np.zeros(len(actions.labels))
    for action, label in enumerate(actions.labels):
        stated = known[given == action]
        total, error = (1 / stated).sum() / len(given), np.linalg.norm(1 / stated) / len(given)
        if total > 1.1 + 4 * error:
            raise InvalidInput(
                "bad_propensity",
                f"By `propensity`, the rows with action {listed([label])} stand for {total:.1f} "
                "times the whole log, which cannot be. It must give the probability of the action "
                "that each row got, not of one fixed action. Leave it out to have it estimated.",
            )
        if total >= max(1 - 2 * error, 0.8):
            least[action] = np.quantile(stated, 0.005)
    return least
