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
NOISE_POOL = 2048


class Ensemble(Protocol):
    @property
    def matrices(self) -> tuple[Tensor, ...]:
        """The hidden layers' weights: (members, inputs, outputs) each."""

    @property
    def others(self) -> tuple[Tensor, ...]:
        """The read-out's weights, its bias, and then every other parameter."""

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""


EnsembleT = TypeVar("EnsembleT", bound=Ensemble)


class Keeper(Protocol[EnsembleT]):
    """Runs an ensemble while it trains, as when it must stay inside a class of networks."""

    def members(self, ensemble: EnsembleT, inputs: Tensor) -> Tensor:
        """Run the members as they will be once settled."""

    def project(self, ensemble: EnsembleT, done: float) -> None:
        """Change the weights in place after a step."""

    def settled(self, ensemble: EnsembleT) -> EnsembleT:
        """Return weights that need no help to be in the class."""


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


@dataclass(frozen=True)
class Regulariser:
    """What holds one member back from fitting noise."""

    decay: float
    """Weight decay, as a multiple of the learning rate."""
    jitter: float = 0.0
    """The RMS length of the noise added to each input row."""
    sparsity: float = 0.0
    """The L1 penalty on a learnt gate for each input. It needs a dense first layer."""


def train(
    start: EnsembleT,
    inputs: Tensor,
    rows: Sequence[Integers],
    regularisers: Sequence[Regulariser],
    loss: Loss,
    schedule: Schedule,
    control: Control,
    *,
    watch: Callable[[EnsembleT, int, float], None] | None = None,
    keeper: Keeper[EnsembleT] | None = None,
) -> EnsembleT:
    """Return the trained ensemble. Member i learns `inputs[rows[i]]` under `regularisers[i]`.

    `watch` sees the ensemble, the step and the share done at each check. Short of time, the
    schedule is compressed, not cut off, because most of the gain comes as the rate reaches zero.
    """
    device = inputs.device
    dtype = torch.float32 if schedule.precise else fast_dtype(device)
    ensemble = with_tensors(start, lambda t: t.to(device, copy=True))
    working = with_tensors(ensemble, lambda t: t.detach().to(dtype).requires_grad_())
    masters, copies = [*ensemble.matrices, *ensemble.others], [*working.matrices, *working.others]
    decays = torch.tensor([own.decay for own in regularisers], device=device)
    sparsities = torch.tensor([own.sparsity for own in regularisers], device=device)[:, None, None]
    gated = any(own.sparsity for own in regularisers)
    gates = [torch.ones_like(sparsities).repeat(1, 1, inputs.shape[1]).requires_grad_()] * gated
    optimiser = Muon(ensemble.matrices, [*ensemble.others, *gates], decays)
    batch = min(schedule.batch, max(len(own) for own in rows))
    batches = _batches(inputs.to(dtype), rows, regularisers, batch, control.random("batches"))

    def settled() -> EnsembleT:
        result = with_tensors(ensemble, Tensor.clone) if gates else ensemble
        for gate in gates:
            result.matrices[0].mul_(gate.detach().mT)
        return keeper.settled(result) if keeper else result

    step, done, stride = 0, 0.0, 1 / schedule.steps
    check_every, began = max(schedule.steps // N_CHECKS, 1), time.monotonic()
    while done < 1 - stride / 2:
        picked, given = next(batches)
        with torch.enable_grad():
            given = given * gates[0].to(dtype) if gates else given
            outputs = keeper.members(working, given) if keeper else working.members(given)
            total = loss(outputs.float(), picked).sum() / batch
            gradients = torch.autograd.grad(total, [*copies, *gates])
        if gates:
            # A member with no penalty keeps its gates open.
            gradients[-1].mul_(sparsities > 0).add_(sparsities)
        optimiser.step(gradients, schedule.rate * min((done + stride) / WARM_UP, 1 - done))
        step, done = step + 1, done + stride
        with torch.no_grad():
            for gate in gates:
                gate.clamp_min_(0)
            if keeper:
                keeper.project(ensemble, done)
            if dtype != torch.float32:
                torch._foreach_copy_(copies, masters)
        finished = done >= 1 - stride / 2
        if step % check_every == 0 or step == 5 or finished:
            if watch:
                watch(settled(), step, min(done, 1.0))
            control.tell(min(done, 1.0))
            pace = (time.monotonic() - began) / step
            if not finished and control.late(pace * (1 - done) / stride):
                affordable = (control.deadline - time.monotonic()) / pace
                stride = max(stride, (1 - done) / max(affordable, FEWEST_STEPS - step, 1))
    return settled()


def _batches(
    inputs: Tensor,
    rows: Sequence[Integers],
    regularisers: Sequence[Regulariser],
    batch: int,
    random: np.random.Generator,
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield row numbers (members, batch) and their jittered inputs (members, batch, inputs)."""
    length = batch * max(-(-max(len(own) for own in rows) // batch), 32)
    jitters = [own.jitter / inputs.shape[1] ** 0.5 for own in regularisers]
    scales = torch.tensor(jitters).to(inputs)[:, None, None]
    # Drawing noise afresh would cost as much as the step. A window on a fixed pool is as good,
    # because a row rarely meets the same draw twice.
    pool_shape = (NOISE_POOL + batch if any(jitters) else 0, inputs.shape[1])
    pool = torch.from_numpy(random.standard_normal(pool_shape, np.float32)).to(inputs)
    while True:
        order = [
            random.permuted(np.tile(own, (-(-length // len(own)), 1)), axis=1).ravel()[:length]
            for own in rows
        ]
        stacked = torch.from_numpy(np.stack(order)).view(len(rows), -1, batch)
        for picked in stacked.transpose(0, 1).contiguous().to(inputs.device):
            given = torch.nn.functional.embedding(picked, inputs)
            if len(pool):
                start = int(random.integers(NOISE_POOL))
                given.addcmul_(scales, pool[start : start + batch])
            yield picked, given
