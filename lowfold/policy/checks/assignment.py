"""Which action each row got, and how much independent evidence those choices hold."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from lowfold.arrays import Floats, Integers
from lowfold.errors import quoted
from lowfold.spelling import Label

NOTABLE = 0.005
"""How often a family of tests may warn of a log with no fault, however many columns it has."""
CONCLUSIVE = 2e-4
"""The same for failing the job."""
ROUNDING = 0.005
"""What a stated share may be off by, for having been written with two decimals."""


@dataclass(frozen=True)
class Assignment:
    labels: tuple[Label, ...]
    arms: Integers
    """Each row's position among the labels, which for doses are in order."""
    groups: Integers
    ordered: bool = False
    weights: Floats | None = None
    """Inverse propensities, where the user stated some that vary from row to row."""

    def take(self, rows: Integers) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, arms=self.arms[rows], groups=self.groups[rows], weights=weights)

    def named(self, arm: int) -> str:
        return f"{'a dose of about' if self.ordered else 'the action'} {quoted(self.labels[arm])}"

    @cached_property
    def shares(self) -> Floats:
        return np.bincount(self.arms, minlength=len(self.labels)) / len(self.arms)

    @cached_property
    def correlation(self) -> float:
        """How far two rows of one group share their action: 0 by chance, and 1 always."""

        def pairs(keys: Integers) -> int:
            return int(np.square(np.bincount(pd.factorize(keys)[0])).sum()) - len(keys)

        chance = np.square(self.shares).sum()
        alike = pairs(self.groups * len(self.labels) + self.arms) / max(pairs(self.groups), 1)
        return max(float((alike - chance) / max(1 - chance, 1e-12)), 0.0)

    def design_effects(self, columns: Floats) -> Floats:
        """Return how much groups multiply the variance of each column's sum over an action."""
        if not self.correlation:
            return np.ones(columns.shape[1])
        n_rows = len(self.arms)
        members = sparse.csr_array((np.ones(n_rows), (self.groups, np.arange(n_rows))))
        ratios = np.square(np.asarray(members @ columns)).sum(0) / (
            np.square(columns).sum(0) + 1e-12
        )
        return np.asarray(1 + self.correlation * np.maximum(ratios - 1, 0))

    @cached_property
    def n_effective(self) -> float:
        return len(self.arms) / float(self.design_effects(np.ones((len(self.arms), 1)))[0])

    def chance_of(self, stated: Floats) -> float:
        """Return a p-value for the actions' shares against these, which may have been rounded."""
        slack = np.minimum(ROUNDING, stated / 2)
        nearest = np.clip(self.shares, stated - slack, stated + slack)
        deviances = special.rel_entr(self.shares, nearest)
        deviances += special.rel_entr(1 - self.shares, 1 - nearest)
        n_tests = len(stated) if len(stated) > 2 else 1
        return n_tests * float(special.chdtrc(1, 2 * self.n_effective * max(deviances.max(), 0)))

    @property
    def is_even(self) -> bool:
        """Whether named actions have equal shares, as in most trials and few other logs."""
        equal = (self.shares > 0) / np.count_nonzero(self.shares)
        return not self.ordered and self.chance_of(equal) > NOTABLE
