"""Fits risk = floor + c n^-r to held-out risks at several numbers of rows.

A handful of noisy points rarely pins three constants down, so this weighs every (r, floor) on a
grid by how well it explains them. Where they say little, the intervals span the grid.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lowfold.arrays import Floats
from lowfold.errors import Notice
from lowfold.intervals import Interval

NO_RISK_CURVE = Notice("no_risk_curve", "There were too few rows, or too little time, for a curve.")
FORECAST_FACTORS = (2, 4, 10)
MOST_RATE = 3
EXPONENTS = np.arange(1, 50 * MOST_RATE + 1) / 50
FLOOR_SHARES = np.linspace(0, 0.999, 120)
"""The floor, as a share of the risk at the last point."""
NO_FLOOR = 0.5
"""The prior probability that the floor is too low to see. Few real curves show one."""
STRAY = 0.2
"""How far a point strays from the law for each e-fold that its risk is above the last point's.
With few rows a model is near chance, and its curve is not yet a power law."""
DRIFT = (0.02, 0.25)
"""How far a real curve strays from the law, in log risk: for each e-fold of rows beyond the
points, and for each e-fold that the risk is forecast to fall."""


@dataclass(frozen=True)
class RiskPoint:
    """The risk at one number of rows."""

    n: int
    """The number of rows learnt from."""
    risk: float
    """The risk on other rows."""
    lower: float | None
    """Its interval's lower end."""
    upper: float | None
    """Its interval's upper end."""

    @classmethod
    def at(cls, n: int, risk: Interval) -> Self:
        return cls(n, risk.estimate, risk.lower, risk.upper)

    def affine(self, slope: float, offset: float) -> Self:
        return self.at(self.n, Interval(self.risk, self.lower, self.upper).affine(slope, offset))


@dataclass(frozen=True)
class RiskCurve:
    """How the risk falls with more rows. For a policy, `risk` is its value."""

    points: list[RiskPoint]
    """What was measured."""
    exponent: Interval
    """r in risk = floor + c n^-r. An interval from near 0 to near 3 means that the points do not
    determine it."""
    theory_exponent: float
    """The theorem's r for this dimension: a worst case over targets of the assumed smoothness."""
    floor: Interval
    """The risk that no number of rows would remove. It is an extrapolation."""
    forecast: list[RiskPoint]
    """The risk expected with 2, 4 and 10 times the rows."""


def fit_risk_curve(
    points: Sequence[RiskPoint],
    log_covariance: Floats,
    theory_exponent: float,
    n_rows: int,
    confidence: float,
) -> RiskCurve:
    """Three or more `points` rise in n. `log_covariance` is that of their log risks."""
    sizes = np.array([point.n for point in points]) / points[-1].n
    observed = np.log(np.maximum([point.risk for point in points], 1e-300))
    rates, floors = (grid.ravel() for grid in np.meshgrid(EXPONENTS, FLOOR_SHARES))

    def shape(relative_sizes: Floats) -> Floats:
        falling = relative_sizes ** -rates[:, None]
        return np.asarray(np.log(floors[:, None] + (1 - floors[:, None]) * falling))

    # Each point also has the luck of its own training rows and seeds.
    luck = 0.02**2 + 0.3 / (sizes * points[-1].n) + (STRAY * (observed - observed[-1])) ** 2
    precision = np.linalg.inv(log_covariance + np.diag(luck))
    misfit = observed - shape(sizes)
    levels = misfit @ precision.sum(1) / precision.sum()
    misfit -= levels[:, None]
    distance = ((misfit @ precision) * misfit).sum(1)
    # Points that no curve of this form passes near are noisier than their covariance admits.
    inflation = max(distance.min() / max(len(points) - 3, 1), 1.0)
    # Rates above one are rare: that is the rate of a parametric model.
    weights = np.exp((distance.min() - distance) / (2 * inflation)) / np.maximum(rates, 1) ** 2
    weights *= np.where(floors == 0, NO_FLOOR, (1 - NO_FLOOR) / (len(FLOOR_SHARES) - 1))
    random = np.random.default_rng(0)
    drawn = random.choice(len(weights), 4000, p=weights / weights.sum())
    level = levels[drawn] + random.normal(size=len(drawn)) * (inflation / precision.sum()) ** 0.5

    def interval(values: Floats) -> Interval:
        return Interval(
            *np.quantile(values, [0.5, (1 - confidence) / 2, (1 + confidence) / 2]).tolist()
        )

    # A curve that ends steeper than 1/n may steepen further, as when classes can be told apart
    # without error. No power law foresees that, so its lower end goes by the steepest rate.
    is_plunging = observed[-1] - observed[-3] < np.log(sizes[-3])
    forecast = []
    for factor in FORECAST_FACTORS:
        ahead = factor * n_rows / points[-1].n
        change = shape(np.array([ahead]))[drawn, 0]
        drift = random.normal(size=len(drawn)) * (DRIFT[0] * np.log(ahead) - DRIFT[1] * change)
        risk = interval(np.exp(level + change + drift))
        if is_plunging and risk.lower is not None:
            risk = replace(risk, lower=min(risk.lower, points[-1].risk * ahead**-MOST_RATE))
        forecast.append(RiskPoint.at(factor * n_rows, risk))
    floor = interval(np.exp(level) * floors[drawn])
    return RiskCurve(list(points), interval(rates[drawn]), theory_exponent, floor, forecast)
