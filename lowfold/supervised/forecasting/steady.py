"""How later rows are read, once a fit has shown that the target does not move with the time."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.running_times import RunningTimes
from lowfold.supervised.importance.entries import Importance

NEGLIGIBLE = 0.01
"""A share of all the columns' importance. A counter with more has a trend, which may go on."""
MARGIN = 1e-3
"""In the column's scale. It keeps the last training row clear of being held."""


def with_seasons_kept(encoder: Encoder, steady: Sequence[str]) -> Encoder:
    """The last day was seen in one season only, and the model may be lost in the others."""
    if encoder.running is None:
        return encoder
    seasonal = [i for i, days in encoder.cycles if days == YEAR and encoder.numbers[i] in steady]
    return replace(encoder, running=replace(encoder.running, seasonal=tuple(seasonal)))


def with_idle_counters_held(
    encoder: Encoder, rows: Tensor, counters: Sequence[int], importance: Sequence[Importance]
) -> Encoder:
    """Hold a timestamp, a year or a running number. Shapes: (training rows, encoded inputs)."""
    least = NEGLIGIBLE * sum(max(entry.importance, 0) for entry in importance)
    idle = {name for entry in importance if entry.importance < least for name in entry.columns}
    running, scaler = encoder.running or RunningTimes((), (), rows.new_zeros(0)), encoder.scaler
    taken = {*running.columns, *(repeat.column for repeat in running.repeats)}
    if not (held := [i for i in counters if encoder.numbers[i] in idle and i not in taken]):
        return encoder
    cells = rows[:, held].double()
    is_tame = cells < scaler(scaler.high)[held] - MARGIN
    last = cells.where(is_tame, 0).amax(0) + MARGIN
    running = replace(
        running,
        columns=(*running.columns, *held),
        leaders=(*running.leaders, *held),
        last=torch.cat([running.last.double(), last * scaler.scale[held] + scaler.centre[held]]),
    )
    return replace(encoder, running=running)
