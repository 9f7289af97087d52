"""Starts the generator at the Monge map, as Theorem 5.1 suggests.

Each batch of normal draws is matched to rows by exact optimal transport. One network regressed on
the matches would average the rows that a draw meets in different batches, and so blur them. This
one learns the velocity along the straight lines between them, which has no such bias.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from lowfold.control import Control
from lowfold.distribution.distances import matching
from lowfold.distribution.generator import N_WAVES, Space, Transport
from lowfold.distribution.presets import PRESETS
from lowfold.learners.feedforward import new_feedforward
from lowfold.learners.sizing import NetworkSize, Scaling
from lowfold.storage import with_tensors
from lowfold.training.trainer import Regulariser, Schedule, train

BATCH = 512
MATCHED_ROWS = 128
"""Rows matched at once. The cost grows faster than their square, and the gain only slowly."""
RATE = 0.06
DECAY, MOST_DECAY = 3.3, 0.4
"""Weight decay for each latent dimension a row. Less fits closer, but begins to copy the rows."""
PATIENCE = 1.01
"""Later weights replace earlier ones unless their held-out loss is this many times the least."""


class _Paths:
    """Runs the network on random points of the paths from draws to rows, giving its misses."""

    def __init__(self, space: Space, random: np.random.Generator) -> None:
        self._space, self._random = space, random

    def points(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the points with their shares of the way, and the velocities there."""
        draws = self._space.draw(len(rows), self._random).to(rows)
        pairs = zip(rows.split(MATCHED_ROWS), draws.split(MATCHED_ROWS), strict=True)
        starts = torch.cat([normal[matching(ends, normal)] for ends, normal in pairs])
        done = torch.from_numpy(self._random.random((len(rows), 1), np.float32)).to(rows)
        return torch.cat([starts.lerp(rows, done), done], dim=1)[None], rows - starts

    def members(self, ensemble: Transport, inputs: Tensor) -> Tensor:
        points, velocities = self.points(inputs[0])
        return ensemble.members(points) - velocities

    def project(self, ensemble: Transport, done: float) -> None:
        pass

    def settled(self, ensemble: Transport) -> Transport:
        return ensemble


def fit_transport(
    space: Space,
    rows: Tensor,
    held_out: Tensor,
    scaling: Scaling,
    control: Control,
    length: float = 1.0,
    watch: Callable[[Transport, int, float], None] | None = None,
) -> Transport:
    """Return the last weights that had not begun to memorise `rows`, as `held_out` shows."""
    preset = PRESETS[control.effort]
    paths, dim = _Paths(space, control.random("paths")), len(space.spreads)
    # Beyond what the manifold needs, the layers must carry the latent point itself.
    size = NetworkSize(3, scaling.dense().width + (32 if dim <= 4 else 64 if dim <= 24 else 128))
    network = new_feedforward(1, dim + N_WAVES - 1, size, dim, control.random("transport"))
    start = Transport(network, torch.zeros(1, N_WAVES, dim), preset.n_blocks)
    repeated = np.concatenate([np.arange(len(held_out))] * (2048 // len(held_out) + 1))
    probes, velocities = paths.points(space.latent(held_out)[repeated])
    least, kept = np.inf, start

    def check(transport: Transport, step: int, done: float) -> None:
        nonlocal least, kept
        loss = float((transport.members(probes) - velocities).square().mean())
        least = min(least, loss)
        if loss <= PATIENCE * least:
            kept = with_tensors(transport, Tensor.clone)
        if watch:
            watch(transport, step, done)

    def loss(misses: Tensor, picked: Tensor) -> Tensor:
        return misses.square().mean(2)

    steps = length * preset.steps_per_root_row * len(rows) ** 0.5
    schedule = Schedule(max(round(steps), 40), RATE, BATCH, precise=True)
    # A small table is repeated, since each row can meet many draws in one batch.
    member_rows = [np.resize(np.arange(len(rows)), max(len(rows), BATCH))]
    train(
        start,
        space.latent(rows),
        member_rows,
        [Regulariser(min(DECAY * dim / len(rows), MOST_DECAY))],
        loss,
        schedule,
        control,
        watch=check,
        parametrisation=paths,
    )
    return kept
