"""Passing a table's rows through a stored model: in batches, with gradients and placement."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Flags, Floats, Integers
from lowfold.errors import Notice
from lowfold.geometry.support import Support
from lowfold.preprocessing.encoder import Encoded, Encoder


@dataclass(frozen=True)
class Placement:
    """How rows stand to those that a model learnt from. Every kind of prediction extends it."""

    manifold_distance: Floats
    off_manifold: Flags
    hashes: Integers
    warnings: list[Notice]


@torch.no_grad()
def answer_in_batches(
    encoder: Encoder,
    support: Support,
    frame: pd.DataFrame,
    answer: Callable[[Encoded], Sequence[Tensor | None]],
) -> tuple[Placement, list[Any]]:
    """Place the rows, and join each of `answer`'s outputs into one array. None stays None."""
    batches = [
        (*support(batch.matrix), torch.from_numpy(batch.hashes), *answer(batch))
        for batch in encoder.batches(frame)
    ]
    joined: list[Any] = [
        None if parts[0] is None else np.concatenate([part.numpy() for part in parts])
        for parts in zip(*batches, strict=True)
    ]
    distance, off_manifold, hashes, *outputs = joined
    return Placement(distance, off_manifold, hashes, encoder.unseen(frame)), outputs


@torch.enable_grad()
def gradients_by_column(
    encoder: Encoder, rows: Tensor, function: Callable[[Tensor], Tensor]
) -> Tensor:
    """Return the change in each output of a row-wise function for one unit of each number column.

    Shapes: (rows, inputs) -> (rows, outputs, number columns).
    """
    inputs = rows.clone().requires_grad_()
    totals = function(inputs).sum(0)
    by_input = (torch.autograd.grad(total, inputs, retain_graph=True)[0] for total in totals)
    return torch.stack([encoder.column_gradients(rows, part) for part in by_input], dim=1)
