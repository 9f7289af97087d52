"""Measures the risk at fewer rows, by fitting the chosen configurations to nested subsets."""

import numpy as np
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, in_batches
from lowfold.control import Control
from lowfold.intervals import Averager
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.risk_curve import RiskCurve, RiskPoint, fit_risk_curve
from lowfold.selection.blend import Blend
from lowfold.selection.refit import refit
from lowfold.selection.splits import N_FOLDS
from lowfold.selection.stacking import stack
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.validation import Validation

SHARES = (1 / 16, 1 / 8, 1 / 4, 1 / 2)
FEWEST_ROWS = 8
MOST_SPARE = 8000
ENSEMBLE_EFFORT = 0.15
"""Smaller ensembles than the final one keep the curve to a fraction of the job's time."""


def measure_risk_curve(
    data: EncodedTable,
    setting: Setting,
    validation: Validation,
    control: Control,
) -> RiskCurve | None:
    """Returns None with too few points."""
    split, trial, scores = validation.splits[0], validation.trials[0], validation.scores
    random, learn = control.random("risk curve"), split.learn
    subsets = [rows for rows in nested_subsets(data.groups, learn, random) if _usable(data, rows)]
    if len(subsets) < 2:
        return None
    spare = random.permutation(np.setdiff1d(learn, subsets[-1]))[:MOST_SPARE]
    # Rows that no subset learns triple those that test, unless only the latest rows may.
    scored = split.test if data.times is not None else np.union1d(split.test, spare)
    tested: Flags = validation.tested[scored]
    n_folds = N_FOLDS[control.effort]
    sizes = [round(len(learn) * np.mean(np.where(tested, 1, 1 - 1 / n_folds)))]
    losses = [_losses(data, scored, scores[scored])]
    scoring, tuning = data.sample(scored, control), data.sample(np.sort(spare), control)
    for i, rows in enumerate(reversed(subsets)):
        if control.late():
            break
        part = control.part(1 - 0.7**i, 1 - 0.7 ** (i + 1))
        blend = refit(trial, setting, data.sample(rows, control), part, ENSEMBLE_EFFORT)
        blend = _reweighted(blend, tuning, setting)
        if len(rows) < sizes[0]:
            sizes.insert(0, len(rows))
            losses.insert(0, _losses(data, scored, in_batches(blend, scoring.rows)))
    if len(sizes) < 3:
        return None
    averager = Averager(data.weights[scored], data.groups[scored], setting.options.confidence)
    return _fitted(sizes, losses, averager, setting)


def nested_subsets(
    groups: Integers, learn: Integers, random: np.random.Generator
) -> list[Integers]:
    """Let whole groups join in a random order, so that each subset lies inside the next."""
    turn = random.permutation(groups.max() + 1)[groups[learn]]
    subsets = [learn[turn <= np.quantile(turn, share, method="lower")] for share in SHARES]
    return list({len(rows): rows for rows in subsets}.values())


def _usable(data: EncodedTable, rows: Integers) -> bool:
    return (
        len(np.unique(data.groups[rows])) >= 2
        and len(rows) >= FEWEST_ROWS
        and bool(np.ptp(data.rates[rows]))
    )


def _reweighted(blend: Blend, tuning: LabelledSample, setting: Setting) -> Blend:
    """Blend afresh: the mix and the calibration that suit all rows would wrong a few."""
    scores = [in_batches(part, tuning.rows) for part in blend.components]
    return stack(blend.components, scores, tuning, setting).blend


def _losses(data: EncodedTable, rows: Integers, scores: Tensor) -> Floats:
    means, targets = data.means(scores.cpu().double()), data.target.outputs(data.rates[rows])
    losses = data.loss.in_units(means, targets, data.target.units).numpy()
    return losses if data.exposure is None else losses * np.square(data.exposure[rows])


def _fitted(sizes: list[int], losses: list[Floats], rows: Averager, setting: Setting) -> RiskCurve:
    risks = [rows.positive(by_row) for by_row in losses]
    points = [RiskPoint.at(n, r) for n, r in zip(sizes, risks, strict=True)]
    relative = np.array(
        [
            rows.group_deviations(by_row) / max(r.estimate, 1e-300)
            for by_row, r in zip(losses, risks, strict=True)
        ]
    )
    scaling = setting.scaling
    rate = scaling.classification_rate if setting.classifies else scaling.regression_rate
    covariance = relative @ relative.T
    return fit_risk_curve(points, covariance, rate, scaling.n_rows, setting.options.confidence)
