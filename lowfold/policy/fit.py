"""Learns a policy from three quarters of a log, and evaluates it on the rest.

Unlike a supervised model it is not then refitted to every row: its value and regret are claims
about the very rule that is served.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.control import Control
from lowfold.drift.predictions import MOST_ROWS, summarise_choices
from lowfold.drift.summaries import Summaries, summarise_rows
from lowfold.errors import Notice
from lowfold.geometry.support import Support, fit_support
from lowfold.learners.options import Options
from lowfold.policy.actions import Arms, every_mask
from lowfold.policy.checks.contradictions import checked
from lowfold.policy.effects import fit_effect_bands
from lowfold.policy.goal import Goal
from lowfold.policy.learning import AppliedRule, apply_rule, learn_rule
from lowfold.policy.limits.prices import Pricing
from lowfold.policy.log import Log
from lowfold.policy.model import PolicyModel
from lowfold.policy.nuisances.calibration import calibrated
from lowfold.policy.results.budgets import BudgetPoint, LimitsUsed, budget_curve, limits_used
from lowfold.policy.results.extrapolation import Extrapolation, measure_extrapolation, valuation_of
from lowfold.policy.results.overlap import LEAST_TO_WARN, overlap_notices, require_support
from lowfold.policy.results.report import PolicyReport, report
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.results.value_curve import measure_value_curve
from lowfold.policy.rule import Rule
from lowfold.policy.study import Study
from lowfold.policy.texts import study_with_texts
from lowfold.risk_curve import NO_RISK_CURVE, RiskCurve
from lowfold.selection.splits import Split, deal
from lowfold.storage import with_tensors

HELD_OUT_PARTS = 4


@dataclass(frozen=True)
class PolicyFit:
    model: PolicyModel
    study: Study
    test: Integers
    valuation: Valuation
    chosen: Integers
    """The action for every row of the log."""
    report: PolicyReport
    limits: LimitsUsed | None
    budget_curve: list[BudgetPoint] | None
    extrapolation: Extrapolation | None
    risk_curve: RiskCurve | None
    warnings: list[Notice]


@torch.no_grad()
def fit_policy(log: Log, goal: Goal, control: Control, options: Options) -> PolicyFit:
    log = checked(log)
    data = log.data
    parts = deal(data.groups, data.truth[:, 0], HELD_OUT_PARTS, control.random("hold out"))
    split = Split(np.flatnonzero(parts > 0), np.flatnonzero(parts == 0))
    study = study_with_texts(log, goal, split.learn, options, control.part(0.0, 0.75))
    log, data = study.log, study.log.data
    rule = learn_rule(
        study, split.learn, goal.temperature, control.part(0.75, 0.85, "learning the policy")
    )
    measuring = control.part(0.85, 0.9, "measuring its value and regret")
    applied = apply_rule(rule, study)
    chosen = applied.chosen
    valuation = valuation_of(study, split.test, chosen, options.confidence)
    extrapolation, extrapolated = measure_extrapolation(study, chosen, applied.beyond)
    unsupported = require_support(study, valuation.scores(chosen))
    measured, curve = report(study, valuation, chosen, pricing=applied.pricing), None
    budgets = budget_curve(study, valuation, applied.logits, rule.dither, chosen, measuring)
    warnings = [
        *log.warnings,
        *unsupported,
        *extrapolated,
        *overlap_notices(study, measured.overlap, goal.extrapolates),
        *_unused_limits(applied.pricing),
    ]
    if options.risk_curve:
        curving = control.part(0.9, 1.0, "measuring the risk curve")
        curve = measure_value_curve(study, valuation, rule, split.learn, chosen, curving)
        warnings += [] if curve else [NO_RISK_CURVE]
    support = fit_support(data.encoder, data.rows, data.groups)
    seen = torch.from_numpy(data.feature_hashes), torch.from_numpy(parts > 0)
    served, expected = _levelled(applied, study)
    bands = fit_effect_bands(
        study.pooled, study.objective, split.test, options.confidence, expected
    )
    summaries = _summaries(study, support, split.test, chosen)
    model = PolicyModel(
        data.encoder, served, support, *seen, data.features_repeat, bands, summaries
    )
    return PolicyFit(
        model=with_tensors(model, Tensor.cpu),
        study=study,
        test=split.test,
        valuation=valuation,
        chosen=chosen,
        report=measured,
        limits=limits_used(study, chosen),
        budget_curve=budgets,
        extrapolation=extrapolation,
        risk_curve=curve,
        warnings=warnings + control.notices(),
    )


def _summaries(study: Study, support: Support, test: Integers, chosen: Integers) -> Summaries:
    log, labels = study.log, study.actions.labels
    data, test = log.data, test[spread_rows(len(test), MOST_ROWS).numpy()]
    given = np.eye(len(labels))[chosen[test]]
    actions = summarise_choices(log.roles.action, labels, given, data.groups[test])
    rows = summarise_rows(data.encoder, log.frame, np.arange(len(log.frame)), data.groups)
    return rows.completed(support, data.rows, (actions,))


def _levelled(applied: AppliedRule, study: Study) -> tuple[Rule, Floats]:
    """Return the rule to serve, and its expected utilities, which are exact on held-out rows.

    Where it changes no row's action, the held-out rows too may set the actions' averages. The rows'
    effects then average to the effect that is reported.
    """
    rule, log, objective = applied.rule, study.log, study.objective
    if isinstance(rule.actions, Arms) and not objective.limits.exist:
        every = np.arange(len(applied.chosen))
        blend = calibrated(log, objective, study.rewards, study.pooled, every, shrink=False).blend
        moves = every_mask(rule.actions) @ (blend.offset.cpu() - rule.rewards.offset)
        gains = objective.sign * (moves * log.reward.scale).numpy()
        if ((applied.logits + gains / rule.temperature).argmax(1) == applied.chosen).all():
            return replace(rule, rewards=blend), study.nuisances.expected + gains
    return rule, study.nuisances.expected


def _unused_limits(pricing: Pricing) -> Iterator[Notice]:
    if pricing.unused > LEAST_TO_WARN:
        yield Notice(
            "limits_unused",
            f"The limits would let another {pricing.unused:.0%} of the rows have a better action, "
            "but they share their features with others, and equal rows get the same action. Add a "
            "feature that tells them apart, or give it to some of them at random.",
        )
