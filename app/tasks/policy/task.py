"""Runs the `policy` and `policy_evaluation` jobs."""

import math

import pandas as pd

from app.tasks.contract import Outcome, Serving, Task, Work
from app.tasks.fitting import EXAMPLE
from app.tasks.policy import schemas
from app.tasks.policy.checks import check_evaluation, check_policy, other_columns, plan
from app.tasks.policy.prediction import PolicyPrediction
from app.tasks.prediction import require_model_columns
from lowfold.card import ModelCard, SavedModel
from lowfold.errors import Notice
from lowfold.fitting.columns import card_columns, padded_channels
from lowfold.policy.clusters.find import find_clusters
from lowfold.policy.evaluation import evaluate_policy, fresh_rows, goal_notices
from lowfold.policy.fit import PolicyFit, fit_policy
from lowfold.policy.log import read_log
from lowfold.policy.truth import policy_truth
from lowfold.serving.served import ServedPolicy
from lowfold.storage import pack


def _learn(spec: schemas.PolicySpec, work: Work) -> Outcome:
    control = spec.control(work)
    roles, types = plan(spec, work.columns)
    frame, goal = work.read(types | other_columns(work.columns, roles)), spec.goal()
    fit = fit_policy(read_log(frame, roles), goal, control, spec.options())
    result = schemas.PolicyResult(
        **vars(fit.report),
        extrapolation=fit.extrapolation,
        limits=fit.limits,
        budget_curve=fit.budget_curve,
        temperature=fit.model.rule.temperature,
        training_curve=fit.study.rewards.trial.curve,
        risk_curve=fit.risk_curve,
        truth=policy_truth(fit.model, roles, goal, work.truth) if work.truth else None,
    )
    used = set(fit.model.encoder.columns)
    card = ModelCard(
        task=spec.task,
        columns=card_columns((name for name in types if name in used), types),
        targets=[],
        labels=list(fit.study.actions.labels),
        padded=padded_channels(fit.model.encoder),
    )
    return Outcome(result, fit.warnings, SavedModel(card, *pack(fit.model)), _audit(fit))


def _audit(fit: PolicyFit) -> pd.DataFrame:
    study, rows = fit.study, fit.valuation.test
    scores = fit.valuation.held_out.nuisances.values(fit.valuation.scores(fit.chosen))
    return pd.DataFrame(
        {
            "row": study.log.frame.index[rows] + 1,
            "logged_action": study.log.logged.array[rows],
            "action": pd.array(list(study.actions.labels))[fit.chosen[rows]],
            "score": study.objective.sign * (scores - scores.mean()) + fit.report.value.estimate,
        }
    )


def _evaluate(spec: schemas.PolicyEvaluationSpec, work: Work) -> Outcome:
    control = spec.control(work)
    roles, types = plan(spec, work.columns)
    frame = work.read(types | other_columns(work.columns, roles))
    warnings: list[Notice] = []
    clusters = None
    if isinstance(work.model, ServedPolicy):
        rows = _model_rows(work, work.model.card)
        # The few clusters that the model never saw might not show themselves alone.
        clusters = find_clusters(frame, roles)
        fresh, warnings = fresh_rows(work.model.model, rows, frame, roles, clusters)
        decisions = work.model.predict(rows)
        policy, warnings = decisions.frame()["action"], [*warnings, *decisions.warnings]
        warnings += goal_notices(work.model.model, spec.goal())
        frame = frame[fresh]
    else:
        name, kind = next((c.name, c.type) for c in work.columns if c.name == spec.policy_column)
        policy = work.read({name: kind})[name]
    log = read_log(frame, roles, clusters)
    evaluation = evaluate_policy(log, policy, spec.goal(), control, spec.options())
    result = schemas.PolicyEvaluationResult(
        **vars(evaluation.report),
        estimators=evaluation.estimators,
        extrapolation=evaluation.extrapolation,
    )
    return Outcome(result, [*warnings, *evaluation.warnings])


def _model_rows(work: Work, card: ModelCard) -> pd.DataFrame:
    ends = dict.fromkeys(require_model_columns(card, work.columns), math.nan)
    rows = work.read({c.name: c.type for c in card.columns if c.name not in ends})
    return pd.concat([rows, pd.DataFrame(ends, rows.index)], axis=1) if ends else rows


_EXAMPLE = {**EXAMPLE, "features": ["x"], "action": "action", "reward": "reward"}

POLICY = Task(
    name="policy",
    spec=schemas.PolicySpec,
    result=schemas.PolicyResult,
    example={"task": "policy", **_EXAMPLE, "action_type": "discrete"},
    check=check_policy,
    run=_learn,
    serving=Serving(PolicyPrediction),
)

POLICY_EVALUATION = Task(
    name="policy_evaluation",
    spec=schemas.PolicyEvaluationSpec,
    result=schemas.PolicyEvaluationResult,
    example={
        "task": "policy_evaluation",
        **_EXAMPLE,
        "action_type": "discrete",
        "model_id": "MODEL_ID",
    },
    check=check_evaluation,
    run=_evaluate,
)
