"""Holds a log against what the user says of it, before any model is fitted."""

from collections.abc import Sequence
from dataclasses import replace

from lowfold.errors import InvalidInput, Notice, listed, quoted
from lowfold.policy.checks.assignment import CONCLUSIVE
from lowfold.policy.checks.balance import Imbalance, draw_terms, find_imbalances
from lowfold.policy.checks.before_after import before_and_after
from lowfold.policy.checks.compliance import AssignedColumn, find_assigned
from lowfold.policy.checks.post_action import MOST_EXAMINED, find_post_action, post_action_notice
from lowfold.policy.checks.stated import Contradiction, find_contradiction, read_assignment
from lowfold.policy.log import Log, read_log

HARMFUL = 0.05
"""The size of imbalance from which a job fails: a tenth of a deviation between two equal arms."""
ESTIMATE = "leave `propensity` out to have it estimated"


def checked(log: Log) -> Log:
    """Return the log with its warnings, and without features that plainly came after the action."""
    every, shares = read_assignment(log)
    terms, stated = draw_terms(log), log.roles.propensity is not None
    sample = every.take(terms.rows)
    imbalances = find_imbalances(terms, sample)
    leading = [imbalance.column for imbalance in imbalances[:MOST_EXAMINED]]
    assigned = find_assigned(log, terms, sample, shares, leading)
    notices = _doubts(log, find_contradiction(every, shares), assigned)
    notices = notices or before_and_after(log.others.iloc[terms.rows], sample)
    if assigned and assigned.likelier:
        imbalances = [entry for entry in imbalances if entry.column != assigned.column]
    suspects = find_post_action(log, terms, every, imbalances)
    dropped = {suspect.column for suspect in suspects if suspect.left_out}
    if stated and dropped.isdisjoint(imbalance.column for imbalance in imbalances):
        _require_balance(imbalances, assigned)
    if suspects:
        notices.insert(0, post_action_notice(suspects))
    if dropped.issuperset(log.data.encoder.columns):
        raise InvalidInput(
            "post_action_feature",
            f"Column {quoted(suspects[0].column)} {suspects[0].reason}, and every feature seems "
            "to have been recorded after the action. List in `features` what was known before it.",
        )
    warnings = [*notices, *log.warnings]
    if dropped:
        features = tuple(name for name in log.roles.features if name not in dropped)
        log = read_log(log.frame, replace(log.roles, features=features), log.clusters)
    return replace(log, warnings=warnings)


def _doubts(
    log: Log, contradiction: Contradiction | None, assigned: AssignedColumn | None
) -> list[Notice]:
    """Refuse stated propensities that cannot be the action's, and warn of those that may not be."""
    advice = (
        assigned.advice
        if assigned
        else "If rows could refuse or switch, the `action` must be what was assigned."
    )
    if contradiction and contradiction.conclusive:
        remedy = "Otherwise correct `propensity`, or leave it out to have it estimated."
        raise InvalidInput("bad_propensity", f"{contradiction.message} {advice} {remedy}")
    if assigned and assigned.likelier:
        message = (
            f"The action {quoted(log.roles.action)} seems to be what rows chose to take, so its "
            f"effects may only show who chose it. {advice}"
        )
        if assigned.conclusive and log.roles.propensity is not None:
            raise InvalidInput("bad_propensity", f"{message} Otherwise {ESTIMATE}.")
        if assigned.column not in log.roles.features:
            message += " If it is something else that was known beforehand, add it to `features`."
        return [Notice("doubtful_propensity", message)]
    if contradiction:
        message = f"{contradiction.message} If rows were lost or switched for a reason that bears "
        return [Notice("doubtful_propensity", message + "on the reward, the figures are biased.")]
    return []


def _require_balance(imbalances: Sequence[Imbalance], assigned: AssignedColumn | None) -> None:
    names = [i.column for i in imbalances if i.chance < CONCLUSIVE and i.size >= HARMFUL]
    if not names:
        return
    one, advice = len(names) == 1, f" {assigned.advice}" if assigned and assigned.likelier else ""
    raise InvalidInput(
        "bad_propensity",
        f"{'Column' if one else 'Columns'} {listed(names)} {'predicts' if one else 'predict'} the "
        "action more than `propensity` allows. Take out of `features` any column that was recorded "
        f"after the action. If {'it' if one else 'they'} helped to choose the action, give each "
        f"row's own probability or {ESTIMATE}.{advice}",
    )
