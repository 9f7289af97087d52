"""Trains every member of an ensemble in one pass, each on rows of its own."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor

from app.estimators.arrays import Integers
from app.estimators.control import Control
from app.estimators.storage import with_tensors
from app.estimators.training.muon import Muon, fast_dtype

N_CHECKS = 20
"""Times in a run that progress is reported and the clock is read."""
WARM_UP = 0.05
FEWEST_STEPS = 30


class Ensemble(Protocol):
    @property
    def matrices(self) -> tuple[Tensor, ...]:
        """The hidden layers' weights: (members, inputs, outputs) each."""

    @property
    def others(self) -> tuple[Tensor, ...]:
        """The read-out's weights, and then every other parameter."""

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""


EnsembleT = TypeVar("EnsembleT", bound=Ensemble)

Loss = Callable[[Tensor, Tensor], Tensor]
"""Outputs (members, rows, outputs) and their row numbers (members, rows) -> (members, rows)."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    """The learning rate at its peak, from which it falls in a line to zero."""
    batch: int = 256
    precise: bool = False
    """Whether to keep single precision, for targets with almost no noise."""
    noise: float = 0.0


def train(
    start: EnsembleT,
    inputs: Tensor,
    rows: Sequence[Integers],
    decays: Sequence[float],
    loss: Loss,
    schedule: Schedule,
    control: Control,
    *,
    watch: Callable[[EnsembleT, int, float], None] | None = None,
    project: Callable[[EnsembleT, float], None] | None = None,
) -> EnsembleT:
    """Return the trained ensemble. Member i learns `inputs[rows[i]]` with weight decay `decays[i]`.

    `watch` sees the ensemble, the step and the share done at each check. `project` may change the
    weights in place after every step. Short of time, the schedule is compressed, not cut off,
    because most of the gain comes as the learning rate reaches zero.
    """
    device = inputs.device
    dtype = torch.float32 if schedule.precise else fast_dtype(device)
    ensemble = with_tensors(start, lambda t: t.to(device, copy=True))
    working = with_tensors(ensemble, lambda t: t.detach().to(dtype).requires_grad_())
    masters, copies = [*ensemble.matrices, *ensemble.others], [*working.matrices, *working.others]
    optimiser = Muon(ensemble.matrices, ensemble.others, torch.tensor(decays, device=device))
    inputs = inputs.to(dtype)
    batch = min(schedule.batch, max(len(own) for own in rows))
    batches = _batches(rows, batch, control.random("batches"), device)

    step, done, stride = 0, 0.0, 1 / schedule.steps
    check_every, began = max(schedule.steps // N_CHECKS, 1), time.monotonic()
    while done < 1 - stride / 2:
        picked = next(batches)
        with torch.enable_grad():
            given = torch.nn.functional.embedding(picked, inputs)
            if schedule.noise:
                given = given + torch.randn_like(given) * (schedule.noise / given.shape[2] ** 0.5)
            outputs = working.members(given)
            gradients = torch.autograd.grad(loss(outputs.float(), picked).sum() / batch, copies)
        optimiser.step(gradients, schedule.rate * min((done + stride) / WARM_UP, 1 - done))
        step, done = step + 1, done + stride
        with torch.no_grad():
            if project:
                project(ensemble, done)
            if dtype != torch.float32:
                torch._foreach_copy_(copies, masters)
        finished = done >= 1 - stride / 2
        if step % check_every == 0 or step == 5 or finished:
            if watch:
                watch(ensemble, step, min(done, 1.0))
            control.tell(min(done, 1.0))
            pace = (time.monotonic() - began) / step
            if not finished and control.late(pace * (1 - done) / stride):
                affordable = (control.deadline - time.monotonic()) / pace
                stride = max(stride, (1 - done) / max(affordable, FEWEST_STEPS - step, 1))
    return ensemble


def _batches(
    rows: Sequence[Integers], batch: int, random: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    """Yield (members, batch) row numbers, moving to the device a whole epoch or more at a time."""
    length = batch * max(-(-max(len(own) for own in rows) // batch), 32)
    while True:
        order = [
            random.permuted(np.tile(own, (-(-length // len(own)), 1)), axis=1).ravel()[:length]
            for own in rows
        ]
        stacked = torch.from_numpy(np.stack(order)).view(len(rows), -1, batch)
        yield from stacked.transpose(0, 1).contiguous().to(device)
