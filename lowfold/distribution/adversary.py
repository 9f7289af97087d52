"""Trains a whole generator U g(z) against the Lipschitz critic (Eq. 5.2, 5.9 and 5.10)."""

import time
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.control import Control, Effort
from lowfold.distribution.critic import Critic, Optimiser, trainable_network
from lowfold.distribution.critic_space import find_critic_space
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.learners.sizing import NetworkSize
from lowfold.storage import with_tensors

STEPS_PER_ROOT_ROW: dict[Effort, int] = {"fast": 15, "standard": 50, "thorough": 150}
BATCH = 256
POOL_ROWS = 8192
"""A transport stays as it is, and is slow to run, so its points are drawn once."""
DEPTH = 5
"""Separate clusters need a steep map, which depth gives more cheaply than width."""
RATE, LIFT_RATE = 1.5e-3, 0.01
DECAY = 0.5
"""Weight decay. With less the map folds into thin sheets, and with more it bridges clusters."""
WARM_UP = 30
"""Steps in which the generator's rate rises, while the critic has yet to learn anything."""
AVERAGED = 0.05
"""The share of the steps so far that the weights' moving average covers."""
N_CHECKPOINTS = 8
STRETCH = 20
"""Steps between readings of the clock."""


class Game:
    """Both players. The generator adds g(z) to its start's points z, and g is zero at first."""

    def __init__(self, start: GeneratorNetwork, rows: Tensor, random: np.random.Generator) -> None:
        space, dim = start.space, len(start.space.spreads)
        self._start, self._random = start, random
        self._pool = start.points(POOL_ROWS, random) if start.transport.n_blocks else None
        self._coordinates = find_critic_space(space, rows)
        self._real = in_batches(self._coordinates.real, rows)
        width = 64 if dim <= 12 else 96 if dim <= 24 else 128
        self._network = trainable_network(dim, NetworkSize(DEPTH, width), dim, random, rows)
        self._average = with_tensors(self._network, lambda tensor: tensor.detach().clone())
        self._optimiser, self.n_steps = Optimiser(self._network, DECAY), 0
        self._critic = Critic(self._real, width, random)
        self._lift = torch.eye(self._real.shape[1], dim).to(rows).requires_grad_()

    @property
    def generator(self) -> GeneratorNetwork:
        """A copy, with the network's weights averaged over the latest steps."""
        space = replace(self._start.space, lift=self._coordinates.axes @ self._lift.detach())
        return replace(
            self._start, space=space, last_block=with_tensors(self._average, Tensor.clone)
        )

    @torch.no_grad()
    def step(self, done: float, pace: float = 1.0) -> None:
        """Move the critic, and then the generator against what the critic has become."""
        self.n_steps += 1
        pace *= min(self.n_steps / WARM_UP, 1) * (1 - done)
        draws = (
            self._start.space.draw(BATCH, self._random)
            if self._pool is None
            else self._batch(self._pool)
        )
        with torch.enable_grad():
            points = draws + self._network.members(draws[None])[0]
            generated = self._coordinates.generated(points, self._lift, self._random)
        self._critic.step(self._batch(self._real), generated.detach(), done)
        with torch.enable_grad():
            loss = -self._critic(generated).mean()
        self._optimiser.step(loss, RATE * pace, self._lift)
        self._turn_lift(LIFT_RATE * pace)
        torch._foreach_lerp_(
            [*self._average.weights, *self._average.biases],
            [*self._network.weights, *self._network.biases],
            min(1 / (AVERAGED * self.n_steps), 1),
        )

    def _turn_lift(self, rate: float) -> None:
        """Take a plain gradient step: Adam would magnify noise into a drift off the subspace."""
        lift, gradient = self._lift, self._lift.grad
        # With no spare axis U could only rotate, which the network's last layer does as well.
        if gradient is not None and lift.shape[0] > lift.shape[1]:
            left, _, right = torch.linalg.svd(lift - rate * gradient, full_matrices=False)
            lift.copy_(left @ right)

    def _batch(self, points: Tensor) -> Tensor:
        return points[self._random.integers(len(points), size=BATCH)]


def train_adversarially(
    start: GeneratorNetwork, rows: Tensor, control: Control, length: float = 1.0, pace: float = 1.0
) -> Iterator[tuple[int, float, GeneratorNetwork]]:
    """Yield the step, the share done and the generator at each checkpoint, to be validated.

    `length` and `pace` are the shares of the effort's steps, and of the generator's rate, to use.
    Short of time, the schedule is compressed, because the players settle only as their rates fall.
    """
    game = Game(start, rows, control.random("adversary"))
    steps = length * STEPS_PER_ROOT_ROW[control.effort] * len(rows) ** 0.5
    n_stretches = max(round(steps / STRETCH), N_CHECKPOINTS)
    done, left, n_checked, began = 0.0, n_stretches, 0, 0.0
    while left:
        stride = (1 - done) / left
        for i in range(STRETCH):
            game.step(done + stride * i / STRETCH, pace)
        done, left = done + stride, left - 1
        if not left or done * N_CHECKPOINTS >= n_checked + 1:
            n_checked = int(done * N_CHECKPOINTS)
            yield game.n_steps, min(done, 1.0), game.generator
        if game.n_steps == STRETCH:
            # The first stretch sets things up, so the pace is taken after it.
            began = time.monotonic()
        elif left:
            seconds = (time.monotonic() - began) / (game.n_steps / STRETCH - 1)
            left = max(round((1 - done) * n_stretches), 1)
            if control.late(seconds * left):
                left = max(int((control.deadline - time.monotonic()) / seconds), 1)
