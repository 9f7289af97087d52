"""Fits a model and measures it.

Settings are chosen and networks trained without the held-out rows, which then give the metrics
and scale the prediction intervals. Last, the chosen settings are fitted again to every row.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.control import Control, CurvePoint
from lowfold.errors import Notice
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.geometry.support import fit_support
from lowfold.learners.options import Options, Setting
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.targets import NumberTargets
from lowfold.risk_curve import NO_RISK_CURVE, RiskCurve
from lowfold.selection.refit import finish
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.selection.splits import FEWEST_GROUPS
from lowfold.storage import with_tensors
from lowfold.supervised.assessment import assess
from lowfold.supervised.conformal import fit_bands
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.importance import Importance, held_out_importance
from lowfold.supervised.learning_curve import measure_risk_curve
from lowfold.supervised.lipschitz import Lipschitz, lipschitz_bounds
from lowfold.supervised.metrics import Metrics, RegressionMetrics
from lowfold.supervised.model import SupervisedModel, no_intervals
from lowfold.supervised.preparation import prepare
from lowfold.supervised.validation import validate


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
    validation = validate(data, setting, space, fitting.part(0.0, 0.7))
    trials, known = validation.trials, validation.known

    measuring = fitting.part(0.7, 0.75, "measuring the error")
    assessment = assess(data, validation, options.confidence)
    importance = held_out_importance(data, validation, measuring)
    bands = None
    if isinstance(data.target, NumberTargets):
        bands = fit_bands(data, validation, options.confidence, control)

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
        risk_curve = measure_risk_curve(data, setting, validation, curving)
    return SupervisedFit(
        model=with_tensors(model, Tensor.cpu),
        n_rows=n_learnt,
        metrics=assessment.metrics,
        by_target=assessment.by_target,
        baseline=assessment.baseline,
        held_out=HeldOut(
            data.positions[known],
            validation.tested[known],
            data.truth[known],
            data.values(validation.scores)[known],
        ),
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
