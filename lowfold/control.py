"""How a caller steers a fit and hears from it."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Literal, Self

import numpy as np

from lowfold.errors import Notice

Effort = Literal["fast", "standard", "thorough"]


@dataclass(frozen=True)
class CurvePoint:
    """The losses at one step of training."""

    step: int
    """The number of optimiser steps taken."""
    train: float
    """The loss on the rows being learnt: squared error in the target's units, or log loss."""
    validation: float
    """The same loss on rows that each network did not learn from."""


@dataclass(frozen=True)
class Progress:
    """One report from a running fit."""

    fraction: float
    stage: str
    point: CurvePoint | None = None


Reporter = Callable[[Progress], None]


@dataclass(frozen=True)
class Control:
    """Where a fit runs, how hard it tries, when it must end and whom it tells."""

    device: str = "cpu"
    seed: int = 0
    effort: Effort = "standard"
    deadline: float = math.inf
    """A reading of `time.monotonic`."""
    report: Reporter = lambda progress: None
    stage: str = "starting"
    span: tuple[float, float] = (0.0, 1.0)
    """The stretch of the whole job's progress that this part covers."""
    cut_short: set[str] = field(default_factory=set)
    """The stages that did less than planned to meet the deadline. All parts share it."""

    def part(self, start: float, stop: float, stage: str | None = None) -> Self:
        """Begin the part from `start` to `stop` of this one, with its share of the time left."""
        now = time.monotonic()
        part = replace(
            self,
            deadline=now + (self.deadline - now) * (stop - start) / (1 - start),
            stage=stage or self.stage,
            span=(self._overall(start), self._overall(stop)),
        )
        part.tell(0.0)
        return part

    def priority_part(self, start: float, stop: float, stage: str, share: float) -> Self:
        """Begin a part that gains so much for its time that it may take this share of all left."""
        now, share = time.monotonic(), max(share, (stop - start) / (1 - start))
        return replace(self.part(start, stop, stage), deadline=now + (self.deadline - now) * share)

    def tell(self, fraction: float, point: CurvePoint | None = None) -> None:
        self.report(Progress(self._overall(fraction), self.stage, point))

    def late(self, seconds_needed: float = 0.0) -> bool:
        """Say whether to leave out optional work, and remember it if so."""
        late = time.monotonic() + seconds_needed > self.deadline
        if late:
            self.cut_short.add(self.stage)
        return late

    def without_curve(self) -> Self:
        return replace(self, report=lambda progress: self.report(replace(progress, point=None)))

    def as_one_stage(self) -> Self:
        """Report all parts of this one under its own name."""
        return replace(
            self, report=lambda progress: self.report(replace(progress, stage=self.stage))
        )

    def notices(self) -> list[Notice]:
        message = (
            "The time budget ran short, so this is the best result found in the time. "
            "A larger `time_budget_s` may give a better one."
        )
        return [Notice("time_budget", message)] if self.cut_short else []

    def random(self, purpose: str) -> np.random.Generator:
        """Return a stream that depends only on the seed and on what it is for."""
        return np.random.default_rng([self.seed, *purpose.encode()])

    def _overall(self, fraction: float) -> float:
        return self.span[0] + fraction * (self.span[1] - self.span[0])


def spans_of(costs: Sequence[float], start: float = 0.0) -> list[tuple[float, float]]:
    """Cut the stretch from `start` to one in proportion to the costs."""
    totals = [0.0, *accumulate(costs)]
    return list(pairwise(1 - (1 - start) * (1 - total / totals[-1]) for total in totals))
