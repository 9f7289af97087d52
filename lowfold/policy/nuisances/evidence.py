"""How far the rows bear out one model over a steadier one."""

from collections.abc import Callable

import numpy as np
from scipy import optimize, special

from lowfold.arrays import Floats, Integers
from lowfold.intervals import Averager

DOUBTED, TRUSTED = 1.5, 3.0
"""A gain of so many standard errors earns a model no say, and its full say. Lower lets the luck of
the folds into the estimates, and higher leaves more confounding to the steadier model."""


def credence(gains: Floats, groups: Integers, doubt: float) -> float:
    """Go from 0 to 1 as the rows' gains stand out, with no jump for a seed to cross.

    `doubt` joins the standard error of the mean gain, so one as small counts for nothing.
    """
    rows = Averager(np.ones(len(gains)), groups, 0.95)
    error = np.hypot(rows.standard_error(gains), doubt)
    error *= rows.critical_value / -special.ndtri(rows.tail)
    return float(np.interp(rows.mean(gains) / error, [DOUBTED, TRUSTED], [0, 1]))


def mixed(
    steady: Floats,
    other: Floats,
    losses: Callable[[Floats], Floats],
    groups: Integers,
    doubt: float,
) -> Floats:
    """Move the steady scores to their best mix with the other's, as far as its gain is credible."""
    step = other - steady
    best = optimize.minimize_scalar(
        lambda share: losses(steady + share * step).mean(), bounds=(0, 1), options={"xatol": 0.01}
    ).x
    gains = losses(steady) - losses(steady + best * step)
    return np.asarray(steady + best * credence(gains, groups, doubt) * step)
