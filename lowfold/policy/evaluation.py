"""Evaluates a policy that was made elsewhere, by four estimators."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Flags
from lowfold.control import Control
from lowfold.errors import InvalidInput, Notice
from lowfold.intervals import Interval
from lowfold.learners.options import Options
from lowfold.policy.checks.contradictions import checked
from lowfold.policy.clusters.groups import Clusters
from lowfold.policy.goal import Goal
from lowfold.policy.log import FEWEST_ROWS, Log, first_actions, positions
from lowfold.policy.model import PolicyModel
from lowfold.policy.nuisances.rewards import rewards_of
from lowfold.policy.results.extrapolation import Extrapolation, measure_extrapolation, valuation_of
from lowfold.policy.results.overlap import overlap_notices, require_support
from lowfold.policy.results.report import PolicyReport, report
from lowfold.policy.roles import LogRoles
from lowfold.policy.rounding import as_typed
from lowfold.policy.scores import Scores, ValueEstimator
from lowfold.policy.texts import study_with_texts
from lowfold.preprocessing.targets import labelled


@dataclass(frozen=True)
class Estimators:
    """The policy's value four ways. Where they differ much, trust none of them far."""

    direct: Interval
    """By the reward model alone. Its bias cannot be measured, so it has no interval."""
    inverse_propensity: Interval
    """By weighting the rows that agree with the policy."""
    self_normalised: Interval | None
    """The same, with weights scaled to average one. Null if no row agrees."""
    doubly_robust: Interval
    """Right if either model is. This is `value`."""


@dataclass(frozen=True)
class PolicyEvaluation:
    report: PolicyReport
    estimators: Estimators
    extrapolation: Extrapolation | None
    warnings: list[Notice]


def fresh_rows(
    model: PolicyModel,
    rows: pd.DataFrame,
    frame: pd.DataFrame,
    roles: LogRoles,
    clusters: Clusters | None,
) -> tuple[Flags, list[Notice]]:
    """Mark the rows that cannot flatter a stored policy: not its training rows or their groups.

    `rows` holds the model's columns, and `frame` the log's.
    """
    acted, seen = labelled(frame, [roles.action]), np.zeros(len(frame), dtype=np.bool_)
    if (trained_on := model.has_seen(rows[acted])) is None:
        message = (
            "The model's features have so few values that fresh rows equal training rows by "
            "chance, and this is not its own log, so no row was left out. Send only fresh rows."
        )
        return ~seen, [Notice("training_rows_kept", message)]
    seen[acted] = trained_on
    if roles.group:
        seen |= frame[roles.group].isin(frame[roles.group][seen].dropna()).to_numpy()
    if clusters and not clusters.is_doubtful:
        seen |= frame.index.isin(clusters.rows_with(frame.index[seen]))
    if seen.any() and (~seen).sum() < FEWEST_ROWS:
        raise InvalidInput(
            "no_fresh_rows",
            f"The model was trained on {seen.sum()} of these {len(seen)} rows, or on their groups. "
            f"Judging it needs {FEWEST_ROWS} that it has not seen.",
        )
    message = (
        f"Left out {seen.sum()} of {len(seen)} rows, which the model was trained on, or which "
        "share a group with those."
    )
    return ~seen, [Notice("training_rows", message)] if seen.any() else []


def goal_notices(model: PolicyModel, goal: Goal) -> list[Notice]:
    """Warn where a stored policy is judged by another standard than it was learnt to."""
    rule = model.rule
    differences = {
        f"The model was learnt to {'maximize' if rule.sign > 0 else 'minimize'} its reward, but "
        "this job's `direction` is the opposite.": rule.sign != goal.sign,
        "The model was learnt with `costs`, which this job lacks, so its figures are before "
        "costs.": bool(rule.costs.any()) and not goal.costs,
        "The model was learnt within `max_share` or `budget`. The rules that it is compared with "
        "here may break those limits.": bool(rule.offsets[rule.logging.usable].any()),
    }
    message = " ".join(sentence for sentence, holds in differences.items() if holds)
    return [Notice("different_goal", message)] if message else []


@torch.no_grad()
def evaluate_policy(
    log: Log, policy: pd.Series, goal: Goal, control: Control, options: Options
) -> PolicyEvaluation:
    """`policy` holds an action for each row of the data set."""
    log = checked(log)
    policy, every = as_typed(policy.loc[log.frame.index]), np.arange(len(log.rewards))
    if policy.hasnans:
        raise InvalidInput(
            "bad_policy",
            f'Policy column "{policy.name}" is empty in row '
            f"{policy.index[int(policy.isna().argmax())] + 1}. Give every row an action.",
        )
    if {policy.dtype.kind, log.logged.dtype.kind} == {"b", "i"} and policy.isin([0, 1]).all():
        policy = policy.astype(log.logged.dtype)
    positions(first_actions(log), f'The policy\'s "{policy.name}"', policy.unique().tolist())
    study = study_with_texts(log, goal, every, options, control.part(0.0, 0.95))
    control.part(0.95, 1.0, "measuring its value and regret")
    chosen, objective = study.actions.find(policy), study.objective
    rewards = rewards_of(log.reward, study.rewards.scores, study.actions, policy)
    expected = objective.sign * rewards - objective.costs[chosen]
    valuation = valuation_of(study, every, chosen, options.confidence)
    rule, beyond = valuation.scores(chosen, expected), ~study.nuisances.supported[every, chosen]
    extrapolation, extrapolated = measure_extrapolation(study, chosen, beyond)
    warnings = [*study.log.warnings, *require_support(study, rule), *extrapolated]
    measured = report(study, valuation, chosen, expected)
    warnings += [*overlap_notices(study, measured.overlap, goal.extrapolates), *control.notices()]
    estimators = _estimators(valuation.whole, rule, objective.sign, measured.value)
    return PolicyEvaluation(measured, estimators, extrapolation, warnings)


def _estimators(estimator: ValueEstimator, rule: Scores, sign: int, value: Interval) -> Estimators:
    utilities = estimator.nuisances.expected_as_logged + estimator.nuisances.residuals
    normalised = None
    if (total := rule.weights.mean()) > 0:
        mean = (rule.weights * utilities).mean() / total
        normalised = estimator.rows.signed(mean + rule.weights * (utilities - mean) / total).affine(
            sign
        )
    return Estimators(
        direct=Interval(sign * float(rule.direct.mean()), None, None),
        inverse_propensity=estimator.rows.signed(rule.weights * utilities).affine(sign),
        self_normalised=normalised,
        doubly_robust=value,
    )
