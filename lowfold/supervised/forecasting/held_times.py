"""How later rows are read, once a fit has shown which times the target moves with."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from lowfold.preprocessing.cycles import YEAR
from lowfold.preprocessing.encoder import Encoder
from lowfold.preprocessing.running_times import RunningTimes
from lowfold.supervised.importance.entries import Importance

NEGLIGIBLE = 0.01
"""A share of all the columns' importance. A counter with more may have a trend, however unsure."""
MARGIN = 1e-3
"""In the column's scale. It keeps the last training row clear of being held."""


def with_seasons_kept(encoder: Encoder) -> Encoder:
    """The last day was seen in one season only, and the model may be lost in the others."""
    # Of two dates that go back apart, one might pass the other.
    if encoder.running is None or len(encoder.own_dates) != 1:
        return encoder
    seasonal = [i for i, days in encoder.cycles if days == YEAR and i in encoder.running.leaders]
    return replace(encoder, running=replace(encoder.running, seasonal=tuple(seasonal)))


def with_other_dates_free(encoder: Encoder, forecast: Sequence[str]) -> Encoder:
    """Beside a date that is forecast, nothing has shown that another may be held."""
    if (running := encoder.running) is None:
        return encoder
    kept = {running.leader_of[i] for i in running.columns if encoder.numbers[i] in forecast}
    is_held = torch.tensor([leader in kept or not kept for leader in running.leaders])
    return replace(encoder, running=replace(running, last=running.last.where(is_held, torch.inf)))


def with_idle_counters_held(
    encoder: Encoder, rows: Tensor, counters: Sequence[int], importance: Sequence[Importance]
) -> Encoder:
    """Hold a timestamp, a year or a running number. Shapes: (training rows, encoded inputs)."""
    least = NEGLIGIBLE * sum(max(entry.importance, 0) for entry in importance)
    unclear = [entry for entry in importance if entry.lower is not None and entry.lower <= 0]
    idle = {name for entry in unclear if entry.importance < least for name in entry.columns}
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
