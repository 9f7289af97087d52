"""A policy's value against the number of rows that its reward model learnt from."""

from dataclasses import replace

import numpy as np

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.policy.limits.prices import rough_prices
from lowfold.policy.nuisances.rewards import reward_sample
from lowfold.policy.results.valuation import Lead, Valuation
from lowfold.policy.rule import Rule
from lowfold.policy.scores import ValueEstimator
from lowfold.policy.study import Study
from lowfold.risk_curve import RiskCurve, RiskPoint, fit_risk_curve
from lowfold.selection.refit import refit
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.storage import for_serving
from lowfold.supervised.learning_curve import ENSEMBLE_EFFORT, nested_subsets

FEWEST_ROWS = 30


def measure_value_curve(
    study: Study,
    valuation: Valuation,
    rule: Rule,
    learn: Integers,
    chosen: Integers,
    control: Control,
) -> RiskCurve | None:
    """`chosen` is the full rule's action for each row. Returns None with too few points."""
    log, held_out = study.log, valuation.held_out.nuisances
    learn = learn[log.observed[learn]]
    sizes, leads = [len(learn)], [valuation.lead(valuation.scores(chosen))]
    subsets = nested_subsets(log.data.groups, learn, control.random("value curve"))
    for i, rows in enumerate(reversed(subsets)):
        enough = len(rows) >= FEWEST_ROWS and len(np.unique(log.data.groups[rows])) >= FEWEST_GROUPS
        if not enough or len(rows) == sizes[0] or control.late():
            break
        part = control.part(1 - 0.7**i, 1 - 0.7 ** (i + 1)).as_one_stage()
        sample = reward_sample(log, study.actions, rows, control)
        rewards = refit(study.rewards.trial, study.rewards.setting, sample, part, ENSEMBLE_EFFORT)
        smaller = replace(rule, rewards=rewards, correction=None)
        sizes.insert(0, len(rows))
        leads.insert(0, valuation.lead(held_out.of(_choices(smaller, study, valuation.test))))
    return _fitted(study, valuation.whole, sizes, leads) if len(sizes) >= 3 else None


def _choices(rule: Rule, study: Study, rows: Integers) -> Integers:
    """These rules are not served, so their limits need hold only roughly."""
    data = study.log.data
    logits, _ = for_serving(rule).decide_all(data.rows[rows], data.feature_hashes[rows])
    return np.asarray((logits - rough_prices(logits, study.objective.limits)).argmax(1))


def _fitted(
    study: Study, estimator: ValueEstimator, sizes: list[int], leads: list[Lead]
) -> RiskCurve:
    """Fit the shortfall from a ceiling as a risk. The floor absorbs the ceiling's height."""
    values = np.array([lead.values.mean() for lead in leads])
    ceiling = values.max() + max(np.ptp(values), 4 * leads[-1].error, 1e-100)
    points = [
        RiskPoint.at(n, lead.within(estimator.rows.critical_value).affine(-1, ceiling))
        for n, lead in zip(sizes, leads, strict=True)
    ]
    deviations = np.array([estimator.rows.group_deviations(lead.values) for lead in leads])
    relative = deviations / (ceiling - values)[:, None]
    covariance = relative @ relative.T
    rate = study.scaling.regression_rate / (7 if study.log.roles.continuous else 2)
    curve = fit_risk_curve(points, covariance, rate, sizes[-1], estimator.confidence)
    back = -study.objective.sign, study.objective.sign * ceiling
    return replace(
        curve,
        points=[point.affine(*back) for point in curve.points],
        floor=curve.floor.affine(*back),
        forecast=[point.affine(*back) for point in curve.forecast],
    )
