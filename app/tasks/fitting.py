"""The fields that the tasks which learn from a table's columns have in common."""

import math
import time
from typing import Self

from pydantic import Field, model_validator

from app.tasks.contract import Spec, Work
from lowfold.control import Control, Effort
from lowfold.fitting.bounds import BOUNDS, SEEDS, require_features_or_exclude
from lowfold.learners.options import Options

EXAMPLE = {"dataset_id": "DATASET_ID", "effort": "fast"}
"""Part of each example spec. Whoever tries one is waiting for it."""


class FitSpec(Spec):
    """The fields of every job that learns from a table."""

    features: list[str] | None = Field(None, min_length=1)
    """The columns to learn from. By default, all that have no other role, except ids, names
    and codes that rarely repeat. The name of a list column stands for all its positions."""
    exclude: list[str] = Field([])
    """Columns to leave out of the default features."""
    categorical: list[str] = Field([])
    """Number columns to treat as categories."""
    group: str | None = None
    """A column whose rows belong together, such as a patient or a batch. Rows of one group are
    never on both sides of a split, so the figures hold for new groups."""
    seed: int = Field(0, ge=0, lt=SEEDS)
    """The same seed gives the same model on the same machine."""
    confidence: float = Field(0.95, **BOUNDS["confidence"])
    """The level of every interval."""
    effort: Effort = "standard"
    """How much time to trade for accuracy."""
    time_budget_s: float | None = Field(None, gt=0)
    """A soft deadline in seconds. The fit plans for it, and warns if it had to do less."""

    @model_validator(mode="after")
    def _features_or_exclude(self) -> Self:
        require_features_or_exclude(self.features, self.exclude)
        return self

    def control(self, work: Work) -> Control:
        deadline = time.monotonic() + (self.time_budget_s or math.inf)
        return Control(work.device, self.seed, self.effort, deadline, work.report)


class SizedSpec(FitSpec):
    """The fields of a job that sizes networks from the geometry."""

    intrinsic_dim: float | None = Field(None, **BOUNDS["intrinsic_dim"])
    """The manifold's dimension d. By default it is estimated."""
    smoothness: float = Field(2.0, **BOUNDS["smoothness"])
    """The Hölder index α assumed of what is learnt: 2 means a bounded second derivative."""
    risk_curve: bool = True
    """Whether to measure how the result changes with the number of rows."""

    def options(self) -> Options:
        return Options(
            intrinsic_dim=self.intrinsic_dim,
            smoothness=self.smoothness,
            confidence=self.confidence,
            risk_curve=self.risk_curve,
        )
