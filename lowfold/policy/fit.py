"""Learns a policy from three quarters of a log, and evaluates it on the rest.

Unlike a supervised model it is not then refitted to every row: its value and regret are claims
about the very rule that is served.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.errors import Notice, listed
from lowfold.geometry.support import fit_support
from lowfold.learners.options import Options
from lowfold.policy.goal import Goal
from lowfold.policy.learning import applied, learn_rule
from lowfold.policy.log import Log
from lowfold.policy.model import PolicyModel
from lowfold.policy.overlap import overlap_notices, require_support
from lowfold.policy.report import PolicyReport, report
from lowfold.policy.study import Study, study_log
from lowfold.policy.value_curve import measure_value_curve
from lowfold.risk_curve import NO_RISK_CURVE, RiskCurve
from lowfold.selection.splits import Split, deal
from lowfold.storage import with_tensors

HELD_OUT_PARTS = 4


@dataclass(frozen=True)
class PolicyFit:
    model: PolicyModel
    study: Study
    test: Integers
    chosen: Integers
    """The action for every row of the log."""
    report: PolicyReport
    risk_curve: RiskCurve | None
    warnings: list[Notice]


@torch.no_grad()
def fit_policy(log: Log, goal: Goal, control: Control, options: Options) -> PolicyFit:
    data = log.data
    parts = deal(data.groups, data.truth[:, 0], HELD_OUT_PARTS, control.random("hold out"))
    split = Split(np.flatnonzero(parts > 0), np.flatnonzero(parts == 0))
    study = study_log(log, goal, split.learn, options, control.part(0.0, 0.75))
    rule = learn_rule(
        study, split.learn, goal.temperature, control.part(0.75, 0.85, "learning the policy")
    )
    control.part(0.85, 0.9, "measuring its value and regret")
    capped, chosen = applied(rule, study, np.arange(len(parts)))
    unsupported = require_support(study, study.nuisances.take(split.test).of(chosen[split.test]))
    measured, curve = report(study, split.test, chosen, options.confidence), None
    warnings = [
        *log.warnings,
        *unsupported,
        *overlap_notices(measured.overlap),
        *_unmet_caps(study, measured),
    ]
    if options.risk_curve:
        curving = control.part(0.9, 1.0, "measuring the risk curve")
        curve = measure_value_curve(
            study, rule, split, chosen[split.test], options.confidence, curving
        )
        warnings += [] if curve else [NO_RISK_CURVE]
    support = fit_support(data.encoder, data.rows, data.groups)
    seen = torch.from_numpy(data.feature_hashes), torch.from_numpy(parts > 0)
    model = PolicyModel(data.encoder, capped, support, *seen, data.features_repeat)
    model = with_tensors(model, Tensor.cpu)
    return PolicyFit(
        model, study, split.test, chosen, measured, curve, warnings + control.notices()
    )


def _unmet_caps(study: Study, measured: PolicyReport) -> Iterator[Notice]:
    caps = study.objective.caps + 1 / measured.n_rows
    if over := [
        entry.action for entry, cap in zip(measured.shares, caps, strict=True) if entry.share > cap
    ]:
        yield Notice(
            "max_share_unmet",
            f"The action {listed(over)} is over its `max_share`: too many rows have no other "
            "supported action, or have equal features and so cannot be told apart. See `shares`.",
        )
