"""How far the log supports each action, and what weighting does for the balance of features."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from lowfold.arrays import Floats
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.policy.conditions import readable_inputs, sides
from lowfold.policy.log import FEWEST_AN_ACTION
from lowfold.policy.scores import Scores
from lowfold.policy.study import Study
from lowfold.spelling import Label

MOST_UNSUPPORTED = 0.2
"""A rule that gives an unsupported action to more of the rows than this gets no value."""
LEAST_TO_WARN = 0.01
MOST_COLUMNS = 20
OPERATORS = {"<=": "is at most", ">": "is over", "==": "is", "!=": "is not"}


@dataclass(frozen=True)
class ActionOverlap:
    """What the log holds on one action."""

    action: Label
    """The action."""
    n_rows: int
    """The rows that were given it."""
    n_missing_rewards: int
    """Those of them with no reward. The others are weighted to stand for them."""
    effective_n: float
    """What its rows are worth once weighted."""
    supported_share: float
    """The share of all rows that had a real chance of it, and so may be given it."""
    clipped_share: float
    """The share of its rows whose weight was clipped."""
    propensity_quantiles: list[float]
    """Its propensity over all rows, at 5, 25, 50, 75 and 95%."""


@dataclass(frozen=True)
class Balance:
    """How far one feature's mean under an action lies from its overall mean, in deviations."""

    column: str
    """The feature."""
    before: float
    """The largest gap over the actions, as logged."""
    after: float
    """The same after weighting. Under about 0.1 is balanced."""


@dataclass(frozen=True)
class Overlap:
    """Whether the log can speak for each action."""

    actions: list[ActionOverlap]
    """Each action's support."""
    effective_n: float
    """What the evaluated rows that agree with the policy are worth once weighted."""
    clipped_share: float
    """The share of all rows whose weight was clipped."""
    balance: list[Balance]
    """The least balanced features, worst first."""


def measure_overlap(study: Study, rule: Scores) -> Overlap:
    nuisances, actions = study.pooled, []
    weights = nuisances.inverse_propensity * nuisances.inverse_observed
    for action, label in enumerate(study.actions.labels):
        given = nuisances.actions == action
        quantiles = np.quantile(nuisances.propensities[:, action], [0.05, 0.25, 0.5, 0.75, 0.95])
        actions.append(
            ActionOverlap(
                action=label,
                n_rows=int(given.sum()),
                n_missing_rewards=int((~study.log.observed[given]).sum()),
                effective_n=_effective(weights[given]),
                supported_share=float(nuisances.supported[:, action].mean()),
                clipped_share=float(nuisances.clipped[given].mean()),
                propensity_quantiles=quantiles.tolist(),
            )
        )
    return Overlap(
        actions, _effective(rule.weights), float(nuisances.clipped.mean()), _balance(study)
    )


def require_support(study: Study, rule: Scores) -> list[Notice]:
    """Refuse a rule that often goes where the log has no rewards, and warn of one that may."""
    share = rule.unsupported.mean()
    named = listed(study.actions.labels[i] for i in np.unique(rule.chosen[rule.unsupported > 0]))
    told = (
        f"On {share:.0%} of the rows the policy gives an action that rows like them almost never "
        f"got, or almost never have a reward for ({named})"
    )
    if share > MOST_UNSUPPORTED:
        remedy = ', or set `unsupported` to "extrapolate"' * (not study.objective.extrapolates)
        raise InvalidInput(
            "no_overlap",
            f"{told}, so the log cannot say what it is worth. Leave such rows out{remedy}.",
        )
    wider = Notice("unsupported_actions", f"{told}. The intervals are wider to allow for that.")
    return [wider] if share > LEAST_TO_WARN else []


def overlap_notices(study: Study, overlap: Overlap, extrapolates: bool) -> Iterator[Notice]:
    counts = {entry.action: entry.n_rows - entry.n_missing_rewards for entry in overlap.actions}
    if rare := {action: n for action, n in counts.items() if n < FEWEST_AN_ACTION}:
        told = ", ".join(f"{listed([action])} has {n}" for action, n in list(rare.items())[:10])
        message = f"An action needs {FEWEST_AN_ACTION} rewards to be valued or chosen: {told}."
        yield Notice("rare_actions", message)
    if weak := [
        entry.action
        for entry in overlap.actions
        if entry.supported_share < 1 - LEAST_TO_WARN and entry.action not in rare
    ]:
        yield Notice(
            "weak_overlap",
            f"Some kinds of row almost never got the action {listed(weak)}. "
            + _borders(study)
            + "A learnt policy does not give it to them. " * (not extrapolates)
            + "Its value as a fixed action has a wider interval, or is null "
            f"where they are over {MOST_UNSUPPORTED:.0%} of the rows. See `overlap.actions`.",
        )
    if missing := sum(entry.n_missing_rewards for entry in overlap.actions):
        yield Notice(
            "missing_rewards",
            f"The reward is missing in {missing:,} of the rows. Similar rows are weighted to stand "
            "in, which assumes that the features and the action explain which rewards are missing.",
        )


def _borders(study: Study) -> str:
    """Name the first few thresholds that shut an action."""
    if (borders := study.logging.exclusions) is None:
        return ""
    log, told = study.log, []
    encoder, every = log.data.encoder, np.arange(len(log.rewards))
    ends = zip(borders.signs.tolist(), borders.limits.tolist(), strict=True)
    for position, (sign, limit), action in zip(
        borders.inputs, ends, borders.actions.argmax(1).tolist(), strict=True
    ):
        where = f"at some values of {listed([encoder.columns[encoder.sources[position]]])}"
        if position in readable_inputs(encoder):
            low, high, _ = sides(log, every, position, sign * limit)
            test = high if sign > 0 else low
            value = "empty" if test.value is None else listed([test.value])
            value = f"{test.value:,.15g}" if isinstance(test.value, float) else value
            where = f"where {listed([test.column])} {OPERATORS[test.operator]} {value}"
        told.append(f"{listed([study.actions.labels[action]])} {where}")
    return f"The log withholds {', and '.join(told[:3])}. "


def _effective(weights: Floats) -> float:
    return float(weights.sum() ** 2 / max(np.square(weights).sum(), 1e-300))


def _balance(study: Study) -> list[Balance]:
    nuisances, data = study.pooled, study.log.data
    marks = nuisances.actions == np.flatnonzero(study.logging.usable.numpy())[:, None]
    weighted = marks * nuisances.inverse_propensity * nuisances.inverse_observed
    shares = np.vstack([counts / counts.sum(1, keepdims=True) for counts in (marks, weighted)])
    shifts = (torch.from_numpy(shares).float() @ data.rows - data.rows.mean(0)).abs()
    gaps = (shifts / (data.rows.std(0) + 1e-6)).view(2, len(marks), -1).amax(1).numpy()
    by_column = np.zeros((len(data.encoder.columns), 2))
    np.maximum.at(by_column, data.encoder.sources, gaps.T)
    worst = np.argsort(-by_column.max(1), kind="stable")[:MOST_COLUMNS]
    return [Balance(data.encoder.columns[i], *by_column[i].tolist()) for i in worst]
