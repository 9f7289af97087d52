"""Finds a date column with which the target moves."""

import numpy as np
import torch
from scipy import special

from lowfold.arrays import Floats, Integers, spread_rows
from lowfold.control import Control
from lowfold.preprocessing.cycles import YEAR
from lowfold.supervised.dataset import EncodedTable
from lowfold.supervised.forecasting.timeline import (
    harmonics,
    periods,
    stretches,
    sums_by,
    time_inputs,
    usable_times,
)
from lowfold.supervised.validation import Validation

FALSE_ALARMS = 0.002
"""The share of steady tables in which a drift may be found."""
LEAST_SHARE = 0.005
"""A drift that explains less of the variance does no harm, however sure it is."""
MOST_ROWS = 5000
MOST_SERIES = 12
"""Outputs whose level, and inputs whose effect, are watched."""
MOST_STRETCHES, FEWEST_STRETCHES = 100, 16
FEWEST_ROWS = 16
SLOW_WAVES = (1, 3, 8)
"""Half waves over the span: a trend needs one, and a random walk shows best in several."""


def drifting_date(data: EncodedTable, validation: Validation, control: Control) -> str | None:
    """Return the date with which the target moves most surely, or `time` if it moves with it."""
    # At the table's ends a date that follows another tells its lag, which would pass for a drift.
    columns = [data.time] if data.time else data.encoder.own_dates
    chances = {name: _chance(data, validation, name, control) for name in columns}
    surest = min(chances, key=chances.__getitem__, default=None)
    return surest if surest and chances[surest] < FALSE_ALARMS / len(chances) else None


def _chance(data: EncodedTable, validation: Validation, column: str, control: Control) -> float:
    """Return the p-value of there being no drift."""
    every_time = usable_times(data, column)
    dated = np.flatnonzero(np.isfinite(every_time) & validation.known)
    which = dated[spread_rows(len(dated), MOST_ROWS)]
    times, random = every_time[which], control.random("drift")
    if len(which) < FEWEST_ROWS or not np.ptp(times):
        return 1.0
    parts = stretches(times, MOST_STRETCHES)
    if parts.max() + 1 < FEWEST_STRETCHES:
        # A few moments cannot be compared with each other's scatter, only with that within them.
        turns = random.random(data.groups.max() + 1)[data.groups[which]]
        parts = stretches(parts + turns, MOST_STRETCHES)
    targets = data.target.outputs(data.rates[which])[:, :MOST_SERIES]
    series = [targets]
    if column in data.encoder.numbers:
        # Given the dates of other rows, the model errs alike at all times unless they matter.
        timed, rows = time_inputs(data, column, every_time), data.rows[which]
        shuffled = timed.shift()(rows, rows[random.permutation(len(rows))])
        errors = targets - data.means(validation.trials[0].blend.scores(shuffled))[:, :MOST_SERIES]
        inputs = rows[:, ~timed.trend][:, :MOST_SERIES]
        series += [errors, errors[:, :1] * (inputs - inputs.mean(0))]
    if data.time is None:
        series.append((targets - data.means(validation.scores[which])[:, :MOST_SERIES]).abs())
    values = torch.cat(series, 1).double().numpy()
    return chance_of_slow_change(values, times, parts, periods(data, column, times))


def chance_of_slow_change(
    values: Floats, times: Floats, parts: Integers, cycles: list[float]
) -> float:
    """Test each column's means over stretches of time for more slow change than fast.

    Comparing the two, and not the rows' own scatter, allows for rows that err together because
    they share a day or a group. Seasons are taken out first. Shapes: (rows, series), (rows,) twice.
    """
    values = values.clip(*np.quantile(values, [0.005, 0.995], axis=0))
    values = values[:, np.ptp(values, axis=0) > 0]
    counts = np.bincount(parts)
    means = sums_by(parts, 1 / np.sqrt(counts[parts].astype(np.float64)))
    steady = [np.ones((len(times), 1))]
    for period in cycles:
        # Over a short span, enough harmonics of a year can pass for any trend.
        count = 6 if period == YEAR and np.ptp(times) > 1.9 * YEAR else 3
        frequencies, phases = harmonics(period, min(count, len(counts) // (8 * len(cycles))))
        steady.append(np.sin(times[:, None] * frequencies + phases))
    slow = np.cos(np.pi * np.outer((times - times.min()) / np.ptp(times), np.r_[1:9]))
    totals, known, slow = means @ values, means @ np.hstack(steady), means @ slow
    before, rank_before = _unexplained(known, totals)
    variances = _unexplained(np.hstack(steady), values)[0]
    chances = [1.0]
    for count in SLOW_WAVES:
        after, rank = _unexplained(np.hstack([known, slow[:, :count]]), totals)
        added, left = rank - rank_before, len(counts) - rank
        matters = before - after > LEAST_SHARE * variances + 1e-9 * len(times) * values.var(0)
        if added and left > added and matters.any():
            ratio = ((before - after) / added / np.maximum(after / left, 1e-300))[matters].max()
            chances.append(float(special.fdtrc(added, left, ratio)))
    return min(chances) * len(SLOW_WAVES) * max(values.shape[1], 1)


def _unexplained(design: Floats, values: Floats) -> tuple[Floats, int]:
    coefficients, _, rank, _ = np.linalg.lstsq(design, values, rcond=1e-6)
    return np.square(values - design @ coefficients).sum(0), int(rank)
