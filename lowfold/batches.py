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
    place: Callable[[Encoded, slice], tuple[Tensor, Tensor]],
    frame: pd.DataFrame,
    answer: Callable[[Encoded, slice], Sequence[Tensor | None]],
) -> tuple[Placement, list[Any]]:
    """Place the rows, and join each of `answer`'s outputs into one array. None stays None.

    Both functions are given a batch, and which of the frame's rows it holds.
    """
    batches, which = [], slice(0, 0)
    for batch in encoder.batches(frame):
        which = slice(which.stop, which.stop + len(batch.matrix))
        hashes = torch.from_numpy(batch.hashes)
        batches.append((*place(batch, which), hashes, *answer(batch, which)))
    joined: list[Any] = [
        None if parts[0] is None else np.concatenate([part.numpy() for part in parts])
        for parts in zip(*batches, strict=True)
    ]
    distance, off_manifold, row_hashes, *outputs = joined
    return Placement(distance, off_manifold, row_hashes, encoder.unseen(frame)), outputs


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
