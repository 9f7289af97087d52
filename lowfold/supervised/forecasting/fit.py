"""Fits a `Forecast` to the rows that a blend has learnt."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from sklearn.linear_model import ridge_regression
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.preprocessing.cycles import YEAR
from lowfold.selection.blend import Blend
from lowfold.storage import with_tensors
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.forecast import Forecast
from lowfold.supervised.forecasting.level import LevelForecast, Series, forecast_level
from lowfold.supervised.forecasting.misfit import Misfit, multiplies
from lowfold.supervised.forecasting.time_shift import TimeShift
from lowfold.supervised.forecasting.timeline import (
    TimeInputs,
    harmonics,
    periods,
    stretches,
    sums_by,
    time_inputs,
    usable_times,
)

MOST_ROWS = 20_000
MOST_POINTS = 72
"""Stretches of time in the series of the level. The cost grows with the cube."""
YEAR_HARMONICS = 6
"""Enough to give each month its own level."""
ANCHOR = 0.95
"""The quantile of time at which later rows are put to the blend. It is less sure at the end."""
SEASON_GAIN = 0.05
"""The share of the variance that the blend's own season must save. Less may be overfitting."""
EFFECT_ROWS = 1500
LONGEST_CARRY = 0.5
"""The share of the span for which a steady change in the columns' effects is carried on."""
HORIZONS = np.r_[0.0, np.geomspace(0.002, 50, 48)]
"""Knots, in spans of the table."""


@dataclass(frozen=True)
class FittedForecast:
    forecast: Forecast
    """Without margins."""
    variances: Floats
    """(knots, outputs): of the error in its levels."""


def fit_forecast(data: EncodedTable, column: str, blend: Blend, learnt: Integers) -> FittedForecast:
    """Hold the time inputs still, and forecast the level of what the blend then misses."""
    every_time = usable_times(data, column)
    learnt = learnt[np.isfinite(every_time[learnt])]
    last, span = float(every_time[learnt].max()), float(np.ptp(every_time[learnt])) or 1.0
    which = learnt[spread_rows(len(learnt), MOST_ROWS)]
    times, rows = every_time[which], data.rows[which]
    at = _row_at(times, ANCHOR)
    anchor, anchor_time = rows[at], times[at]
    seasonal = YEAR in periods(data, column, times)
    frequencies, phases = harmonics(YEAR, YEAR_HARMONICS * seasonal)
    waves = np.sin((times[:, None] - last) * frequencies + phases)
    inputs, parts = time_inputs(data, column, every_time), stretches(times, MOST_POINTS)

    def missed(shift: TimeShift) -> Misfit:
        return Misfit(data, which, blend.scores(shift(rows, anchor)).double())

    misfit = missed(shift := inputs.shift(with_season=True))
    # Where the blend reads the season itself, it can give each row its own. But it has seen the
    # latest dates in one season only, and may be lost in the others.
    if seasonal:
        by_season = missed(inputs.shift())
        if _scatter(by_season, parts, times) < (1 - SEASON_GAIN) * _scatter(misfit, parts, times):
            shift, misfit = inputs.shift(), by_season
    levels = forecast_levels(misfit, parts, 1 + (times - last) / span, waves)
    curves = torch.from_numpy(np.stack([level.levels for level in levels], 1))
    effects = _changing_effects(blend, rows, times / span, inputs)
    latest = rows[times >= np.median(times)].mean(0).double() @ effects
    carried = torch.from_numpy(last - anchor_time + HORIZONS.clip(max=LONGEST_CARRY) * span) / span
    forecast = Forecast(
        column=column,
        last=last,
        shift=shift,
        anchor=anchor * shift.replaced,
        horizons=torch.from_numpy(HORIZONS * span),
        levels=curves - carried[:, None] * latest,
        effects=effects.float(),
        carried=carried,
        frequencies=torch.from_numpy(frequencies),
        phases=torch.from_numpy(phases),
        season=torch.from_numpy(np.stack([level.season for level in levels], 1)),
        margins=torch.zeros_like(curves),
        margin_within=torch.zeros_like(curves[0]),
        multiplies=multiplies(data.loss),
    )
    return FittedForecast(forecast, np.stack([level.variances for level in levels], 1))


def forecast_levels(
    misfit: Misfit, parts: Integers, times: Floats, waves: Floats
) -> list[LevelForecast]:
    """Return a forecast for each output. Every array has a row for each of the misfit's."""
    values, precisions = misfit.levels(parts)
    means = sums_by(parts, misfit.weights / np.bincount(parts, misfit.weights)[parts])
    return [
        forecast_level(Series(means @ times, by_part, 1 / precision, means @ waves), 1 + HORIZONS)
        for by_part, precision in zip(values.T, precisions.T, strict=True)
    ]


def unsteered(forecast: Forecast) -> Forecast:
    """Leave the scores as the blend gives them."""
    parts = {name: 0 * getattr(forecast, name) for name in ("levels", "season", "carried")}
    return replace(forecast, shift=with_tensors(forecast.shift, torch.zeros_like), **parts)


def _scatter(misfit: Misfit, parts: Integers, times: Floats) -> float:
    """Return the variance of rows about the level of their own time."""
    middles = np.bincount(parts, times) / np.bincount(parts)
    steps = np.stack([np.interp(times, middles, levels) for levels in misfit.levels(parts)[0].T], 1)
    scatter = replace(misfit, scores=misfit.scores + torch.from_numpy(steps)).variance().sum()
    return float(scatter) if len(times) >= 2 * len(middles) else 0.0


def _row_at(times: Floats, quantile: float) -> int:
    return int(times.argsort()[int(quantile * len(times))])


def _changing_effects(blend: Blend, rows: Tensor, times: Floats, inputs: TimeInputs) -> Tensor:
    """Return how fast each input's effect changes, as far as it did so in both halves of the table.

    Shapes: (rows, inputs), (rows,) -> (inputs, outputs).
    """
    anchors = [_row_at(times, quantile) for quantile in (1 - ANCHOR, 0.5, ANCHOR)]
    lapses, some = np.diff(times[anchors]), rows[spread_rows(len(rows), EFFECT_ROWS)]
    if not lapses.all():
        return torch.zeros(rows.shape[1], len(blend.offset), dtype=torch.float64)
    some = torch.where(inputs.season, rows[anchors[-1]], some)
    scores = [blend.scores(inputs.shift()(some, rows[at])).double() for at in anchors]
    rates = np.diff(scores, axis=0) / lapses[:, None, None]
    design = (some * ~inputs.trend).double().numpy()
    design, rates = design - design.mean(0), rates - rates.mean(1, keepdims=True)
    early, late = (
        ridge_regression(design, rate, 1.0).reshape(rate.shape[1], -1).T for rate in rates
    )
    first, second = design @ early, design @ late
    larger = np.maximum(np.square(first).sum(0), np.square(second).sum(0))
    kept = (first * second).sum(0).clip(min=0) / np.maximum(larger, 1e-300)
    return torch.from_numpy(kept * (early + late) / 2)
