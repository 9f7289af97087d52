"""The loss that a regression's `loss` names, and the one that suits its targets under `auto`."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats
from torch import Tensor

from lowfold.arrays import Floats, spread_rows
from lowfold.losses.absolute import AbsoluteError
from lowfold.losses.poisson import PoissonDeviance
from lowfold.losses.protocol import Loss
from lowfold.losses.squared import SquaredError
from lowfold.losses.tweedie import TweedieDeviance
from lowfold.losses.variance import VarianceLaw, pilot_features, variance_law

LossName = Literal["auto", "squared", "absolute", "poisson", "tweedie"]

PILOT_ROWS, PILOT_TARGETS = 2000, 8
"""What the variance is measured on. More would settle close cases, where the choice hardly
matters."""
FEWEST_AMOUNTS = 20
"""Fewer values cannot show how their errors grow."""
NARROW = 0.3
"""With a standard deviation under this share of the mean, a log link is nearly a line."""
SKEWED = 1.25
"""From this skewness on a target is taken for an amount, unless its errors show otherwise."""
ADDITIVE, PROPORTIONAL = 0.7, 1.25
"""Variance powers: clearly under the first, a skewed target keeps squared error, and clearly over
the second, any other leaves it."""
DISPERSIONS = (0.6, 2.5)
"""Whole numbers whose variance is within these multiples of their mean are Poisson counts. The
upper allows for what the quick fit misses."""
POWERS, POWERS_WITH_ZEROS = (1.1, 1.95), (1.1, 1.7)
"""Near 2, a zero would pull its mean down without end."""
USUAL_POWER, USUAL_POWER_WITH_ZEROS, POWER_DOUBT = 1.9, 1.5, 0.3
"""A normal prior on the power."""


@dataclass(frozen=True)
class _Amount:
    """One target that is never negative."""

    rates: Floats
    whole: bool
    law: VarianceLaw

    @property
    def is_count(self) -> bool:
        near = DISPERSIONS[0] <= self.law.dispersion <= DISPERSIONS[1]
        return self.whole and near and self.law.power + 2 * self.law.error > ADDITIVE

    @property
    def wants_log_link(self) -> bool:
        if self.is_count:
            return True
        if stats.skew(self.rates / self.rates.mean()) >= SKEWED:
            return self.law.power + self.law.error > ADDITIVE
        return self.law.power - 2 * self.law.error > PROPORTIONAL

    @property
    def power(self) -> float:
        has_zeros = self.rates.min() == 0
        usual = USUAL_POWER_WITH_ZEROS if has_zeros else USUAL_POWER
        trust = 1 / (1 + (self.law.error / POWER_DOUBT) ** 2)
        limits = POWERS_WITH_ZEROS if has_zeros else POWERS
        return float(np.clip(usual + trust * (self.law.power - usual), *limits))

    @property
    def shift(self) -> float:
        """The more zeros, the nearer they are put to the other values."""
        zeros = self.rates == 0
        if not zeros.any():
            return 0.0
        return float(np.quantile(self.rates[~zeros], zeros.mean() / 2) / 2 / self.rates.mean())


def choose_loss(
    name: LossName, truth: Floats, exposure: Floats | None, rows: Tensor, weights: Floats
) -> Loss:
    """Return the loss, with its own parameters estimated.

    Shapes: (rows, targets) in the user's units, (rows,), (rows, encoded inputs), (rows,).
    """
    if name in ("squared", "absolute"):
        return SquaredError() if name == "squared" else AbsoluteError()
    if name == "auto" and not all(_may_be_amount(values, exposure) for values in truth.T):
        return SquaredError()
    amounts = _amounts(truth, exposure, rows, weights)
    if not amounts:
        return PoissonDeviance() if name == "poisson" else TweedieDeviance()
    if name == "auto" and exposure is None and not all(a.wants_log_link for a in amounts):
        return SquaredError()
    shift = max(amount.shift for amount in amounts)
    if name == "poisson" or (name == "auto" and all(amount.is_count for amount in amounts)):
        return PoissonDeviance(shift=shift)
    return TweedieDeviance(round(min(amount.power for amount in amounts), 2), shift)


def _may_be_amount(values: Floats, exposure: Floats | None) -> bool:
    if values.min() < 0 or values.min() == values.max():
        return False
    if exposure is not None:
        return True
    inner, values = (values > values.min()) & (values < values.max()), values / values.max()
    return bool(
        len(values) >= FEWEST_AMOUNTS and inner.any() and values.std() > NARROW * values.mean()
    )


def _amounts(
    truth: Floats, exposure: Floats | None, rows: Tensor, weights: Floats
) -> list[_Amount]:
    """Describe some of the targets. One that no log link could learn is left to be refused."""
    exposure = np.ones(len(truth)) if exposure is None else exposure
    some = spread_rows(len(truth), PILOT_ROWS).numpy()
    features = pilot_features(rows[some])
    return [
        _Amount(
            values / exposure,
            bool((values % 1 == 0).all()),
            variance_law(features, values[some], exposure[some], weights[some]),
        )
        for values in truth.T[spread_rows(truth.shape[1], PILOT_TARGETS).numpy()]
        if values.min() >= 0 and values.max() > 0
    ]
