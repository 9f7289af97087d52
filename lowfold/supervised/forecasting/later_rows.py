"""Tests a model on the latest rows, and makes it ready for later ones."""

from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers, in_batches, spread_rows
from lowfold.control import Control
from lowfold.errors import InvalidInput, Notice, quoted
from lowfold.intervals import Averager
from lowfold.learners.options import Setting
from lowfold.learners.protocol import LearningProblem
from lowfold.representations.features import Features
from lowfold.selection.blend import Blend
from lowfold.selection.refit import refit
from lowfold.selection.space import SearchSpace
from lowfold.selection.splits import ENOUGH_HELD_OUT, Split
from lowfold.selection.time_splits import hold_out_latest
from lowfold.supervised.assessment import SECOND_ORDER, assess_predictions
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.drift import drifting_date
from lowfold.supervised.forecasting.fit import MOST_ROWS, fit_forecast, forecast_levels, unsteered
from lowfold.supervised.forecasting.forecast import Forecast
from lowfold.supervised.forecasting.misfit import Misfit
from lowfold.supervised.forecasting.timeline import stretches, usable_times
from lowfold.supervised.metrics import Metrics
from lowfold.supervised.validation import Validation

M = TypeVar("M", bound=Metrics)

ENSEMBLE_EFFORT = 0.3
"""Smaller ensembles than the final one keep the test to a fraction of the job's time."""
BLOCKS = 8
"""Stretches of the latest rows that count as independent. More would miss slower errors."""
LEVEL_POINTS = 32
WIDEST_RATIO = 2.0
"""The largest margin under a log link. At 95% it multiplies an interval's upper end by 50."""
MOST_NAMED = 5


@dataclass(frozen=True)
class LaterRows(Generic[M]):
    """The metrics on the latest rows, after learning from earlier ones."""

    column: str
    """The date column, or the `time` column."""
    start: str | float
    """Its value in the first tested row: a date in ISO 8601, or a number."""
    n_learnt: int
    """The earlier rows that were learnt from."""
    n_test: int
    """The latest rows, which were tested."""
    metrics: M
    """The model's. Rows that are close in time count together towards each interval."""
    baseline: M
    """Those of a linear model, on the same rows."""
    difference: M
    """The model's metrics less the baseline's, paired by row."""


@dataclass(frozen=True)
class Scatter:
    """The variance of rows about their level, as scores. Each field is (outputs,)."""

    calibrated: Floats
    """Among the rows that scale the intervals."""
    later: Floats
    """Just past the last time learnt."""
    growth: Floats
    """For each unit of time after that."""


@dataclass(frozen=True)
class TimeStudy:
    later_rows: LaterRows[Metrics]
    notices: list[Notice]
    validation: Validation
    """With `time`, the tested rows are scored as later rows will be. Otherwise it is as given."""
    calibration: Validation
    """For intervals. Where there is a forecast, the errors are without the level's, which it adds:
    one stretch of time is a single draw of that."""
    blocks: Integers | None
    """With `time`, the sets of tested rows that err together: a number for each row."""
    scatter: Scatter | None
    """None where the column is no feature, so that rows to predict do not have it."""

    def forecast(self, data: EncodedTable, setting: Setting, blend: Blend) -> Forecast | None:
        """Fit the forecast for a blend that has learnt every row."""
        if self.scatter is None:
            return None
        fitted = fit_forecast(data, self.later_rows.column, blend, np.arange(len(data.rows)))
        forecast, scatter = fitted.forecast, self.scatter
        later = scatter.later + scatter.growth * forecast.horizons.numpy()[:, None]
        total = np.maximum(later, scatter.calibrated) + np.maximum.accumulate(fitted.variances)
        within, most = scatter.calibrated, WIDEST_RATIO if forecast.multiplies else np.inf
        if data.time:
            some = spread_rows(len(data.rows), MOST_ROWS).numpy()
            misfit = Misfit(data, some, blend.scores(data.rows[some]).double())
            within = np.maximum(within, misfit.variance())
        margins, margin_within = (
            torch.from_numpy(np.sqrt(variance) - np.sqrt(scatter.calibrated)).clamp(max=most)
            for variance in (total, within)
        )
        forecast = replace(forecast, margins=margins, margin_within=margin_within)
        return unsteered(forecast) if setting.options.single_network else forecast


def study_time(
    data: EncodedTable,
    setting: Setting,
    validation: Validation,
    space: SearchSpace,
    control: Control,
) -> TimeStudy | None:
    """Return None without `time`, unless the target moves with a date."""
    drifting = drifting_date(data, validation, control)
    if (column := data.time or drifting) is None:
        return None
    times = usable_times(data, column)
    if data.time:
        if np.isfinite(times[validation.tested]).sum() < 2:
            times = data.timelines[column]
        validation, split = _without_slips(validation, times)
        blend = validation.trials[0].blend
        baseline = validation.baseline[split.test]
    elif latest := _latest(data, times, control):
        split = latest
        blend, baseline = _learn_earlier(data, setting, validation, space, split, control)
    else:
        return None
    test, is_feature = split.test, column in data.encoder.numbers
    scores = steady = blend.scores(data.rows[test])
    if is_feature and not setting.options.single_network:
        forecast = fit_forecast(data, column, blend, split.learn).forecast
        scores = _scores(forecast, blend, data.rows[test], times[test])
        steady = scores + _level_errors(Misfit(data, test, scores.double()), times[test])
    blocks = np.zeros(len(times), dtype=np.int64)
    blocks[test] = _blocks(data.groups[test], times[test])
    values, others = (data.values(given, test) for given in (scores, baseline))
    rows = Averager(data.weights[test], blocks[test], setting.options.confidence, 1.0, SECOND_ORDER)
    found = assess_predictions(data, test, values, others, rows)
    start = _spelt(times[test].min(), column in data.dates)
    later_rows = LaterRows(
        column, start, len(split.learn), len(test), found.metrics, found.baseline, found.difference
    )
    calibration = _rescored(validation, test, steady) if data.time else validation
    if data.time and is_feature:
        calibration = _of_final_choice(calibration, data.groups, np.isfinite(times))
    horizons = times[test] - times[split.learn].max()
    return TimeStudy(
        later_rows=later_rows,
        notices=[_notice(column, data)] * bool(drifting) + _slips(column, data, times),
        validation=_rescored(validation, test, scores) if data.time else validation,
        calibration=calibration,
        blocks=blocks if data.time else None,
        scatter=_scatter(calibration, Misfit(data, test, steady.double()), horizons)
        if is_feature
        else None,
    )


def _without_slips(validation: Validation, times: Floats) -> tuple[Validation, Split]:
    """A mistyped year puts a row among the latest, where it is sure to be missed by far."""
    dated, split = np.isfinite(times), validation.splits[0]
    tested, known = validation.tested & dated, validation.known & dated
    learn, test = (rows[dated[rows]] for rows in (split.learn, split.test))
    return replace(validation, tested=tested, known=known), Split(learn, test)


def _of_final_choice(validation: Validation, groups: Integers, dated: Flags) -> Validation:
    """Take the errors from the search of all rows, and from all dates if few groups are tested."""
    scores = validation.chosen[0].out_of_fold.cpu()
    if len(scores) == len(groups):
        validation = replace(validation, trials=validation.chosen, scores=scores, known=dated)
    few = len(np.unique(groups[validation.tested])) < ENOUGH_HELD_OUT
    return replace(validation, tested=validation.known) if few else validation


def _latest(data: EncodedTable, times: Floats, control: Control) -> Split | None:
    dated = np.flatnonzero(np.isfinite(times))
    try:
        [split] = hold_out_latest(data.groups[dated], times[dated], control.random("hold out"))
    except InvalidInput:
        return None
    return Split(dated[split.learn], dated[split.test])


def _learn_earlier(
    data: EncodedTable,
    setting: Setting,
    validation: Validation,
    space: SearchSpace,
    split: Split,
    control: Control,
) -> tuple[Blend, Tensor]:
    """Return the chosen blend fitted to the earlier rows, and the baseline's later scores."""
    sample = data.sample(split.learn, control)
    features = Features(setting.encoder, sample.rows, sample.responses)
    [linear, *_] = space.baseline.tune(LearningProblem(setting, sample, features, ()), control)
    baseline = in_batches(
        lambda rows: linear.predictor(linear.transform(rows.to(control.device))).cpu(),
        data.rows[split.test],
    )
    return refit(validation.trials[0], setting, sample, control, ENSEMBLE_EFFORT), baseline


def _scores(forecast: Forecast, blend: Blend, rows: Tensor, times: Floats) -> Tensor:
    def score(which: Tensor) -> Tensor:
        given = rows[which].to(blend.offset.device)
        return forecast.scores(blend, given, torch.from_numpy(times)[which, None]).cpu()

    return in_batches(score, torch.arange(len(rows)))


def _level_errors(misfit: Misfit, times: Floats) -> Tensor:
    """Return the error that each row shares with the stretches of time around its own."""
    parts, shares = stretches(times, LEVEL_POINTS), (times - times.min()) / (np.ptp(times) or 1.0)
    levels = forecast_levels(misfit, parts, shares, np.empty((len(times), 0)))
    return torch.from_numpy(np.stack([level.left_out[parts] for level in levels], 1)).float()


def _blocks(groups: Integers, times: Floats) -> Integers:
    """Return stretches of time, unless there are too few moments, or fewer groups."""
    blocks = stretches(times, BLOCKS)
    return blocks if 3 <= blocks.max() + 1 < len(np.unique(groups)) else groups


def _scatter(calibration: Validation, later: Misfit, horizons: Floats) -> Scatter:
    tested = np.flatnonzero(calibration.tested)
    calibrated = Misfit(later.data, tested, calibration.scores[tested].double()).variance()
    squares, centred = np.square(later.errors()), horizons - horizons.mean()
    shares = centred / max(centred @ centred, 1e-300)
    doubt = np.sqrt(np.square(shares) @ np.square(squares - squares.mean(0)))
    # Chance alone would have the scatter grow in half of all tables.
    growth = np.maximum(shares @ squares - doubt, 0.0)
    return Scatter(calibrated, squares.mean(0) - growth * horizons.mean(), growth)


def _rescored(validation: Validation, rows: Integers, scores: Tensor) -> Validation:
    return replace(validation, scores=validation.scores.index_put((torch.tensor(rows),), scores))


def _spelt(time: float, is_date: bool) -> str | float:
    if not is_date:
        return float(time)
    return str(np.datetime64(round(time * 86_400), "s")).removesuffix("T00:00:00")


def _slips(column: str, data: EncodedTable, usable: Floats) -> list[Notice]:
    given = data.timelines[column]
    slips = np.flatnonzero(np.isfinite(given) & np.isnan(usable))
    cells = [
        f"{_spelt(given[i], column in data.dates)} in row {data.positions[i] + 1}"
        for i in slips[:MOST_NAMED]
    ]
    more = f" and {len(slips) - MOST_NAMED:,} more" * (len(slips) > MOST_NAMED)
    message = (
        f"Column {quoted(column)} has {', '.join(cells)}{more}, far from its other values. Such "
        "rows are left out of the test on the latest rows and of the forecast. Check the cells."
    )
    return [Notice("wild_time", message)] if cells else []


def _notice(column: str, data: EncodedTable) -> Notice:
    if column not in data.encoder.numbers:
        advice = "It is not a feature, so the model cannot follow that. Make it one."
    else:
        advice = (
            "For rows that come after the table's, go by the error on the latest rows "
            "(`later_rows`), and fit again as new rows arrive."
        )
    return Notice("drift_in_time", f"The target moves with {quoted(column)}. {advice}")
