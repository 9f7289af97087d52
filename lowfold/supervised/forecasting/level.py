"""Forecasts one series, the level of a target, with a structural time-series model (Harvey, 1989).

The series is a line, a random walk, a slope that wanders and fades, a spell that passes, a season
and noise. One table seldom settles which of these it has, and they forecast very differently. So
every mix on a grid is weighed by its marginal likelihood, and the forecast is their average.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy import linalg, special

from lowfold.arrays import Floats

WALKS = (0.0, 2.0, 10.0, 50.0, 250.0, 5000.0)
"""The variance that a random walk gathers over the span, where a point's noise is one."""
SPELLS = (0.0, 4.0)
"""The variance of departures that pass, likewise."""
SPELL_LENGTH = 0.03
SLOPE_MEMORY = 0.5
"""The shares of the span over which a spell, and a change of slope, fade."""
MEMBERS = 32
"""Mixes drawn for the average. One with less than this part of the weight may be missed."""
FEWEST_POINTS = 3
FIRST_ORIGIN, LONGEST_CHECK = 0.4, 0.2
"""Forecasts are checked from every point past this share of the span, for this share of it."""


@dataclass(frozen=True)
class Series:
    times: Floats
    """(points,), in order. The table spans zero to one."""
    values: Floats
    noise: Floats
    """(points,): the variance of each value's error, up to a factor."""
    waves: Floats
    """(points, waves): a sine and a cosine for each harmonic of the season, in order."""


@dataclass(frozen=True)
class LevelForecast:
    levels: Floats
    """At each time asked for, without the season."""
    variances: Floats
    season: Floats
    """(waves,): coefficients."""
    left_out: Floats
    """(points,): each value as the other points foretell it."""


def forecast_level(series: Series, times: Floats) -> LevelForecast:
    n_points = len(series.values)
    if n_points < FEWEST_POINTS or not np.ptp(series.values):
        return _straight_on(series, times)
    centre = series.values.mean()
    values = series.values - centre
    kernels = _kernels(np.r_[series.times, times])
    noise = np.diag(series.noise / series.noise.mean())
    orders = np.arange(series.waves.shape[1]) // 2 + 1.0
    spectra = np.stack([orders**-3, orders**0 / 8])
    seasons = [series.waves * spectrum @ series.waves.T for spectrum in spectra]
    parts = np.stack([*kernels[:, :n_points, :n_points], *seasons, noise])
    mixes = _mixes(values, series.waves.size > 0)
    flat = parts.reshape(len(parts), -1)

    def whitened(mix: Floats) -> tuple[Floats, Floats]:
        root = linalg.cholesky((mix @ flat).reshape(noise.shape), lower=True, check_finite=False)
        return root, linalg.solve_triangular(root, values, lower=True, check_finite=False)

    log_likelihoods = np.array([_log_likelihood(*whitened(mix)) for mix in mixes])
    drawn = (
        special.softmax(log_likelihoods).cumsum().searchsorted((np.r_[:MEMBERS] + 0.5) / MEMBERS)
    )
    members, counts = np.unique(drawn, return_counts=True)
    answers = []
    for mix in mixes[members]:
        root, shocks = whitened(mix)
        inverse = linalg.solve_triangular(root, np.eye(n_points), lower=True)
        dual, latent = shocks @ inverse, np.tensordot(mix[: len(kernels)], kernels, 1)
        across = inverse @ latent[:n_points, n_points:]
        scale = shocks @ shocks / max(n_points - 3, 1)
        unknown = latent.diagonal()[n_points:] - np.square(across).sum(0)
        answers.append(
            (
                shocks @ across,
                scale * unknown.clip(min=0),
                mix[len(kernels) : -1] @ spectra * (dual @ series.waves),
                values - dual / np.square(inverse).sum(0),
                _surprise(series.times, root, shocks / scale**0.5),
            )
        )
    levels, variances, season, left_out, surprise = (
        np.average(part, axis=0, weights=counts) for part in zip(*answers, strict=True)
    )
    variances += np.average([(answer[0] - levels) ** 2 for answer in answers], 0, counts)
    return LevelForecast(centre + levels, variances * max(surprise, 1.0), season, centre + left_out)


def _straight_on(series: Series, times: Floats) -> LevelForecast:
    """Go on through the ends, with a slope that is as unsure as it is steep."""
    lapse, rise = np.ptp(series.times) or 1.0, series.values[-1] - series.values[0]
    steps, season = (times - series.times[-1]) / lapse, np.zeros(series.waves.shape[1])
    levels, variances = series.values[-1] + rise * steps, rise**2 * np.maximum(steps, steps**2)
    return LevelForecast(levels, variances, season, np.zeros_like(series.values))


def _kernels(times: Floats) -> Floats:
    """Return the covariances of a constant, a line, a walk, a wandering slope and a spell."""
    lags = np.abs(np.r_[1.0, times][:, None] - np.r_[1.0, times])
    faded = lags / SLOPE_MEMORY
    variograms = np.stack([lags**2, lags, 2 * SLOPE_MEMORY**2 * (faded + np.expm1(-faded))])
    from_the_end = (variograms[:, :1, 1:] + variograms[:, 1:, :1] - variograms[:, 1:, 1:]) / 2
    spell = np.exp(-lags[1:, 1:] / SPELL_LENGTH)
    return np.stack([np.ones_like(spell), *from_the_end, spell])


def _mixes(values: Floats, seasonal: bool) -> Floats:
    """Return the variances to try: of the `_kernels`, a smooth season, a sharp one and noise."""
    noise = np.square(np.diff(values, 2)).mean() / 6
    signal = float(np.clip(values.var() / max(noise, 1e-7 * values.var()), 1.0, None))
    slopes, bends = (0.0, 12 * signal), (0.0, *np.geomspace(3, 30 * signal, 4))
    seasons = signal * np.array([(0, 0), (0.02, 0), (1, 0), (0.2, 0.2)][: 4 if seasonal else 1])
    grid = product([100 * signal], slopes, WALKS, bends, SPELLS, seasons)
    mixes = np.array([(*others, *season, 1.0) for *others, season in grid])
    # What changes from one point to the next is the unit, whether it is noise or the walk.
    short = [2, 4, -1]
    mixes[:, short] /= 1 + mixes[:, [2]] / (3 * len(values))
    return mixes


def _log_likelihood(root: Floats, shocks: Floats) -> float:
    """With the common scale integrated out."""
    return float(-np.log(root.diagonal()).sum() - len(shocks) / 2 * np.log(shocks @ shocks))


def _surprise(times: Floats, root: Floats, shocks: Floats) -> float:
    """Return the squared error of forecasts from earlier origins, over what was expected of it.

    Row j of a Cholesky factor splits point j into the news of each earlier point, so the error
    of its forecast from before point k is the row's sum from k on.
    """
    errors = (root * shocks)[:, ::-1].cumsum(1)[:, ::-1]
    expected = np.square(root)[:, ::-1].cumsum(1)[:, ::-1]
    horizons = times[:, None] - times
    late = np.arange(len(times)) >= FIRST_ORIGIN * len(times)
    checked = (horizons >= 0) & (horizons <= LONGEST_CHECK) & late
    return float(np.mean(np.square(errors[checked]) / expected[checked]))
