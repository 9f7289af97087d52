"""Fits a model and measures it.

Settings are chosen and networks trained without the held-out rows, which then give the metrics
and scale the prediction intervals. Last, the chosen settings are fitted again to every row.
"""

import time
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, spread_rows
from lowfold.control import Control, CurvePoint
from lowfold.errors import Notice
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.geometry.support import fit_support
from lowfold.intervals import Averager
from lowfold.learners.options import Options, Setting
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import NumberTargets
from lowfold.risk_curve import NO_RISK_CURVE, RiskCurve
from lowfold.selection.refit import finish
from lowfold.selection.search import Trial, run_trial
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.selection.splits import FEWEST_GROUPS, Split
from lowfold.storage import with_tensors
from lowfold.supervised.conformal import Bands, fit_bands, rows_needed
from lowfold.supervised.dataset import EncodedTable, Roles, prepare
from lowfold.supervised.importance import Importance, column_importance
from lowfold.supervised.learning_curve import measure_risk_curve
from lowfold.supervised.lipschitz import Lipschitz, lipschitz_bounds
from lowfold.supervised.metrics import Metrics, RegressionMetrics, regression_metrics
from lowfold.supervised.model import SupervisedModel, measure, no_intervals

CALIBRATION_MARGIN = 10
"""The held-out rows alone scale the intervals if they are this many times the fewest that can."""
SHAPING_ROWS = 20_000
"""Enough other rows to learn where the intervals should be wide."""


@dataclass(frozen=True)
class HeldOut:
    """Predictions from fits that did not learn the row."""

    positions: Integers
    """Where each row is in the frame."""
    tested: Flags
    """Rows that also took no part in choosing. The metrics are theirs."""
    truth: Floats
    values: Floats


@dataclass(frozen=True)
class SupervisedFit:
    model: SupervisedModel
    n_rows: int
    metrics: Metrics
    by_target: list[RegressionMetrics]
    baseline: Metrics
    held_out: HeldOut
    geometry: GeometrySummary
    lipschitz: Lipschitz
    curve: list[CurvePoint]
    risk_curve: RiskCurve | None
    importance: list[Importance]
    warnings: list[Notice]


def fit_supervised(
    frame: pd.DataFrame,
    roles: Roles,
    loss: Loss,
    control: Control,
    options: Options | None = None,
    space: SearchSpace = BUILT_IN,
) -> SupervisedFit:
    control.part(0.0, 0.03, "measuring the geometry")
    data = prepare(frame, roles, loss, FEWEST_GROUPS)
    del frame  # Twice the size of the encoded rows. A job holds no other reference to it.
    return _fit(data, control, options or Options(), space)


@torch.no_grad()
def _fit(
    data: EncodedTable, control: Control, options: Options, space: SearchSpace
) -> SupervisedFit:
    geometry = summarise(data.encoder, data.rows, options.confidence, control.device)
    support = fit_support(data.encoder, data.rows, data.groups)
    scaling = options.scaling(len(data.rows), geometry)
    setting = Setting(data.encoder, data.target, data.loss, options, scaling)
    fitting = control.part(0.03, 0.85 if options.risk_curve else 1.0)
    splits, trials = _run_trials(data, setting, space, fitting.part(0.0, 0.7))

    measuring = fitting.part(0.7, 0.75, "measuring the error")
    scores, known, tested = _held_out_scores(data, splits, trials)
    values, truth = data.values(scores), data.truth[tested]
    rows = Averager(data.weights[tested], data.groups[tested], options.confidence)
    baseline = torch.zeros_like(scores)
    for split, trial in zip(splits, trials, strict=True):
        baseline[split.test] = trial.baseline.scores(data.rows[split.test])
    held_out = data.sample(splits[0].test, control)
    importance = column_importance(trials[0].blend, data.encoder, held_out, measuring)
    bands, by_target = None, []
    if isinstance(data.target, NumberTargets):
        bands = _bands(data, scores, known, tested, trials[0], options.confidence, control)
        pairs = zip(truth.T, values[tested].T, strict=True)
        by_target = [
            regression_metrics(actual[:, None], fit[:, None], rows) for actual, fit in pairs
        ]

    everything = data.sample(np.arange(len(data.rows)), control)
    finishing = fitting.part(0.75, 1.0, "training on all rows")
    blend, n_learnt = finish(trials, setting, everything, finishing)
    seen = torch.from_numpy(np.unique(data.hashes))
    model = SupervisedModel(
        data.encoder,
        data.target,
        data.loss,
        blend,
        bands,
        support,
        options.confidence,
        seen,
        data.repeats_by_chance,
    )
    risk_curve = None
    if options.risk_curve:
        curving = control.part(0.85, 1.0, "measuring the risk curve")
        risk_curve = measure_risk_curve(data, setting, splits[0], trials[0], scores, curving)
    return SupervisedFit(
        model=with_tensors(model, Tensor.cpu),
        n_rows=n_learnt,
        metrics=measure(data.target, truth, values[tested], rows),
        by_target=by_target,
        baseline=measure(data.target, truth, data.values(baseline)[tested], rows),
        held_out=HeldOut(data.positions[known], tested[known], data.truth[known], values[known]),
        geometry=geometry,
        lipschitz=lipschitz_bounds(blend, setting, data.rows),
        curve=trials[0].curve,
        risk_curve=risk_curve,
        importance=importance,
        warnings=[*data.warnings, *_shortfalls(model, options, risk_curve, control)],
    )


def _shortfalls(
    model: SupervisedModel, options: Options, risk_curve: RiskCurve | None, control: Control
) -> Iterator[Notice]:
    if isinstance(model.target, NumberTargets) and model.bands is None:
        yield no_intervals(options.confidence)
    if options.risk_curve and risk_curve is None:
        yield NO_RISK_CURVE
    yield from control.notices()


def _run_trials(
    data: EncodedTable, setting: Setting, space: SearchSpace, control: Control
) -> tuple[list[Split], list[Trial]]:
    splits = data.hold_out(control)
    trials: list[Trial] = []
    began = time.monotonic()
    for i, split in enumerate(splits):
        if trials and control.late((time.monotonic() - began) / i):
            break
        # One trial in full beats several hurried ones.
        part = control.priority_part(i / len(splits), (i + 1) / len(splits), control.stage, 1.0)
        # One training curve is enough.
        part = part.without_curve() if trials else part
        trials.append(run_trial(setting, data.sample(split.learn, control), part, space))
    return splits[: len(trials)], trials


def _held_out_scores(
    data: EncodedTable, splits: list[Split], trials: list[Trial]
) -> tuple[Tensor, Flags, Flags]:
    """Return scores for all rows, and marks on the rows that have one and on the tested rows."""
    scores = torch.zeros(len(data.rows), trials[0].out_of_fold.shape[1])
    known, tested = np.zeros((2, len(data.rows)), dtype=np.bool_)
    scores[splits[0].learn], known[splits[0].learn] = trials[0].out_of_fold.cpu(), True
    for split, trial in zip(splits, trials, strict=True):
        scores[split.test], tested[split.test] = trial.blend.scores(data.rows[split.test]), True
    return scores, known | tested, tested


def _bands(
    data: EncodedTable,
    scores: Tensor,
    known: Flags,
    tested: Flags,
    trial: Trial,
    confidence: float,
    control: Control,
) -> Bands | None:
    # Errors on the latest rows are the only guide to errors on later ones, however few they are.
    margin = CALIBRATION_MARGIN if data.times is None else 1
    enough = tested.sum() >= margin * rows_needed(confidence) and (known & ~tested).sum() >= 50
    if enough:
        others = np.flatnonzero(known & ~tested)
        known = tested.copy()
        known[others[spread_rows(len(others), SHAPING_ROWS)]] = True
    calibrates = tested if enough else known
    n_distinct = (
        calibrates.sum() if data.repeats_by_chance else len(np.unique(data.hashes[calibrates]))
    )
    sample = data.sample(np.flatnonzero(known), control)
    means = data.means(scores[np.flatnonzero(known)]).to(control.device)
    transform = trial.leading_transform
    return fit_bands(sample, means, transform, calibrates[known], int(n_distinct), confidence)
