"""Judges a generator network, while it trains, by the rows that are held out to stop it."""

import math
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import squared_distances
from lowfold.control import Control, CurvePoint
from lowfold.distribution.disclosure.neighbours import find_nearest
from lowfold.distribution.distances import mean_discrepancy, wasserstein
from lowfold.distribution.generator import GeneratorNetwork

SAMPLE_ROWS, STOPPING_ROWS = 400, 1200
"""Generated rows behind a passing figure, and behind a choice between two generators."""
N_SAMPLES, SEARCHED_ROWS = 4, 2000
ABOVE_FLOOR = ((mean_discrepancy, 2.0), (wasserstein, 1.15))
"""The multiples of real rows' distance that are beyond chance. The critic mends misplaced mass,
which the smooth metric sees. It does not mend blur, which only Wasserstein-1 does."""
COPYING = 0.55
"""The share of pairs in which the generated row may be the nearer, beyond one standard error."""
NEIGHBOURED_ROWS = 8192
"""Learnt rows that are searched for copies. The networks are too small to memorise more."""


@dataclass(frozen=True)
class Validation:
    """Every generator is given the same draws, so that their differences are not chance."""

    rows: Tensor
    held_out: Tensor
    control: Control
    curve: list[CurvePoint] = field(default_factory=list)

    def note(self, generator: GeneratorNetwork, step: int) -> CurvePoint:
        """Add a point to the training curve."""
        generated, size = self._sample(generator, SAMPLE_ROWS), len(self.held_out[:SAMPLE_ROWS])
        distances = (wasserstein(generated, real[:size]) for real in (self.rows, self.held_out))
        self.curve.append(CurvePoint(step, *distances))
        return self.curve[-1]

    def distance(self, generator: GeneratorNetwork) -> float:
        return wasserstein(self._sample(generator, STOPPING_ROWS), self.held_out)

    def is_above_floor(self, generator: GeneratorNetwork) -> bool:
        """Say whether generated rows are clearly further than learnt ones from those held out."""
        n_rows, held_out = N_SAMPLES * SAMPLE_ROWS, self.held_out[:SAMPLE_ROWS]
        generated = self._sample(generator, n_rows)
        real = self.rows[self.control.random("floor").integers(len(self.rows), size=n_rows)]
        return all(
            sum(distance(sample, held_out) for sample in generated.split(SAMPLE_ROWS))
            > multiple * sum(distance(sample, held_out) for sample in real.split(SAMPLE_ROWS))
            for distance, multiple in ABOVE_FLOOR
        )

    def is_copying(self, generator: GeneratorNetwork) -> bool:
        """Say whether generated rows tend to lie nearer a learnt row than held-out rows do.

        Held-out rows that lie far out by chance would give that at every step, so the membership
        test must agree.
        """
        mean = generator.space.mean
        learnt = self.rows[:NEIGHBOURED_ROWS] - mean
        generated, fresh = (
            squared_distances(rows - mean, learnt).amin(1)
            for rows in (self._sample(generator, SAMPLE_ROWS), self.held_out[:SAMPLE_ROWS])
        )
        standard_error = 1 / math.sqrt(12 * len(fresh))
        nearer = float(torch.lt(generated[:, None], fresh).float().mean())
        return nearer > COPYING + standard_error and self.membership_auc(generator) > COPYING

    def membership_auc(self, generator: GeneratorNetwork) -> float:
        """Return how often a learnt row has generated rows closer by than a held-out row has."""
        learnt = self.rows[:SAMPLE_ROWS]
        real, generated = (
            ((rows - generator.space.mean) @ generator.space.lift).cpu()
            for rows in (
                torch.cat([learnt, self.held_out[:SAMPLE_ROWS]]),
                self._sample(generator, SEARCHED_ROWS),
            )
        )
        closeness = find_nearest(real, np.arange(len(real)), generated, []).closeness
        return float(np.mean(closeness[: len(learnt), None] > closeness[len(learnt) :]))

    def _sample(self, generator: GeneratorNetwork, n_rows: int) -> Tensor:
        return generator(n_rows, self.control.random("validation"))
