"""How a target's variance grows with its mean, from the errors of a quick fit."""

from dataclasses import dataclass

import numpy as np
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, principal_axes

MOST_AXES = 24
"""A wide table is read by so many principal axes."""
WIDE = 48
N_BENDS = 96
"""Random smooth features beside the inputs. More leave less signal among the errors."""
PENALTIES = 10.0 ** np.arange(-6, 1)
ROOTS = np.array([1.0, 0.5, 0.1])
"""The scale on which a target is simplest is not known, so these powers of it are each fitted."""
ROWS_A_BIN, FEWEST_BINS, MOST_BINS = 40, 5, 12
SURE = 3.0
"""Standard errors of rank correlation, from which the fit is taken to know something."""


@dataclass(frozen=True)
class VarianceLaw:
    power: float = 0.0
    """The p for which the variance grows as the mean to the power p."""
    error: float = np.inf
    """Its standard error: infinite where the features tell nothing of the mean."""
    dispersion: float = np.nan
    """The variance over the mean, which is one for Poisson counts."""


def pilot_features(rows: Tensor) -> Floats:
    """Return the inputs or a wide table's axes, curves of each, and random bends of them all."""
    inputs = rows.cpu().float() - rows.cpu().float().mean(0)
    if inputs.shape[1] > WIDE:
        inputs = inputs @ principal_axes(inputs, MOST_AXES)[0]
    plain = inputs.double().numpy()
    plain = plain[:, np.ptp(plain, axis=0) > 0]
    scores = stats.norm.ppf(stats.rankdata(plain, axis=0) / (len(plain) + 1))
    plain, scores = (stats.zscore(part) / max(part.shape[1], 1) ** 0.5 for part in (plain, scores))
    random = np.random.default_rng(0)
    turned = plain @ random.normal(size=(plain.shape[1], N_BENDS))
    bends = np.cos(turned + random.uniform(0, 2 * np.pi, N_BENDS)) * (2 / N_BENDS) ** 0.5
    curves = [scores, plain**2, plain**3 / 2, 0.3 * np.abs(scores)]
    return np.hstack([plain, *(curves if inputs.shape[1] == rows.shape[1] else []), bends])


def variance_law(
    features: Floats, values: Floats, exposure: Floats, weights: Floats
) -> VarianceLaw:
    """Sort the rows by a fit that left each out, and regress the bins' log variance on log mean.

    Shapes: (rows, features), and (rows,) for the others.
    """
    rates, shares = values / exposure, exposure * weights / (exposure * weights).mean()
    if len(rates) < FEWEST_BINS * 4 or not np.ptp(rates):
        return VarianceLaw()
    unit = np.average(rates, weights=shares)
    rates = rates / unit
    fits = _left_out(features, rates[:, None] ** ROOTS, shares).clip(0) ** (1 / ROOTS)
    skill = max(np.mean(_centred_ranks(fit) * _centred_ranks(rates)) for fit in fits.T)
    if skill * len(rates) ** 0.5 < SURE:
        return VarianceLaw(dispersion=float(np.mean((rates - 1) ** 2 * exposure) * unit))
    by_root = (_binned(fit, rates, exposure, shares) for fit in fits.T)
    means, variances, spreads = min(by_root, key=lambda bins: np.log(bins[1] + 1e-12).mean())
    means, variances, spreads = (part[variances > 0] for part in (means, variances, spreads))
    if len(np.unique(means)) < 3:
        return VarianceLaw()
    logs = np.log(means), np.log(variances)
    # What the fit misses is mostly in the top bin, which a median of slopes ignores.
    power = stats.theilslopes(logs[1], logs[0]).slope
    # A few bins may lie on a line by luck, and each bin's own doubt then says more.
    least = np.sqrt(np.mean((spreads / variances) ** 2) / len(rates)) / logs[0].std()
    error = max(stats.linregress(*logs).stderr, least)
    return VarianceLaw(float(power), float(error), float(np.median(variances / means) * unit))


def _centred_ranks(values: Floats) -> Floats:
    return np.asarray((stats.rankdata(values) / (len(values) + 1) - 0.5) * 12**0.5)


def _binned(fit: Floats, rates: Floats, exposure: Floats, shares: Floats) -> Floats:
    """Return each bin's mean rate, and the mean and spread of its squared errors about a line."""
    bins, n_bins = [], min(max(len(rates) // ROWS_A_BIN, FEWEST_BINS), MOST_BINS)
    for rows in np.array_split(fit.argsort(), n_bins):
        roots, line = np.sqrt(shares[rows]), np.vander(fit[rows], 2)
        slopes = np.linalg.lstsq(line * roots[:, None], rates[rows] * roots)[0]
        squares = (rates[rows] - line @ slopes) ** 2 * exposure[rows]
        bins.append((np.average(rates[rows], weights=shares[rows]), squares.mean(), squares.std()))
    return np.array(bins).T


def _left_out(features: Floats, responses: Floats, weights: Floats) -> Floats:
    """Return ridge's leave-one-out predictions of each response, at its best penalty."""
    roots, centres = np.sqrt(weights)[:, None], weights @ responses / len(weights)
    design = (features - weights @ features / len(weights)) * roots
    values, vectors = np.linalg.eigh(design.T @ design)
    basis, centred = design @ vectors, (responses - centres) * roots
    misses = []
    for penalty in PENALTIES * len(design):
        shrunk = basis / (values + penalty)
        leverage = (shrunk * basis).sum(1, keepdims=True)
        misses.append((centred - shrunk @ (basis.T @ centred)) / (1 - leverage).clip(1e-9))
    best = np.square(misses).sum(1).argmin(0)
    return np.asarray(responses - np.array(misses)[best, :, np.arange(len(best))].T / roots)
