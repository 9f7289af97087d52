"""Trains every member of an ensemble in one pass, each on rows of its own."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Protocol

import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.control import Control
from lowfold.training.batches import LONGEST_STRETCH, Batches
from lowfold.training.layout import EnsembleT, ParameterLayout
from lowfold.training.muon import Muon, adam_rate, fast_dtype
from lowfold.training.passes import GradientPass, HandDifferentiated, TracedPass
from lowfold.training.replay import Replayed

N_CHECKS = 20
"""Times in a run that progress is reported and the clock is read."""
WARM_UP = 0.05
FIRST_STEPS = 5
EARLY_CHECKS = (FIRST_STEPS, 15)
"""So that a long schedule learns soon that it is short of time."""
FEWEST_STEPS = 30


class Parametrisation(Protocol[EnsembleT]):
    """Runs an ensemble while it trains, as when it must stay inside a class of networks."""

    def members(self, ensemble: EnsembleT, inputs: Tensor) -> Tensor:
        """Run the members as they will be once settled."""

    def project(self, ensemble: EnsembleT, done: float) -> None:
        """Change the weights in place after a step."""

    def settled(self, ensemble: EnsembleT) -> EnsembleT:
        """Return weights that need no help to be in the class."""


BatchLoss = Callable[[Tensor, Tensor], Tensor]
"""Outputs (members, rows, outputs) and their row numbers (members, rows) -> (members, rows)."""


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    """The learning rate at its peak, from which it falls in a line to zero."""
    batch: int = 256
    precise: bool = False
    """Whether to keep single precision, for targets with almost no noise."""
    shifts: Integers | None = None
    """(shifts, inputs): orders of the inputs that keep a row's target. Each batch gets one."""


@dataclass(frozen=True)
class Regulariser:
    """What holds one member back from fitting noise."""

    decay: float
    """Weight decay, as a multiple of the learning rate."""
    jitter: float = 0.0
    """The RMS length of the noise added to each input row."""
    sparsity: float = 0.0
    """The L1 penalty on a learnt gate for each input. It needs a dense first layer."""


class _Run(Generic[EnsembleT]):
    """The state of training, all on the device, and one step of it."""

    def __init__(
        self,
        start: EnsembleT,
        batches: Batches,
        regularisers: Sequence[Regulariser],
        loss: BatchLoss,
        parametrisation: Parametrisation[EnsembleT] | None,
    ) -> None:
        self._batches, self._loss, self._parametrisation = batches, loss, parametrisation
        self._layout = layout = ParameterLayout(
            start, any(member.sparsity for member in regularisers)
        )
        self._weights = weights = layout.initial(batches.device)
        self._gradient = gradient = torch.zeros_like(weights)
        self.ensemble, self._gates = layout.ensemble(weights), layout.gates(weights)
        self._first_gradients = layout.ensemble(gradient).matrices[0], layout.gates(gradient)
        self._sparsity = weights.new_tensor([member.sparsity for member in regularisers])[
            :, None, None
        ]
        decay = weights.new_tensor([member.decay for member in regularisers])
        self._optimiser = Muon(layout, weights, gradient, decay)
        # The pass runs on a copy, with the gates folded in and perhaps in half the precision.
        self._working = weights.to(batches.dtype, copy=True)
        self._raw_gradient = gradient.to(batches.dtype)
        working, raw = layout.ensemble(self._working), layout.ensemble(self._raw_gradient)
        self._first = working.matrices[0]
        self._pass: GradientPass
        if parametrisation:
            self._pass = TracedPass(working, raw, parametrisation.members)
        elif isinstance(working, HandDifferentiated):
            self._pass = working.gradient_pass(raw, batches.size)
        else:
            self._pass = TracedPass(working, raw, type(working).members)
        self._rates = weights.new_zeros(LONGEST_STRETCH, 2)
        self._at = weights.new_zeros(1, dtype=torch.long)

    def plan(self, rates: list[tuple[float, float]]) -> None:
        """Prepare the next steps, given Muon's and Adam's rate in each."""
        self._batches.plan(len(rates))
        self._rates[: len(rates)] = torch.tensor(rates)
        self._at.zero_()

    def step(self) -> None:
        picked, given = self._batches.draw(self._at)
        self._working.copy_(self._weights)
        if gated := self._gates.numel():
            self._first.mul_(self._gates)
        self._pass(given, lambda outputs: self._loss(outputs.float(), picked).mean(1).sum())
        self._gradient.copy_(self._raw_gradient)
        if gated:
            first, gates = self._first_gradients
            torch.sum(first * self.ensemble.matrices[0], 2, keepdim=True, out=gates)
            # A member with no penalty keeps its gates open.
            gates.mul_(self._sparsity > 0).add_(self._sparsity)
            first.mul_(self._gates)
        self._optimiser.step(*self._rates.index_select(0, self._at)[0])
        self._gates.clamp_min_(0)
        self._at.add_(1)

    def settled(self) -> EnsembleT:
        result = self._layout.ensemble(self._weights.clone())
        if self._gates.numel():
            result.matrices[0].mul_(self._gates)
        return self._parametrisation.settled(result) if self._parametrisation else result


@torch.no_grad()
def train(
    start: EnsembleT,
    inputs: Tensor,
    rows: Sequence[Integers],
    regularisers: Sequence[Regulariser],
    loss: BatchLoss,
    schedule: Schedule,
    control: Control,
    *,
    watch: Callable[[EnsembleT, int, float], None] | None = None,
    parametrisation: Parametrisation[EnsembleT] | None = None,
) -> EnsembleT:
    """Return the trained ensemble. Member i learns `inputs[rows[i]]` under `regularisers[i]`.

    `watch` sees the ensemble, the step and the share done at each check. Short of time, the
    schedule is compressed, not cut off, because most of the gain comes as the rate reaches zero.
    """
    dtype = torch.float32 if schedule.precise else fast_dtype(inputs.device)
    size = min(schedule.batch, max(len(member) for member in rows))
    jitters = [member.jitter for member in regularisers]
    random = control.random("batches")
    batches = Batches(inputs.to(dtype), rows, jitters, size, random, schedule.shifts)
    run = _Run(start, batches, regularisers, loss, parametrisation)
    # A parametrisation works on the host, which a graph cannot wait for.
    take_step = (
        Replayed(run.step, inputs.device) if inputs.is_cuda and not parametrisation else run.step
    )

    planned, check_every = 1 / schedule.steps, max(schedule.steps // N_CHECKS, 1)
    step, done, left = 0, 0.0, schedule.steps
    began, timed_from = time.monotonic(), 0
    while left:
        checks = (*EARLY_CHECKS, step + check_every - step % check_every)
        check, stride = min(at for at in checks if at > step), (1 - done) / left
        shares = [done + i * stride for i in range(min(check - step, left, LONGEST_STRETCH))]
        rates = [schedule.rate * min((share + stride) / WARM_UP, 1 - share) for share in shares]
        run.plan([(rate, adam_rate(rate, i)) for i, rate in enumerate(rates, start=step + 1)])
        for share in shares:
            take_step()
            if parametrisation:
                parametrisation.project(run.ensemble, share + stride)
        step, done, left = step + len(shares), min(shares[-1] + stride, 1.0), left - len(shares)
        if step == check or not left:
            if watch:
                watch(run.settled(), step, done)
            control.tell(done)
        if step == check and left:
            pace, left = (
                (time.monotonic() - began) / (step - timed_from),
                max(round((1 - done) / planned), 1),
            )
            if step <= FIRST_STEPS:
                # These steps set things up, so the pace is taken afresh after them.
                began, timed_from = time.monotonic(), step
            if control.late(pace * left if step > FIRST_STEPS else 0.0):
                affordable = int((control.deadline - time.monotonic()) / pace)
                left = min(left, max(affordable, FEWEST_STEPS - step, 1))
    return run.settled()
