"""Trains the generator's last block and its lift against a Lipschitz critic (Eq. 5.2 and 5.10)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.presets import PRESETS
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.sizing import NetworkSize
from lowfold.storage import with_tensors

N_CHECKPOINTS = 4
CRITIC_STEPS = 3
HEAD_START = 100
BATCH = 256
POOL_ROWS = 16_384
"""The earlier blocks stay as they are, so their output is drawn once."""
PENALTY = 10.0
CRITIC_RATE, LAST_BLOCK_RATE, LIFT_RATE = 2e-3, 2e-4, 1e-3
AVERAGING = 0.03


class Critic:
    """f(Vᵀx): the gradient of f is penalised above one, and V's norm is at most one."""

    def __init__(self, lift: Tensor, projects: bool, random: np.random.Generator) -> None:
        network = new_feedforward(1, lift.shape[1], NetworkSize(2, 128), 1, random)
        network.weights[0].mul_(3)
        network.biases[0].mul_(6)
        self.network = _trainable(network, lift)
        self.projection = lift.clone().requires_grad_(projects)
        self._random = random
        self._optimiser = _adam(self.network, CRITIC_RATE)

    def __call__(self, rows: Tensor) -> Tensor:
        return self.network(rows @ self.projection)

    def step(self, real: Tensor, generated: Tensor) -> None:
        share = torch.from_numpy(self._random.random((len(real), 1), np.float32)).to(real)
        between = (real.lerp(generated, share) @ self.projection.detach()).requires_grad_()
        gradients = torch.autograd.grad(self.network(between).sum(), between, create_graph=True)[0]
        excess = ((gradients.square().sum(1) + 1e-12).sqrt() - 1).relu().square().mean()
        self._optimiser.zero_grad()
        self.projection.grad = None
        (self(generated).mean() - self(real).mean() + PENALTY * excess).backward()
        self._optimiser.step()
        if self.projection.grad is not None:
            _step_axes(self.projection, orthonormal=False)


def train_adversarially(
    start: GeneratorNetwork, rows: Tensor, is_subspace: bool, control: Control
) -> Iterator[tuple[int, GeneratorNetwork]]:
    """Yield the step and the generator's moving average a few times, for the caller to validate."""
    # The stream's name is part of its seed, so another would change every seeded fit.
    random, space, dim = control.random("contest"), start.space, len(start.space.spreads)
    radius: Tensor = (space.spreads * space.scales).norm()
    pool = in_batches(start.transport, space.draw(min(POOL_ROWS, 8 * len(rows)), random))
    critic = Critic(space.lift, is_subspace, random)
    last_block = _trainable(new_feedforward(1, dim, NetworkSize(2, 64), dim, random), rows)
    lift = space.lift.clone().requires_grad_(is_subspace)
    learning = GeneratorNetwork(replace(space, lift=lift), start.transport, last_block)
    average, optimiser = (
        with_tensors(last_block, lambda t: t.detach().clone()),
        _adam(last_block, LAST_BLOCK_RATE),
    )

    def some(table: Tensor) -> Tensor:
        return table[random.integers(len(table), size=BATCH)]

    def generated() -> Tensor:
        return (
            learning.space.lifted(learning.through_last_block(some(pool)), random) - space.mean
        ) / radius

    n_steps = PRESETS[control.effort].adversarial_steps
    for step in range(1, n_steps + 1):
        if control.late():
            return
        for _ in range(CRITIC_STEPS if step > 1 else HEAD_START):
            batch = generated().detach()
            with torch.enable_grad():
                critic.step((some(rows) - space.mean) / radius, batch)
        optimiser.zero_grad()
        lift.grad = None
        with torch.enable_grad():
            (-critic(generated()).mean()).backward()
        optimiser.step()
        if is_subspace:
            _step_axes(lift, orthonormal=True)
        for mean, now in zip(_parameters(average), _parameters(last_block), strict=True):
            mean.lerp_(now.detach(), AVERAGING)
        if step % (n_steps // N_CHECKPOINTS) == 0:
            averaged = replace(learning, last_block=average)
            yield step, with_tensors(averaged, lambda tensor: tensor.detach().clone())


@torch.no_grad()
def _step_axes(axes: Tensor, orthonormal: bool) -> None:
    """Take a plain gradient step: Adam would magnify rounding into a drift off the subspace."""
    assert axes.grad is not None
    left, singular, right = torch.linalg.svd(axes - LIFT_RATE * axes.grad, full_matrices=False)
    axes.copy_(left @ right if orthonormal else left * singular.clamp_max(1) @ right)


def _trainable(network: Feedforward, like: Tensor) -> Feedforward:
    return with_tensors(network, lambda tensor: tensor.to(like).requires_grad_())


def _parameters(network: Feedforward) -> list[Tensor]:
    return [*network.weights, *network.biases]


def _adam(network: Feedforward, rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(_parameters(network), rate, betas=(0.5, 0.9), fused=True)
