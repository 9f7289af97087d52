"""Fits a regression or a classifier to a table, and measures it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers
from lowfold.control import Control, spans_of
from lowfold.drift.predictions import PredictionSummary, summarise_choices, summarise_values
from lowfold.drift.summaries import summarise_rows
from lowfold.drift.timelines import Timelines
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.geometry.support import fit_support
from lowfold.learners.options import Options, Setting
from lowfold.losses.choice import LossName
from lowfold.losses.protocol import Loss
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.space import BUILT_IN, SearchSpace
from lowfold.storage import with_tensors
from lowfold.supervised.dataset import EncodedTable, Roles
from lowfold.supervised.forecasting.held_times import (
    with_idle_counters_held,
    with_other_dates_free,
    with_seasons_kept,
)
from lowfold.supervised.goal import Goal
from lowfold.supervised.head_fit import fit_head, measure_head
from lowfold.supervised.idle_texts import JUDGING_TIME, STAGE, TextAblation, idle_texts
from lowfold.supervised.importance.layout import ColumnLayout
from lowfold.supervised.inspection import Inspection, inspect, without_leaks
from lowfold.supervised.leaks.figures import WithoutLeaks, leak_warning
from lowfold.supervised.leaks.find import Leak
from lowfold.supervised.metrics import Metrics, RegressionMetrics
from lowfold.supervised.model import SupervisedModel, no_intervals
from lowfold.supervised.pooling import Figures, pooled

MOST_FULL_SEARCHES = 4
"""Of more blocks of targets than this, all but the first are fitted at `fast` effort."""
SHORT_TABLE, COPIED_CELLS = 2000, 2**24
"""`read_csv` keeps each column apart, and on so few rows pandas spends more on a column than on its
cells. A copy joins them, unless it would cost much memory."""


@dataclass(frozen=True)
class SupervisedFit(Figures):
    model: SupervisedModel
    geometry: GeometrySummary
    without_leaks: WithoutLeaks[Metrics] | None
    weights: Floats
    """Of the held-out rows, as are the next two."""
    groups: Integers
    exposure: Floats | None


def fit_supervised(
    frame: pd.DataFrame,
    roles: Roles,
    loss: Loss | LossName,
    control: Control,
    options: Options | None = None,
    space: SearchSpace = BUILT_IN,
    goal: Goal | None = None,
) -> SupervisedFit:
    control.part(0.0, 0.03, "looking over the table")
    frame, options, goal = frame.reset_index(drop=True), options or Options(), goal or Goal()
    if len(frame) <= SHORT_TABLE and frame.size <= COPIED_CELLS:
        frame = frame.copy()
    with torch.no_grad():
        table = inspect(frame, roles, loss, goal)
        if table.data.encoder.texts:
            tables = [TextAblation(block) for block in table.blocks]
            if idle := idle_texts(tables, control.part(0.0, JUDGING_TIME, STAGE)):
                table = inspect(frame, roles := replace(roles, idle=idle), loss, goal)
            control = control.part(JUDGING_TIME, 1.0)
        leaks, rest = table.leaks, None
        if leaks:
            leaks, rest = without_leaks(frame, roles, loss, goal, leaks)
        data = table.data
        summaries = summarise_rows(data.encoder, frame, data.positions, data.groups, roles.time)
        del frame  # Twice the size of the encoded rows. A job holds no other reference to it.
        fit = _fit(table, roles, goal, options, space, control.part(0.0, 0.65 if rest else 1.0))
        if leaks:
            again = control.part(0.65 if rest else 0.99, 1.0, "fitting without the suspected leak")
            fit = _with_leaks(fit, leaks, rest, options, space, again)
    summaries = summaries.completed(fit.model.support, data.rows, _predictions(fit))
    encoder = _for_later_rows(data, fit, summaries.timelines)
    model = replace(fit.model, encoder=encoder, summaries=summaries)
    return replace(fit, model=model, warnings=[*fit.warnings, *control.notices()])


def _for_later_rows(data: EncodedTable, fit: SupervisedFit, timelines: Timelines) -> Encoder:
    """The training rows read as they did."""
    counters = sorted({*timelines.counters}.difference(timelines.seasons))
    forecast = [head.forecast.column for head in fit.model.heads if head.forecast]
    encoder = with_other_dates_free(data.encoder, forecast)
    encoder = with_idle_counters_held(encoder, data.rows, counters, fit.importance)
    return with_seasons_kept(encoder) if data.time is None and not forecast else encoder


def _predictions(fit: SupervisedFit) -> tuple[PredictionSummary, ...]:
    target, held_out = fit.model.target, fit.held_out
    if isinstance(target, NumberTargets):
        return summarise_values(fit.model.target_names, held_out.values, held_out.truth, fit.groups)
    return (summarise_choices(target.names[0], target.labels, held_out.values, fit.groups),)


def _fit(
    table: Inspection,
    roles: Roles,
    goal: Goal,
    options: Options,
    space: SearchSpace,
    control: Control,
) -> SupervisedFit:
    control.part(0.0, 0.03, "measuring the geometry")
    data = table.data
    geometry = summarise(data.encoder, data.rows, options.confidence, control.device)
    support = fit_support(data.encoder, data.rows, data.groups)
    heads, parts, layout = [], [], ColumnLayout(data.encoder, data.rows)
    for i, (block, span) in enumerate(zip(table.blocks, _spans(table, 0.03), strict=True)):
        asked = replace(options, risk_curve=False) if i else options
        setting, part = _setting(block, geometry, asked), _part(table, i, control.part(*span))
        head, figures = fit_head(block, layout, setting, goal.levels, space, part)
        heads.append(head)
        parts.append(figures)
    names = [name for head in heads for name in head.target.names]
    order = tuple(map(names.index, roles.targets))
    model = SupervisedModel(
        **vars(heads[0]),
        encoder=data.encoder,
        support=support,
        confidence=options.confidence,
        seen=table.seen,
        repeats_by_chance=data.repeats_by_chance,
        other_heads=tuple(heads[1:]),
        target_order=order,
        target_codes=tuple(table.target_codes.get(name, ()) for name in roles.targets),
        decision=data.decision,
        exposure=roles.exposure,
        weight=roles.weight,
        group=table.group,
        has_replicates=table.has_replicates,
    )
    figures = pooled(parts, order)
    if all(part.n_rows == len(block.rows) for part, block in zip(parts, table.blocks, strict=True)):
        figures = replace(figures, n_rows=len(data.rows))
    warnings = [*data.warnings, *figures.warnings]
    if isinstance(model.target, NumberTargets) and not model.has_intervals:
        warnings.append(no_intervals(options.confidence))
    held_out = np.searchsorted(data.positions, figures.held_out.positions)
    return SupervisedFit(
        **vars(replace(figures, warnings=warnings)),
        model=with_tensors(model, Tensor.cpu),
        geometry=geometry,
        without_leaks=None,
        weights=data.weights[held_out],
        groups=data.groups[held_out],
        exposure=None if data.exposure is None else data.exposure[held_out],
    )


def _with_leaks(
    fit: SupervisedFit,
    leaks: list[Leak],
    rest: Inspection | None,
    options: Options,
    space: SearchSpace,
    control: Control,
) -> SupervisedFit:
    """Name the leaks first, with the metrics of a fit to the `rest` of the columns."""
    found: WithoutLeaks[Metrics] = WithoutLeaks(leaks, None)
    if rest:
        control = control.as_one_stage().without_curve()
        by_target: dict[str, RegressionMetrics] = {}
        for i, (block, span) in enumerate(zip(rest.blocks, _spans(rest, 0.0), strict=True)):
            setting, part = _setting(block, fit.geometry, options), control.part(*span)
            measured = measure_head(block, setting, space, _part(rest, i, part))
            by_target |= dict(zip(block.target.names, measured.assessment.by_target, strict=False))
        found = WithoutLeaks(leaks, measured.leading_metrics)
        if len(by_target) > 1:
            with_leaks = dict(zip(fit.model.target_names, fit.by_target, strict=True))
            worst = max(by_target, key=lambda name: _rise(with_leaks[name], by_target[name]))
            found = WithoutLeaks(leaks, by_target[worst], worst)
    return replace(fit, without_leaks=found, warnings=[leak_warning(found), *fit.warnings])


def _rise(before: RegressionMetrics, after: RegressionMetrics) -> float:
    return after.mae.estimate / max(before.mae.estimate, 1e-300)


def _setting(data: EncodedTable, geometry: GeometrySummary, options: Options) -> Setting:
    scaling = options.scaling(len(data.rows), geometry)
    return Setting(data.encoder, data.target, data.loss, options, scaling)


def _spans(table: Inspection, start: float) -> list[tuple[float, float]]:
    return spans_of([len(block.rows) ** 0.5 for block in table.blocks], start)


def _part(table: Inspection, position: int, control: Control) -> Control:
    if position == 0:
        return control
    effort = "fast" if len(table.blocks) > MOST_FULL_SEARCHES else control.effort
    return replace(control.without_curve(), effort=effort)
