"""Evaluates a rule, learnt or given, and puts the figures in the user's sign and labels."""

from dataclasses import dataclass

import numpy as np

from lowfold.arrays import Floats, Integers
from lowfold.geometry.summary import GeometrySummary
from lowfold.intervals import Interval
from lowfold.policy.actions import Doses
from lowfold.policy.limits.prices import Pricing
from lowfold.policy.results import gains
from lowfold.policy.results.heterogeneity import Heterogeneity, measure_heterogeneity
from lowfold.policy.results.overlap import MOST_UNSUPPORTED, Overlap, measure_overlap
from lowfold.policy.results.references import Regret, measure_regret
from lowfold.policy.results.tree import Tree, describe_policy
from lowfold.policy.results.valuation import Valuation
from lowfold.policy.scores import Scores
from lowfold.policy.study import Study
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
    within_limits: bool = True
    """Whether `max_share` and `budget` would let every row have it."""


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
class PolicyReport:
    value: Interval
    logging_value: Interval
    gain: Interval
    fixed_action: Label | None
    shares: list[Share]
    action_values: list[ActionValue]
    effects: list[Effect]
    heterogeneity: Heterogeneity
    dose_response: list[DosePoint] | None
    regret: Regret
    overlap: Overlap
    confounding: gains.Confounding | None
    qini: list[gains.QiniPoint] | None
    qini_baseline: Label | None
    tree: Tree
    geometry: GeometrySummary
    n_rows: int
    n_test: int


def report(
    study: Study,
    valuation: Valuation,
    chosen: Integers,
    expected: Floats | None = None,
    pricing: Pricing | None = None,
) -> PolicyReport:
    """`chosen` is the rule's action for every row of the log. A given rule has the `expected`
    utility of each, and a learnt one its `pricing`.
    """
    labels, objective = study.actions.labels, study.objective
    sign, baseline, limits = objective.sign, objective.baseline, objective.limits
    whole, rule = valuation.whole, valuation.scores(chosen, expected)
    known = whole.nuisances.supported & whole.nuisances.recorded
    valued = np.flatnonzero(known.mean(0) >= 1 - MOST_UNSUPPORTED).tolist()

    def ends(scores: Scores, *actions: int) -> tuple[float | None, float | None, float | None]:
        value = whole.interval(scores).affine(sign)
        return (
            (value.estimate, value.lower, value.upper) if {*actions} <= {*valued} else (None,) * 3
        )

    fixed = whole.nuisances.of
    allowed = [limits.allow(valuation.always(i).shares) for i in range(len(labels))]
    values = [ActionValue(label, *ends(fixed(i), i), allowed[i]) for i, label in enumerate(labels)]
    effects = [
        Effect(label, *ends(fixed(i) - fixed(baseline), i, baseline), labels[baseline])
        for i, label in enumerate(labels)
        if i != baseline
    ]
    best = max((i for i in valued if allowed[i]), key=lambda i: whole.mean(fixed(i)), default=None)
    shares = np.array([limits.shares(given) for given in (chosen, study.nuisances.actions)])
    # A given dose need not be its interval's middle.
    is_fixed = shares[0].max() == 1 and np.allclose(rule.direct, valuation.scores(chosen).direct)
    qini, origin = None, baseline
    if not allowed[baseline]:
        origin = max((i for i in valued if allowed[i]), key=shares[0].item, default=baseline)
    if origin in valued:
        promise = study.nuisances.expected[valuation.test]
        moved = float(np.mean(chosen[valuation.judged] != origin))
        beyond = pricing is not None and not limits.exist
        qini = gains.qini(valuation, rule, promise, origin, moved, beyond)
    randomised = study.log.roles.propensity is not None
    return PolicyReport(
        value=valuation.interval(rule).affine(sign),
        logging_value=whole.interval(whole.nuisances.of_logging()).affine(sign),
        gain=valuation.interval(rule, valuation.logging),
        fixed_action=labels[chosen[0]] if is_fixed else None,
        shares=[Share(*fields) for fields in zip(labels, *shares.tolist(), strict=True)],
        action_values=values,
        effects=effects,
        heterogeneity=measure_heterogeneity(study, valuation.test, whole.confidence),
        dose_response=_dose_response(study, valuation, values),
        regret=measure_regret(study, valuation, chosen, expected, valued, pricing),
        overlap=measure_overlap(study, fixed(chosen[0]) if is_fixed else rule),
        confounding=None if randomised else gains.confounding(valuation, rule, best),
        qini=qini,
        qini_baseline=labels[origin] if qini else None,
        tree=describe_policy(study, chosen),
        geometry=study.geometry,
        n_rows=len(chosen),
        n_test=len(valuation.test),
    )


def _dose_response(
    study: Study, valuation: Valuation, values: list[ActionValue]
) -> list[DosePoint] | None:
    if not isinstance(study.actions, Doses):
        return None
    edges, fitted = (
        study.actions.edges,
        study.objective.sign * valuation.whole.nuisances.expected.mean(0),
    )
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
