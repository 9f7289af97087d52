"""Each member's batches, planned a stretch at a time and then drawn without the host."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers

LONGEST_STRETCH = 64
NOISE_POOL = 2048


class Batches:
    def __init__(
        self,
        inputs: Tensor,
        rows: Sequence[Integers],
        jitters: Sequence[float],
        size: int,
        random: np.random.Generator,
        shifts: Integers | None = None,
    ) -> None:
        self.size, self.device, self.dtype = size, inputs.device, inputs.dtype
        self._inputs, self._random, width = inputs, random, inputs.shape[1]
        self._shuffled = _shuffled(rows, size, random)
        self._scales = torch.tensor(jitters).to(inputs)[:, None, None] / max(width, 1) ** 0.5
        # Drawing noise afresh would cost as much as the step. A window on a fixed pool is as good,
        # because a row rarely meets the same draw twice.
        pool_shape = (NOISE_POOL + size if any(jitters) else 0, width)
        self._pool = torch.from_numpy(random.standard_normal(pool_shape, np.float32)).to(inputs)
        self._plan = torch.zeros(
            LONGEST_STRETCH, len(rows) + 1, size, dtype=torch.long, device=inputs.device
        )
        self._given = inputs.new_empty(len(rows), size, width)
        self._shifts = None if shifts is None else torch.from_numpy(shifts).to(inputs.device)
        self._planned_shifts = self._plan.new_zeros(LONGEST_STRETCH)

    def plan(self, n_steps: int) -> None:
        picked = np.stack(list(islice(self._shuffled, n_steps)))
        windows = self._random.integers(NOISE_POOL, size=(n_steps, 1, 1))
        plan = np.concatenate([picked, windows + np.arange(picked.shape[2])], axis=1)
        self._plan[:n_steps] = torch.from_numpy(plan)
        if self._shifts is not None:
            drawn = self._random.integers(len(self._shifts), size=n_steps)
            self._planned_shifts[:n_steps] = torch.from_numpy(drawn)

    def draw(self, at: Tensor) -> tuple[Tensor, Tensor]:
        """Return the row numbers of one planned step, and their jittered and shifted inputs.

        Shapes: (1,) -> (members, batch), (members, batch, inputs).
        """
        planned = self._plan.index_select(0, at)[0]
        picked = planned[:-1]
        torch.index_select(self._inputs, 0, picked.flatten(), out=self._given.flatten(0, 1))
        if len(self._pool):
            self._given.addcmul_(self._scales, self._pool.index_select(0, planned[-1]))
        if self._shifts is None:
            return picked, self._given
        order = self._shifts.index_select(0, self._planned_shifts.index_select(0, at))
        return picked, self._given.gather(2, order.expand_as(self._given))


def _shuffled(
    rows: Sequence[Integers], size: int, random: np.random.Generator
) -> Iterator[Integers]:
    """Pass over each member's rows again and again. Shapes: (members, batch) each."""
    length = size * max(-(-max(len(member) for member in rows) // size), 32)
    while True:
        order = [
            random.permuted(np.tile(member, (-(-length // len(member)), 1)), axis=1).ravel()[
                :length
            ]
            for member in rows
        ]
        yield from np.stack(order).reshape(len(rows), -1, size).swapaxes(0, 1)
