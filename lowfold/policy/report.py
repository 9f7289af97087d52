"""Evaluates a rule, learnt or given, and puts the figures in the user's sign and labels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from lowfold.arrays import Floats, Integers
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.policy import gains, regret
from lowfold.policy.actions import Doses
from lowfold.policy.overlap import MOST_UNSUPPORTED, Overlap, measure_overlap
from lowfold.policy.scores import Scores, ValueEstimator
from lowfold.policy.study import Study
from lowfold.policy.tree import Tree, describe_policy
from lowfold.spelling import Label


@dataclass(frozen=True)
class ActionValue:
    """The mean reward, after costs, of giving every row one action."""

    action: Label
    """The action."""
    estimate: float | None
    """The value, or null where the log does not support it."""
    lower: float | None
    """Its interval's lower end."""
    upper: float | None
    """Its upper end."""


@dataclass(frozen=True)
class Effect:
    """One action's value minus the baseline's."""

    action: Label
    """The action."""
    estimate: float | None
    """The difference, or null where the log does not support it."""
    lower: float | None
    """Its interval's lower end."""
    upper: float | None
    """Its upper end."""
    baseline: Label
    """The action that it is compared with."""


@dataclass(frozen=True)
class DosePoint:
    """One interval of doses."""

    dose: float
    """Its middle dose, which is the one that a policy gives."""
    value: Interval | None
    """The value of giving every row that dose, or null where the log does not support it."""
    start: float
    """Where the interval starts."""
    stop: float
    """Where it stops."""
    fitted: float
    """The same value by the reward model alone, which is smoother but may be biased."""


@dataclass(frozen=True)
class Share:
    """How many of the rows get an action."""

    action: Label
    """The action."""
    share: float
    """Under the policy."""
    logged: float
    """In the log."""


@dataclass(frozen=True)
class Reference:
    """How much better another rule is than the policy. Below zero, the policy is the better."""

    reference: Label
    """A fixed action, or `logging`."""
    kind: Literal["action", "logging"]
    """Which of the two, in case an action has that name."""
    estimate: float
    """The regret."""
    upper: float
    """Its upper bound. The bounds of all references hold at once."""


@dataclass(frozen=True)
class Regret:
    """How much the policy may be losing, for each row, in the reward's units."""

    references: list[Reference]
    """Against the logging policy, and each fixed action that has a value."""
    local: regret.LocalRegret
    """Against rules that override it cell by cell."""
    optimal: regret.OptimalRegret
    """Against the best possible policy."""


@dataclass(frozen=True)
class PolicyReport:
    value: Interval
    logging_value: Interval
    gain: Interval
    shares: list[Share]
    action_values: list[ActionValue]
    effects: list[Effect]
    dose_response: list[DosePoint] | None
    regret: Regret
    overlap: Overlap
    confounding: gains.Confounding | None
    qini: list[gains.QiniPoint] | None
    tree: Tree
    geometry: GeometrySummary
    n_rows: int
    n_test: int


def report(
    study: Study,
    test: Integers,
    chosen: Integers,
    confidence: float,
    expected: Floats | None = None,
) -> PolicyReport:
    """`chosen` is the rule's action for every row of the log, and it never saw the rows `test`."""
    labels, sign, baseline = study.actions.labels, study.objective.sign, study.objective.baseline
    whole, estimator = (
        ValueEstimator(study.nuisances, confidence),
        ValueEstimator(study.nuisances.take(test), confidence),
    )
    rule = estimator.nuisances.of(chosen[test], expected)
    gain = estimator.interval(rule - estimator.nuisances.of_logging())
    known = study.nuisances.supported & study.nuisances.recorded
    valued = np.flatnonzero(known.mean(0) >= 1 - MOST_UNSUPPORTED).tolist()

    def ends(scores: Scores, *actions: int) -> tuple[float | None, float | None, float | None]:
        value = whole.interval(scores).affine(sign)
        return (
            (value.estimate, value.lower, value.upper) if {*actions} <= {*valued} else (None,) * 3
        )

    fixed = whole.nuisances.of
    values = [ActionValue(label, *ends(fixed(i), i)) for i, label in enumerate(labels)]
    effects = [
        Effect(label, *ends(fixed(i) - fixed(baseline), i, baseline), labels[baseline])
        for i, label in enumerate(labels)
        if i != baseline
    ]
    best = max(valued, key=lambda i: whole.mean(fixed(i)), default=None)
    randomised = study.log.roles.propensity is not None
    shares = [
        np.bincount(given, minlength=len(labels)) / len(given)
        for given in (chosen, whole.nuisances.actions)
    ]
    return PolicyReport(
        value=estimator.interval(rule).affine(sign),
        logging_value=whole.interval(whole.nuisances.of_logging()).affine(sign),
        gain=gain,
        shares=[Share(*fields) for fields in zip(labels, *np.array(shares).tolist(), strict=True)],
        action_values=values,
        effects=effects,
        dose_response=_dose_response(study, values),
        regret=_regret(study, estimator, test, rule, chosen[test], valued),
        overlap=measure_overlap(study, rule),
        confounding=None if randomised else gains.confounding(estimator, rule, best),
        qini=gains.qini(estimator, baseline) if baseline in valued else None,
        tree=describe_policy(study, chosen),
        geometry=study.geometry,
        n_rows=len(chosen),
        n_test=len(test),
    )


def _regret(
    study: Study,
    estimator: ValueEstimator,
    test: Integers,
    rule: Scores,
    chosen: Integers,
    valued: list[int],
) -> Regret:
    def against(reference: Label, kind: Literal["action", "logging"], rival: Scores) -> Reference:
        return Reference(
            reference,
            kind,
            estimator.mean(rival - rule),
            estimator.upper(rival - rule, len(valued) + 1),
        )

    references = [
        against(study.actions.labels[i], "action", estimator.nuisances.of(i)) for i in valued
    ]
    references.append(against("logging", "logging", estimator.nuisances.of_logging()))
    points = study.points(test)
    local = regret.local_regret(estimator, rule, chosen, regret.find_cells(points, study.scaling))
    optimal = regret.optimal_regret(estimator, rule, points, _between_doses(study, test))
    if optimal.upper is not None and optimal.upper < local.upper:
        optimal = regret.OptimalRegret(local.upper, optimal.assumes)
    return Regret(references, local, optimal)


def _between_doses(study: Study, test: Integers) -> float:
    """Return twice what the reward model expects from doses between the intervals' middles."""
    if not isinstance(doses := study.actions, Doses):
        return 0.0
    fine = np.linspace(doses.edges[:-1], doses.edges[1:], 5).ravel()
    heads = study.rewards.scores[test]
    best = [
        (
            study.objective.sign * study.log.reward.decode(heads @ doses.mask(pd.Series(grid)).T)
        ).amax(1)
        for grid in (np.r_[fine, doses.labels], doses.labels)
    ]
    return 2 * float((best[0] - best[1]).mean())


def _dose_response(study: Study, values: list[ActionValue]) -> list[DosePoint] | None:
    if not isinstance(study.actions, Doses):
        return None
    edges, fitted = study.actions.edges, study.objective.sign * study.nuisances.expected.mean(0)
    return [
        DosePoint(
            dose,
            None if value.estimate is None else Interval(value.estimate, value.lower, value.upper),
            edges[i],
            edges[i + 1],
            float(fitted[i]),
        )
        for i, (dose, value) in enumerate(zip(study.actions.labels, values, strict=True))
    ]
