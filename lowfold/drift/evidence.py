"""Two-sample tests, whose effects are all on one scale.

The scale is Fisher's information metric, in which a normal column whose mean moves by half a
deviation is 0.5 away, and two shares are Cohen's h apart. The tests are likelihood ratios, since
a normal approximation fails in the far tail that thousands of columns call for.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import special

from lowfold.arrays import Flags, Floats

FALSE_ALARMS = 0.01
"""The chance of an alarm on fresh rows that is allowed to all the columns together, and again to
the predictions, to the share off the manifold and to new codes."""
LEAST_DISTANCE = 0.2
"""A smaller change is no drift, however sure: it is under Cohen's small effect."""
NEGLIGIBLE = 0.1
"""A change must be surely larger than this, and not only larger than none."""


@dataclass(frozen=True)
class Evidence:
    distance: Floats
    drifted: Flags

    def __or__(self, other: "Evidence") -> "Evidence":
        return Evidence(np.maximum(self.distance, other.distance), self.drifted | other.drifted)

    def where(self, counts: Flags) -> "Evidence":
        return Evidence(self.distance * counts, self.drifted & counts)

    def strongest(self) -> "Evidence":
        """Shapes: (columns, tests) -> (columns, 1)."""
        distance = self.distance.max(-1, keepdims=True, initial=0)
        return Evidence(distance, np.asarray(self.drifted.any(-1, keepdims=True)))


@dataclass(frozen=True)
class TwoSamples:
    """Its methods take the training rows' figures and the batch's, and find nothing in a NaN."""

    n_training: Floats
    n_batch: Floats
    """Both count independent rows. Shapes: (columns, 1)."""
    level: float
    """The chance of a false alarm that is allowed to one column."""

    def among(self, training: Floats | float, batch: Floats | float) -> Self:
        """Return the test on these shares of the rows."""
        return replace(self, n_training=self.n_training * training, n_batch=self.n_batch * batch)

    def split(self, n_tests: int) -> Self:
        return replace(self, level=self.level / max(n_tests, 1))

    @np.errstate(all="ignore")
    def shares(self, before: Floats, now: Floats) -> Evidence:
        """Compare shares one by one. Shapes: (columns, tests) twice -> the same."""
        before, now = before.clip(0, 1), now.clip(0, 1)
        effect = 2 * abs(np.arcsin(before**0.5) - np.arcsin(now**0.5))
        ratio = self._ratio(before, now) + self._ratio(1 - before, 1 - now)
        n_tests = np.maximum((ratio > 0).sum(-1, keepdims=True), 1)
        # Chernoff's bound holds for a count of none or one too. What training never had can only
        # rise, and no amount of it is a slight change of something old.
        is_old = before > 0
        critical = 2 * np.log((1 + is_old) * n_tests / self.level)
        return _judge(
            effect, ratio, critical, 1 + 2 * np.log(n_tests), np.where(is_old, NEGLIGIBLE, 0.0)
        )

    @np.errstate(all="ignore")
    def mixes(self, before: Floats, now: Floats) -> Evidence:
        """Compare whole distributions. Shapes: (columns, bins) twice -> (columns, 1)."""
        effect = 2 * np.arccos(np.sqrt(before * now).sum(-1, keepdims=True).clip(max=1))
        ratio = self._ratio(before, now).sum(-1, keepdims=True)
        freedom = np.maximum((before + now > 0).sum(-1, keepdims=True) - 1, 1)
        critical = special.chdtri(freedom, self.level)
        return _judge(effect, ratio, critical, freedom + np.sqrt(2 * freedom))

    @np.errstate(all="ignore")
    def scores(self, before: Floats, now: Floats, scores: Floats) -> Evidence:
        """Compare the means of a score for each bin. Shapes: as for `mixes`."""

        def mean(shares: Floats, values: Floats) -> Floats:
            return np.asarray((shares * values).sum(-1, keepdims=True))

        def variance(shares: Floats) -> Floats:
            return mean(shares, (scores - mean(shares, scores)) ** 2)

        gap = mean(now - before, scores) ** 2
        ratio = gap / (variance(self._pooled(before, now)) * self._error)
        # The cap makes it exact where a rare bin carries the score.
        ratio = np.minimum(ratio, self._ratio(before, now).sum(-1, keepdims=True))
        effect = np.sqrt(gap / variance((before + now) / 2))
        return _judge(effect, ratio, float(special.chdtri(1, self.level)), 1)

    @np.errstate(all="ignore")
    def means(self, gap: Floats, before: Floats, now: Floats) -> Evidence:
        """Judge a gap between means, given the two variances. Shapes: all alike."""
        # Either sample may have missed a heavy tail that the other met, and the training rows'
        # variance is no guide to a few rows that are far out.
        variance = np.maximum(before, now)
        error = variance / self.n_training + np.maximum(before, now + gap**2) / self.n_batch
        critical = special.stdtrit(np.maximum(self.n_training - 1, 1), self.level / 2) ** 2
        # As the other effects do, it tops out where the samples share no values.
        effect = 2 * np.arccos(np.exp(-(gap**2) / (4 * (before + now))))
        return _judge(effect, gap**2 / error, np.asarray(critical), 1)

    @property
    def _error(self) -> Floats:
        return 1 / self.n_training + 1 / self.n_batch

    def _pooled(self, before: Floats, now: Floats) -> Floats:
        return (before / self.n_batch + now / self.n_training) / self._error

    def _ratio(self, before: Floats, now: Floats) -> Floats:
        """Return each bin's term of twice the log likelihood ratio, the G statistic."""
        pooled = self._pooled(before, now)
        training, batch = special.rel_entr(before, pooled), special.rel_entr(now, pooled)
        return np.asarray(2 * (self.n_training * training + self.n_batch * batch))


def _judge(
    effect: Floats,
    statistic: Floats,
    critical: Floats | float,
    by_chance: Floats | float,
    negligible: Floats | float = NEGLIGIBLE,
) -> Evidence:
    """`by_chance` is what the statistic usually comes to where nothing has changed."""
    is_known = np.isfinite(effect) & np.isfinite(statistic) & (statistic > by_chance)
    distance = np.where(is_known, effect * np.sqrt(1 - by_chance / statistic), 0.0)
    is_sure = statistic * (1 - negligible / effect) ** 2 > critical
    return Evidence(distance, is_sure & (distance >= LEAST_DISTANCE))
