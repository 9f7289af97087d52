"""Writes one column of a relation as a formula in the others, and checks it in every row."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from scipy import special

from lowfold.arrays import Floats
from lowfold.distribution.rules.cells import on_grid, rounding_width
from lowfold.distribution.rules.null_vectors import regress
from lowfold.distribution.rules.survey import SAMPLE_ROWS, Survey, is_convincing

DOUBLE = 1e-13
"""The relative error of exact arithmetic."""
SLACK = 1.25
"""Weights that are estimated take a cell this much beyond its rounding."""
OWN_ROUNDING, ALL_ROUNDING = 0.45, 0.1
"""The share of a column's deviation that its own rounding may be, and that of all the parts."""
FINE = 8
"""Whole numbers that vary by less are counts, and were not rounded."""
PLAIN, PLAIN_DIGITS = 0.05, 6
"""A plain weight has an error under this share of its last digit, and at most so many digits."""
FEWEST_ON_GRID = 0.2
"""A formula that lands between a column's steps has those rows dropped, if this share is left."""


class Number(NamedTuple):
    value: float
    n_digits: int
    is_plain: bool = True
    """Whether it has fewer digits than chance would give it."""


@dataclass(frozen=True)
class Formula:
    column: str
    parts: tuple[str, ...]
    weights: tuple[float, ...]
    """Or for a product, powers."""
    constant: float
    """Or for a product, the factor."""
    is_product: bool
    is_rounded: bool
    tolerance: float
    misfit: float
    """How far real cells are off it, in halves of the column's step."""
    is_plain: bool
    """Whether all the weights are."""
    n_digits: int
    merit: tuple[float, ...]
    """The formula of most merit decides which of a relation's columns is derived."""


def simplest(value: float, within: float, error: float = 0.0) -> Number:
    """Return the number of fewest digits, or such a number's reciprocal, that is near enough."""
    if abs(value) <= within:
        return Number(0.0, 0)
    for n_digits in range(1, 15):
        near = [float(f"{value:.{n_digits}g}"), 1 / float(f"{1 / value:.{n_digits}g}")]
        if n_digits == 2 and abs(value) < 10:
            near.append(float(Fraction(value).limit_denominator(12)))
        for number in near:
            if abs(number - value) <= within:
                is_plain = max(within, error) < PLAIN * 10.0 ** (1 - n_digits) * abs(value)
                return Number(number, 0 if abs(number) == 1 else n_digits, is_plain)
    return Number(value, 15, False)


def step_of(survey: Survey, name: str) -> float:
    """Return the width that a column's cells may have been rounded to."""
    steps = survey.steps(name)
    return 1 / steps if steps else rounding_width(survey.cells[name])


class Relation:
    """Some columns, in the rows that have them all."""

    def __init__(self, survey: Survey, names: Sequence[str]) -> None:
        rows = survey.matrix(names, slice(None))
        whole = ~np.isnan(rows).any(1)
        self.survey, self.names, self.rows = survey, list(names), rows[whole]
        counted = np.flatnonzero(whole & survey.independent(*rows.T))
        self.sample = rows[np.random.default_rng(0).permutation(counted)[:SAMPLE_ROWS]]
        self.widths = np.array([step_of(survey, name) for name in names])
        deviations = self.sample.std(0)
        is_count = (self.widths == 1) & (deviations < FINE)
        self.errors = np.where(is_count, 0.0, self.widths / 2)

    def as_sum(self, j: int) -> Formula | None:
        parts, cells, own = np.delete(self.rows, j, 1), self.rows[:, j], self.widths[j] / 2
        fits = []
        for numbers in self._weights(j):
            weights = np.array([number.value for number in numbers])
            residuals = cells - parts @ weights
            middle, spread = (residuals.max() + residuals.min()) / 2, np.ptp(residuals) / 2
            exact = DOUBLE * float(np.abs(parts).max(0) @ np.abs(weights) + abs(middle))
            loose = own + np.delete(self.errors, j) @ np.abs(weights)
            # Two columns that are a step apart at most are no rounding of each other.
            drift = np.abs(np.abs(weights) - 1).max() * np.ptp(cells)
            is_alike = len(weights) == 1 and self.widths[0] == self.widths[1] and drift < 4 * own
            rooms = [exact] if is_alike else [exact, own + exact, SLACK * own, loose + exact]
            if weights.all() and spread <= max(rooms):
                tier = next(i for i, room in enumerate(rooms) if spread <= room)
                constant = simplest(middle, 0.9 * (rooms[tier] - spread) + exact).value
                if tier and abs(middle) + spread <= SLACK * own:
                    constant = 0.0
                elif tier and abs(constant) == own:
                    constant *= 1 - 1e-9  # Cells are rounded down, or up, so a whole one stays.
                fits.append((tier, numbers, constant, spread, exact))
                if tier <= bool(self.survey.steps(self.names[j])):
                    break
        if not fits:
            return None
        _, numbers, constant, spread, exact = min(fits, key=lambda fit: fit[0])
        return self._judged(j, numbers, constant, False, spread, exact)

    def _weights(self, j: int) -> Iterator[list[Number]]:
        """Yield least squares weights, plainest first. Those with no constant are the surer."""
        centred = self.sample - self.sample.mean(0)
        fits = [regress(np.delete(rows, j, 1), rows[:, [j]]) for rows in (centred, self.sample)]
        for fit, share in ((0, 1.0), (1, 1.0), (1, 0.2), (0, 0.2), (0, 0.0)):
            yield [
                simplest(weight, error * share + DOUBLE * abs(weight), error)
                for weight, error in np.hstack(fits[fit]).tolist()
            ]

    def as_product(self, j: int) -> Formula | None:
        logs = np.log(np.abs(self.sample[self.sample.all(1)]))
        if len(logs) <= logs.shape[1] + 2:
            return None
        logs -= logs.mean(0)
        fitted = regress(np.delete(logs, j, 1), logs[:, [j]])[0][:, 0]
        powers = np.round(fitted)
        if not np.isin(np.abs(powers), (1, 2)).all() or np.abs(fitted - powers).max() > 0.2:
            return None
        parts, cells = np.delete(self.rows, j, 1), self.rows[:, j]
        with np.errstate(all="ignore"):
            product = np.prod(parts**powers, axis=1)
            relative = np.nan_to_num(np.delete(self.errors, j) / np.abs(parts), posinf=0)
        if powers.tolist() == [1] or not np.isfinite(product).all():
            return None
        slope, error = (float(v[0, 0]) for v in regress(product[:, None], cells[:, None]))
        factor = simplest(slope, error + DOUBLE * abs(slope)).value
        misfits, exact = np.abs(cells - factor * product), DOUBLE * np.abs(cells).max()
        loose = self.widths[j] / 2 + np.abs(cells) * (relative @ np.abs(powers))
        if (misfits > SLACK * loose + exact).any():
            return None
        numbers = [Number(power, int(abs(power) > 1)) for power in powers.tolist()]
        return self._judged(j, numbers, factor, True, misfits.max(), exact)

    def _judged(
        self,
        j: int,
        numbers: Sequence[Number],
        constant: float,
        is_product: bool,
        spread: float,
        exact: float,
    ) -> Formula | None:
        """`spread` is how far real cells are off, and `exact` how far arithmetic takes them."""
        name, cells, own = self.names[j], self.sample[:, j], self.widths[j] / 2
        weights = np.array([number.value for number in numbers])
        is_exact, is_own = spread <= exact, spread <= SLACK * own + exact
        if not is_exact and spread > (OWN_ROUNDING if is_own else ALL_ROUNDING) * cells.std():
            return None
        quality = 2 if is_own else 1
        if is_exact:
            share = self._share_on_grid(j, weights, constant, is_product, exact)
            if share < (1 if is_product else FEWEST_ON_GRID):
                return None
            quality = 2 if share == 1 else 0
        digits = [number.n_digits for number in numbers]
        # A shuffled column fits in one of its arrangements. Each digit is a further try.
        counts = np.unique(np.round(cells / (2 * max(spread, own))), return_counts=True)[1]
        surprise = special.gammaln(len(cells) + 1) - special.gammaln(counts + 1).sum()
        surprise -= len(self.names) * math.log(len(self.survey.numbers)) - math.lgamma(len(digits))
        if not is_convincing(surprise - sum(1 + 4 * n for n in digits), len(cells)):
            return None
        parts_names = tuple(n for n in self.names if n != name)
        is_date = self.survey.types[name] == "datetime"
        merit = (quality, is_date, is_exact and weights.min() > 0, float(cells.std() / own))
        tolerance = float(10 * exact + (0 if is_exact else own))
        return Formula(
            name,
            parts_names,
            tuple(weights.tolist()),
            float(constant),
            is_product,
            not is_exact,
            tolerance,
            float(spread / own),
            all(number.is_plain and number.n_digits <= PLAIN_DIGITS for number in numbers),
            sum(digits),
            merit,
        )

    def _share_on_grid(
        self, j: int, weights: Floats, constant: float, is_product: bool, exact: float
    ) -> float:
        """Return how often the formula gives a possible cell from parts that never met."""
        parts = np.random.default_rng(0).permuted(np.delete(self.sample, j, 1), axis=0)
        with np.errstate(all="ignore"):
            new = constant * (parts**weights).prod(1) if is_product else parts @ weights + constant
            misfits = np.abs(on_grid(new, self.survey.steps(self.names[j])) - new)
        return float(np.mean(misfits <= 4 * exact + DOUBLE * np.abs(new)))
