"""How much work a generator gets at each effort."""

from dataclasses import dataclass

from lowfold.control import Effort


@dataclass(frozen=True)
class GeneratorPreset:
    steps_per_root_row: int
    """Optimiser steps on the Monge map, over the square root of the rows."""
    n_blocks: int
    """Residual blocks. More follow the velocity more closely, and slow every draw."""
    likelihood_steps_per_root_row: float
    """The same for an autoregressive generator's networks."""
    trees: int
    """In its screen. More mend more, and slow every draw."""
    calibration_rows: int
    """Generated rows behind the rejection sampler and each column's quantile map."""


PRESETS: dict[Effort, GeneratorPreset] = {
    "fast": GeneratorPreset(6, 10, 2.5, 30, 8000),
    "standard": GeneratorPreset(20, 16, 4.5, 60, 48_000),
    "thorough": GeneratorPreset(60, 24, 12, 120, 120_000),
}
