"""Trains every variable's network at once by maximum likelihood, and stops each on its own."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from lowfold.control import Control, CurvePoint
from lowfold.distribution.autoregressive.conditional import CONTINUOUS, LOG_SCALES
from lowfold.distribution.autoregressive.design import Design
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.sizing import NetworkSize
from lowfold.storage import with_tensors
from lowfold.training.trainer import Regulariser, Schedule, train

NEVER = -40.0
"""The logit of a state that no cell has."""
NARROWEST = 1e-3
"""In spreads. A narrower interval would only lose digits."""
FIRST_LOG_SCALE = -0.7
FEWEST_BETWEEN = 12
"""Steps from one checkpoint to the next."""
CURVE_ROWS = 128
AVERAGING = 0.25
"""The newest checkpoint's weight in the moving average that is validated."""
JITTER, SPARSITY = 0.3, 0.2
"""The second is over the root of the rows. Most earlier cells say nothing of a given one."""


@dataclass(frozen=True)
class Plan:
    size: NetworkSize
    n_components: int
    schedule: Schedule
    decay: float


class Likelihood:
    """The negative log-likelihood of cells. Row r of member m is at m × rows + r."""

    def __init__(self, designs: Sequence[Design], n_components: int, device: str) -> None:
        states = np.concatenate([design.target.states for design in designs])
        low, high = np.hstack([design.intervals for design in designs])
        self.n_states = max(len(design.target.shares) for design in designs)
        self._states = torch.from_numpy(states).to(device)
        self._low = torch.from_numpy(low).float().to(device)
        self._high = torch.from_numpy(high).float().to(device)
        self._width = torch.from_numpy((high - low).clip(min=NARROWEST)).float().to(device)
        self._n_components = n_components
        continuous = [i for i, design in enumerate(designs) if design.continuous]
        self._continuous = torch.tensor(continuous, dtype=torch.int64, device=device)

    def __call__(self, outputs: Tensor, picked: Tensor) -> Tensor:
        """Shapes: (members, rows, outputs), (members, rows) -> (members, rows)."""
        states, some = self._states[picked], self._continuous
        logits, mixture = outputs.mT.split([self.n_states, 3 * self._n_components], 1)
        chosen = logits.log_softmax(1).gather(1, states.clamp_min(0)[:, None])[:, 0]
        placed = self._log_masses(mixture.index_select(0, some), picked[some])
        both: Tensor = chosen.index_add(0, some, placed * (states[some] == CONTINUOUS))
        return -both * (states >= 0)

    def _log_masses(self, mixture: Tensor, picked: Tensor) -> Tensor:
        logits, means, log_scales = mixture.split(self._n_components, 1)
        sharpness = log_scales.clamp(*LOG_SCALES).neg().exp()
        low, high, width = (part[picked][:, None] for part in (self._low, self._high, self._width))
        # σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which keeps its digits in the tails.
        masses = (
            functional.logsigmoid((high - means) * sharpness)
            + functional.logsigmoid((means - low) * sharpness)
            + torch.log(-torch.expm1(-width * sharpness))
        )
        return torch.logsumexp(logits.log_softmax(1) + masses, 1)


@torch.no_grad()
def train_networks(
    designs: Sequence[Design], inputs: Tensor, n_learnt: int, plan: Plan, control: Control
) -> tuple[Feedforward, list[CurvePoint]]:
    """Return each member at its best on the held-out rows, which follow the first `n_learnt`.

    Shapes: inputs are (members, rows, inputs).
    """
    (n_members, n_rows, width), device = inputs.shape, control.device
    loss, random = Likelihood(designs, plan.n_components, device), control.random("conditionals")
    n_outputs = loss.n_states + 3 * plan.n_components
    start = new_feedforward(n_members, width, plan.size, n_outputs, random)
    start.biases[-1][:, 0] = _first_outputs(designs, loss.n_states, plan.n_components)
    inputs, firsts = inputs.to(device), torch.arange(n_members, device=device)[:, None] * n_rows
    average, best = (with_tensors(start, lambda t: t.to(device, copy=True)) for _ in range(2))

    def losses(network: Feedforward, first: int, stop: int) -> Tensor:
        picked = firsts + torch.arange(first, stop, device=device)
        return loss(network.members(inputs[:, first:stop].float()), picked).mean(1)

    least, curve = losses(best, n_learnt, n_rows), list[CurvePoint]()

    def check(network: Feedforward, step: int, done: float) -> None:
        if step - (curve[-1].step if curve else 0) < FEWEST_BETWEEN and done < 1 - 1e-6:
            return
        for mean, now in zip(_tensors(average), _tensors(network), strict=True):
            mean.lerp_(now, max(AVERAGING, 2 / (len(curve) + 2)))
        held_out = losses(average, n_learnt, n_rows)
        for kept, mean in zip(_tensors(best), _tensors(average), strict=True):
            kept.copy_(torch.where((held_out < least)[:, None, None], mean, kept))
        least.copy_(torch.minimum(least, held_out))
        learnt = losses(average, 0, min(CURVE_ROWS, n_learnt))
        curve.append(CurvePoint(step, float(learnt.mean()), float(held_out.mean())))
        control.tell(done, curve[-1])

    usable = [np.flatnonzero(design.target.states[:n_learnt] >= 0) for design in designs]
    rows = [i * n_rows + (own if len(own) else np.arange(1)) for i, own in enumerate(usable)]
    regularisers = [Regulariser(plan.decay, JITTER, SPARSITY / n_learnt**0.5)] * n_members
    train(
        start, inputs.flatten(0, 1), rows, regularisers, loss, plan.schedule, control, watch=check
    )
    return with_tensors(best, Tensor.cpu), curve


def _first_outputs(designs: Sequence[Design], n_states: int, n_components: int) -> Tensor:
    """Start from each state's share, and from components side by side."""
    shares = np.stack([np.pad(s := d.target.shares, (0, n_states - len(s))) for d in designs])
    means = torch.linspace(-1.2, 1.2, n_components)
    mixture = torch.cat([torch.zeros_like(means), means, torch.full_like(means, FIRST_LOG_SCALE)])
    logits = torch.from_numpy(shares).log().clamp_min(NEVER).float()
    return torch.cat([logits, mixture.expand(len(designs), -1)], 1)


def _tensors(network: Feedforward) -> tuple[Tensor, ...]:
    return (*network.weights, *network.biases)
