"""Fits a `Forecast` to the rows that a blend has learnt."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.selection.blend import Blend
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecast import Forecast
from lowfold.supervised.level import LevelForecast, Series, forecast_level
from lowfold.supervised.misfit import Misfit, multiplies
from lowfold.supervised.timeline import (
    YEAR,
    harmonics,
    periods,
    stretches,
    sums_by,
    time_inputs,
    usable_times,
)

MOST_ROWS = 20_000
MOST_POINTS = 96
"""Stretches of time in the series of the level. The cost grows with the cube."""
YEAR_HARMONICS = 6
"""Enough to give each month its own level."""
ANCHOR = 0.95
"""The quantile of time at which later rows are put to the blend. It is less sure at the end."""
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
    anchor = rows[times.argsort()[int(ANCHOR * len(times))]]
    seasonal = YEAR in periods(data, column) and span > 0.95 * YEAR
    frequencies, phases = harmonics(YEAR, YEAR_HARMONICS * seasonal)
    sizes = 2 * np.pi / YEAR / frequencies
    waves = sizes * np.sin((times[:, None] - last) * frequencies + phases)
    inputs, parts = time_inputs(data, column, every_time), stretches(times, MOST_POINTS)

    def tried(held: Tensor) -> tuple[float, Tensor, list[LevelForecast]]:
        misfit = Misfit(data, which, blend.scores(torch.where(held, anchor, rows)).double())
        levels, log_likelihood = forecast_levels(misfit, parts, 1 + (times - last) / span, waves)
        return log_likelihood, held, levels

    # Where the blend reads the season itself, it can give each row its own. But it has seen the
    # latest dates in one season only, and may be lost in the others.
    choices = [inputs.trend | inputs.season, *[inputs.trend] * seasonal]
    _, held, levels = max(map(tried, choices), key=lambda choice: choice[0])
    curves = torch.from_numpy(np.stack([level.levels for level in levels], 1))
    forecast = Forecast(
        column=column,
        last=last,
        held=held.float(),
        anchor=anchor * held,
        horizons=torch.from_numpy(HORIZONS * span),
        levels=curves,
        frequencies=torch.from_numpy(frequencies),
        phases=torch.from_numpy(phases),
        season=torch.from_numpy(np.stack([sizes * level.season for level in levels], 1)),
        margins=torch.zeros_like(curves),
        margin_within=torch.zeros_like(curves[0]),
        multiplies=multiplies(data.loss),
    )
    return FittedForecast(forecast, np.stack([level.variances for level in levels], 1))


def forecast_levels(
    misfit: Misfit, parts: Integers, times: Floats, waves: Floats
) -> tuple[list[LevelForecast], float]:
    """Return a forecast for each output, and the log-likelihood of the rows up to a constant."""
    values, precisions = misfit.levels(parts)
    means = sums_by(parts, misfit.weights / np.bincount(parts, misfit.weights)[parts])
    levels = [
        forecast_level(Series(means @ times, by_part, 1 / precision, means @ waves), 1 + HORIZONS)
        for by_part, precision in zip(values.T, precisions.T, strict=True)
    ]
    # Within a stretch too the level moves, about as the line between its neighbours does.
    steps = np.stack([np.interp(times, means @ times, by_part) for by_part in values.T], 1)
    within = replace(misfit, scores=misfit.scores + torch.from_numpy(steps)).variance()
    of_rows = -(len(parts) - len(values)) / 2 * np.log(within + 1e-300).sum()
    return levels, sum(level.log_likelihood for level in levels) + float(of_rows)


def unsteered(forecast: Forecast) -> Forecast:
    """Leave the scores as the blend gives them."""
    return replace(
        forecast, held=0 * forecast.held, levels=0 * forecast.levels, season=0 * forecast.season
    )
