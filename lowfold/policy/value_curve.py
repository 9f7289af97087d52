"""A policy's value against the number of rows that its reward model learnt from."""

from dataclasses import replace

import numpy as np

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.policy.learning import applied
from lowfold.policy.rewards import reward_sample
from lowfold.policy.rule import Rule
from lowfold.policy.scores import Scores, ValueEstimator
from lowfold.policy.study import Study
from lowfold.risk_curve import RiskCurve, RiskPoint, fit_risk_curve
from lowfold.selection.refit import refit
from lowfold.selection.splits import FEWEST_GROUPS, Split
from lowfold.supervised.learning_curve import ENSEMBLE_EFFORT, nested_subsets

FEWEST_ROWS = 30


def measure_value_curve(
    study: Study, rule: Rule, split: Split, chosen: Integers, confidence: float, control: Control
) -> RiskCurve | None:
    """`chosen` is the full rule's action for each test row. Returns None with too few points."""
    log, estimator = study.log, ValueEstimator(study.nuisances.take(split.test), confidence)
    learn = split.learn[log.observed[split.learn]]
    sizes, scores = [len(learn)], [estimator.nuisances.of(chosen)]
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
        scores.insert(0, estimator.nuisances.of(applied(smaller, study, split.test)[1]))
    return _fitted(study, estimator, sizes, scores) if len(sizes) >= 3 else None


def _fitted(
    study: Study, estimator: ValueEstimator, sizes: list[int], scores: list[Scores]
) -> RiskCurve:
    """Fit the shortfall from a ceiling as a risk. The floor absorbs the ceiling's height."""
    values = np.array([estimator.mean(of_size) for of_size in scores])
    ceiling = values.max() + max(np.ptp(values), 4 * estimator.error(scores[-1]), 1e-100)
    points = [
        RiskPoint.at(n, estimator.interval(of_size).affine(-1, ceiling))
        for n, of_size in zip(sizes, scores, strict=True)
    ]
    deviations = np.array(
        [estimator.rows.group_deviations(estimator.nuisances.values(of_size)) for of_size in scores]
    )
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
