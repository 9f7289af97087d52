"""Carries out a plan, and gives the result that a user reads and the model that they keep."""

from dataclasses import replace
from typing import Any

import numpy as np

from lowfold.card import ModelCard, SavedModel
from lowfold.control import Control
from lowfold.fitting.bounds import require_suitable_loss
from lowfold.fitting.columns import Reader, card_columns, padded_channels, require_signals_in_limit
from lowfold.fitting.plan import Plan
from lowfold.learners.options import Options
from lowfold.losses.choice import LossName
from lowfold.losses.log_loss import LogLoss
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.conventions import Conventions, find_conventions
from lowfold.preprocessing.targets import ClassTarget, fit_class_target, read_numbers
from lowfold.storage import pack
from lowfold.supervised.architecture import describe
from lowfold.supervised.decisions import decide, threshold_table
from lowfold.supervised.fit import SupervisedFit, fit_supervised
from lowfold.supervised.target_cells import find_target_codes, labelled_rows, require_in_range
from lowfold.supervised.true_error import true_error
from lowfold.synthetic.generator import Generator


def fit_plan(plan: Plan, read: Reader, control: Control, options: Options) -> SupervisedFit:
    """Take a reader and not a frame, so that the cells can be freed once they are encoded."""
    require_suitable_loss(plan.loss, plan.roles.exposure, options)
    require_signals_in_limit(plan.roles.features, plan.types, read)
    loss: Loss | LossName = plan.loss
    if plan.task == "classification":
        loss = LogLoss()
    elif loss == "auto" and options.single_network:
        loss = "squared"
    return fit_supervised(read(plan.types), plan.roles, loss, control, options, goal=plan.goal)


def check_cells(plan: Plan, read: Reader) -> None:
    """Refuse now what a fit would refuse in the few columns that have a role or start a signal."""
    roles, goal = plan.roles, plan.goal
    require_signals_in_limit(roles.features, plan.types, read)
    decides = goal.positive is not None or goal.error_costs is not None
    if not (decides or roles.weight or roles.exposure or plan.loss != "auto"):
        return
    names = filter(None, [*roles.targets, roles.weight, roles.exposure, roles.time])
    frame = read({name: plan.types[name] for name in names})
    classifies = plan.task == "classification"
    codes, _ = find_target_codes(frame, replace(roles, features=()), Conventions(), classifies)
    is_negative = plan.loss != "auto" and (read_numbers(frame, roles.targets) < 0).any()
    if is_negative or any(codes.values()):  # Only the features can tell a code from a value.
        frame = read(plan.types)
        conventions = find_conventions(frame, roles.features, roles.categorical)
        codes, _ = find_target_codes(frame, roles, conventions, classifies)
    require_in_range(frame, roles, codes, plan.loss)
    frame, usable, _ = labelled_rows(frame, roles, codes)
    if decides:
        target = fit_class_target(frame[usable], roles.targets[0])
        truth = target.read(frame[usable])[:, 0].astype(np.int64)
        decide(target, truth, goal.positive, goal.error_costs)


def result_fields(plan: Plan, fit: SupervisedFit, truth: Generator | None = None) -> dict[str, Any]:
    """Return a job's result, as JSON values and dataclasses of them."""
    target = fit.model.target
    fields = {
        "n_rows": fit.n_rows,
        "n_test": int(fit.held_out.tested.sum()),
        "architecture": describe(fit.model, fit.lipschitz),
        "training_curve": fit.curve,
        "geometry": fit.geometry,
        "risk_curve": fit.risk_curve,
        "true_error": truth and true_error(fit.model, truth),
        "importance": fit.importance,
        "profiles": fit.profiles,
        "metrics": fit.metrics,
        "later_rows": fit.later_rows,
        "without_leaks": fit.without_leaks,
    }
    baseline = {"metrics": fit.baseline, "difference": fit.difference}
    if isinstance(target, ClassTarget):
        return fields | _class_fields(fit, target) | {"baseline": {"model": "logistic", **baseline}}
    names = fit.model.target_names
    losses = {name: head.loss.name for head in fit.model.heads for name in head.target.names}
    return fields | {
        "loss": {name: losses[name] for name in names} if plan.keyed else losses[names[0]],
        "by_target": dict(zip(names, fit.by_target, strict=True)) if plan.keyed else None,
        "quantiles": sorted(fit.quantiles, key=lambda entry: names.index(entry.target)),
        "baseline": {"model": "ridge", **baseline},
    }


def saved_model(plan: Plan, fit: SupervisedFit) -> SavedModel:
    model, target, used = fit.model, fit.model.target, set(fit.model.columns)
    labels = list(target.labels) if isinstance(target, ClassTarget) else None
    optional = [name for name in (model.weight, model.group) if name and name not in used]
    card = ModelCard(
        task=plan.task,
        columns=card_columns((name for name in plan.types if name in used), plan.types),
        targets=card_columns(model.target_names, plan.types),
        labels=labels,
        keyed=plan.keyed,
        optional=card_columns(optional, plan.types),
        positive=labels[model.decision.positive] if labels and model.decision else None,
        quantiles=list(plan.goal.levels),
        padded=padded_channels(model.encoder),
    )
    return SavedModel(card, *pack(model))


def _class_fields(fit: SupervisedFit, target: ClassTarget) -> dict[str, Any]:
    tested, decision = fit.held_out.tested, fit.model.decision
    truth, probabilities = fit.held_out.truth[tested, 0].astype(int), fit.held_out.values[tested]
    counts = np.zeros((len(target.labels),) * 2, dtype=np.int64)
    np.add.at(counts, (truth, fit.model.chosen(probabilities)), 1)
    confusion = {"labels": list(target.labels), "counts": counts.tolist()}
    if decision is None:
        fields = dict.fromkeys(["positive", "positive_share", "threshold"])
        return {"confusion": confusion, **fields, "thresholds": []}
    is_positive, weights = truth == decision.positive, fit.weights[tested]
    return {
        "confusion": confusion,
        "positive": target.labels[decision.positive],
        "positive_share": float(np.average(is_positive, weights=weights)),
        "threshold": decision.threshold,
        "thresholds": threshold_table(
            is_positive, probabilities[:, decision.positive], weights, decision.threshold
        ),
    }
