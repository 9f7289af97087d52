"""How much work a generator gets at each effort."""

from dataclasses import dataclass

from lowfold.control import Effort


@dataclass(frozen=True)
class GeneratorPreset:
    steps_per_root_row: int
    """Optimiser steps on the Monge map, over the square root of the rows."""
    n_blocks: int
    """Residual blocks. More follow the velocity more closely, and slow every draw."""
    adversarial_steps: int
    """The most steps that the last block takes against the critic."""
    calibration_rows: int
    """Generated rows behind the rejection sampler and each column's quantile map."""


PRESETS: dict[Effort, GeneratorPreset] = {
    "fast": GeneratorPreset(
        steps_per_root_row=6, n_blocks=10, adversarial_steps=60, calibration_rows=8000
    ),
    "standard": GeneratorPreset(
        steps_per_root_row=20, n_blocks=16, adversarial_steps=200, calibration_rows=48_000
    ),
    "thorough": GeneratorPreset(
        steps_per_root_row=60, n_blocks=24, adversarial_steps=800, calibration_rows=120_000
    ),
}
