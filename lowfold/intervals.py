"""Confidence intervals for averages over held-out rows, which may be weighted and grouped."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats, Integers


@dataclass(frozen=True)
class Interval:
    """An estimate with its confidence interval."""

    estimate: float
    """The measured value."""
    lower: float | None
    """The lower end, or null where there are too few rows for one."""
    upper: float | None
    """The upper end, or null where there are too few rows for one."""

    def root(self) -> "Interval":
        if self.lower is None or self.upper is None:
            return Interval(self.estimate**0.5, None, None)
        return Interval(self.estimate**0.5, self.lower**0.5, self.upper**0.5)

    def affine(self, slope: float, offset: float = 0.0) -> "Interval":
        """Return the interval for slope × value + offset."""
        ends = [None if end is None else slope * end + offset for end in (self.lower, self.upper)]
        return Interval(slope * self.estimate + offset, *(ends if slope >= 0 else ends[::-1]))


class Averager:
    """Averages per-row values, counting the rows of one group as a single observation.

    A group is any set of rows whose errors may go together, such as a stretch of time.
    `inflation` multiplies every variance, for errors that go together in ways that no group shows.
    `slack` is how many groups' shares of a mean loss join its standard error, whatever the spread.
    """

    def __init__(
        self,
        weights: Floats,
        groups: Integers,
        confidence: float,
        inflation: float = 1.0,
        slack: float = 0.0,
    ) -> None:
        self.shares = weights / weights.sum()
        self.confidence, self.inflation, self.slack = confidence, inflation, slack
        self.tail = (1 - confidence) / 2
        self._groups = np.unique(groups, return_inverse=True)[1]
        group_shares = np.bincount(self._groups, self.shares)
        self.n_groups = len(group_shares)
        self.n_effective = float(1 / np.square(group_shares).sum())

    def among(self, marks: Flags) -> "Averager":
        """Return the averager of the marked rows alone."""
        return Averager(
            self.shares[marks], self._groups[marks], self.confidence, self.inflation, self.slack
        )

    def mean(self, values: Floats) -> float:
        return float(self.shares @ values)

    def group_deviations(self, values: Floats) -> Floats:
        """Return each group's part in the mean's error; their squares sum to its variance."""
        deviations = np.bincount(self._groups, self.shares * (values - self.mean(values)))
        excess = self.inflation * self.n_groups / max(self.n_groups - 1, 1)
        return np.asarray(deviations * excess**0.5)

    def standard_error(self, values: Floats) -> float:
        return float(np.linalg.norm(self.group_deviations(values)))

    def pair_products(self, values: Floats) -> float:
        """Return the sum of the products of two different rows' values within each group."""
        return float(np.square(np.bincount(self._groups, values)).sum() - np.square(values).sum())

    @property
    def critical_value(self) -> float:
        """Student's t for two sides."""
        return float(special.stdtrit(max(self.n_effective - 1, 1), 1 - self.tail))

    def signed(self, values: Floats, unseen: float = 0.0) -> Interval:
        """Return the interval for a mean that may take either sign.

        `unseen` is a standard error to add for outcomes too rare to have shown in these rows.
        """
        mean = self.mean(values)
        if self.n_groups < 2:
            return Interval(mean, None, None)
        margin = self.critical_value * float(np.hypot(self.standard_error(values), unseen))
        return Interval(mean, mean - margin, mean + margin)

    def positive(self, values: Floats) -> Interval:
        """Return the interval for a mean of losses.

        A sample of skewed losses that misses the rare large ones has both a low mean and a low
        spread, so a symmetric interval falls short above. This one treats the mean as a scaled
        chi-squared variable with the measured spread, and reaches further up than down.
        """
        mean = self.mean(values)
        if self.n_groups < 2:
            return Interval(mean, None, None)
        unseen = self.slack * mean / self.n_effective
        error = float(np.hypot(self.standard_error(values), unseen))
        error *= self.critical_value / -special.ndtri(self.tail)
        if mean <= 0 or error <= 1e-9 * mean:
            return Interval(mean, mean, mean)
        freedom = max(2 * (mean / error) ** 2, 1.0)
        lower, upper = mean * freedom / special.chdtri(freedom, [self.tail, 1 - self.tail])
        return Interval(mean, min(float(lower), mean), float(upper))

    def proportion(
        self, values: Floats, most_trials: float = np.inf, trust_spread: bool = True
    ) -> Interval:
        """Return the interval for a mean that lies in [0, 1]; it stays open when no row errs.

        This is Clopper and Pearson's, for the number of trials that would give the same spread,
        and fewer where few groups measure it (Korn and Graubard, 1998). `most_trials` stands in
        where there is no spread, and also bounds the number unless the spread is trusted.
        """
        mean = min(max(self.mean(values), 0.0), 1.0)
        if self.n_groups < 2:
            return Interval(mean, None, None)
        error = self.standard_error(values)
        trials = min(most_trials, self.n_effective)
        if error > 1e-12:
            trials = mean * (1 - mean) / error**2
            trials *= float(special.stdtrit(len(values) - 1, self.tail) / self.critical_value) ** 2
            trials = trials if trust_spread else min(trials, most_trials)
        hits, misses = mean * trials, (1 - mean) * trials
        lower = special.betaincinv(hits, misses + 1, self.tail) if hits > 1e-9 else 0.0
        upper = special.betaincinv(hits + 1, misses, 1 - self.tail) if misses > 1e-9 else 1.0
        return Interval(mean, float(lower), float(upper))
