"""The generator U g(z) of Eq. 5.9. In the full-space form of Theorem 5.2, U is a rotation."""

import math

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import in_batches
from lowfold.distribution.rejection import RejectionSampler
from lowfold.learners.feedforward import Feedforward
from lowfold.storage import stored

N_WAVES = 5
"""Cosines of the depth that each block is told."""


@stored("transport")
class Transport:
    """Residual ReLU blocks with shared weights, which carry normal draws towards the rows."""

    network: Feedforward
    skip: Tensor
    """(1, waves, latent): a linear path for each axis, which a narrow network cannot supply."""
    n_blocks: int

    @property
    def matrices(self) -> tuple[Tensor, ...]:
        return self.network.matrices

    @property
    def others(self) -> tuple[Tensor, ...]:
        return (*self.network.others, self.skip)

    def members(self, inputs: Tensor) -> Tensor:
        """Return the velocity at points whose last column is the share of the way done.

        Shapes: (1, rows, latent + 1) -> (1, rows, latent).
        """
        points, done = inputs[..., :-1], inputs[..., -1:]
        waves = torch.cos(done * (math.pi * torch.arange(N_WAVES).to(done)))
        given = torch.cat([points * (2 / points.shape[2] ** 0.25), waves[..., 1:]], dim=2)
        return self.network.members(given) + (waves @ self.skip) * points

    def __call__(self, points: Tensor) -> Tensor:
        """Each block also reads the last one's velocity, which halves the blocks needed."""
        last = None
        for block in range(self.n_blocks):
            given = torch.nn.functional.pad(points, (0, 1), value=block / self.n_blocks)
            velocity = self.members(given[None])[0]
            move = velocity if last is None else 1.5 * velocity - 0.5 * last
            points, last = points + move / self.n_blocks, velocity
        return points


def no_transport() -> Transport:
    """Return a transport of no blocks, which leaves the draws as they are."""
    return Transport(Feedforward((), ()), torch.empty(0), 0)


@stored("space", scales="units")
class Space:
    """The subspace that rows are generated in."""

    mean: Tensor
    lift: Tensor
    """U: (inputs, latent), with orthonormal columns."""
    scales: Tensor
    """(latent,): the length that the networks see as one on each axis."""
    spreads: Tensor
    """(latent,): the rows' deviation on each axis, in those lengths."""
    noise: Tensor
    """(inputs,): the deviation of what lies off the subspace."""
    turns: Tensor | None = None
    """(inputs,): each one's place along a run of normal draws. Inputs less than one apart share a
    draw, which keeps a spectrum smooth. Without it, each has its own."""

    def latent(self, rows: Tensor) -> Tensor:
        return (rows - self.mean) @ self.lift / self.scales

    def draw(self, n_rows: int, random: np.random.Generator) -> Tensor:
        return normal(random, n_rows, len(self.spreads)).to(self.spreads) * self.spreads

    def lifted(self, points: Tensor, random: np.random.Generator) -> Tensor:
        rows = torch.addmm(self.mean, points * self.scales, self.lift.T)
        if not self.noise.any():
            return rows
        if self.turns is None:
            return rows + normal(random, *rows.shape).to(rows) * self.noise
        draws = normal(random, len(rows), int(self.turns[-1]) + 2).to(rows)
        for which, weights in self.blends(self.turns):
            rows.addcmul_(draws[:, which], weights)
        return rows

    def blends(self, turns: Tensor) -> list[tuple[Tensor, Tensor]]:
        """Return the two draws that each input's noise is made of, with their weights."""
        first, angles = turns.long(), turns.frac() * (math.pi / 2)
        return [(first, angles.cos() * self.noise), (first + 1, angles.sin() * self.noise)]


@stored("generator", last_block="finish", rejection="sieve")
class GeneratorNetwork:
    space: Space
    transport: Transport
    last_block: Feedforward | None
    """A residual block that learns from the critic. After no transport it is the whole network."""
    rejection: RejectionSampler | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.space.mean)

    def through_last_block(self, points: Tensor) -> Tensor:
        return points + self.last_block(points) if self.last_block else points

    def points(self, n_rows: int, random: np.random.Generator) -> Tensor:
        """Shapes: (rows, latent)."""
        start = self.space.draw(n_rows, random)
        return in_batches(lambda batch: self.through_last_block(self.transport(batch)), start)

    def rows(self, points: Tensor, random: np.random.Generator) -> Tensor:
        """Lift those points that the rejection sampler keeps."""
        if self.rejection:
            points = points[self.rejection.keeps(points * self.space.scales, random)]
        return self.space.lifted(points, random)

    def __call__(self, n_draws: int, random: np.random.Generator) -> Tensor:
        """Shapes: (at most draws, inputs)."""
        return self.rows(self.points(n_draws, random), random)


def normal(random: np.random.Generator, *shape: int) -> Tensor:
    return torch.from_numpy(random.standard_normal(shape, np.float32))
