"""The share of a batch that is off the manifold, and the share that fresh rows would have."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from lowfold.arrays import Integers
from lowfold.drift.evidence import TwoSamples
from lowfold.drift.moved_on import MovedOn
from lowfold.drift.numbers import scaled_blocks
from lowfold.geometry.fences import past_others_fences
from lowfold.geometry.support import Support
from lowfold.preprocessing.encoder import Encoder

USUALLY_OFF = 0.02
"""The share of fresh rows that the support's thresholds mark, with those that are mostly empty."""
TIMES = (1.0, *np.linspace(0.95, 0.02, 24))
"""Quantiles of the training rows' time, at any of which a later row may be on the manifold."""


def share_past_fences(encoder: Encoder, frame: pd.DataFrame, groups: Integers) -> float:
    """Return the share of rows that pass the fences which the other rows would have set."""
    is_past = np.zeros(len(frame), dtype=np.bool_)
    for _, scaled, clamped in scaled_blocks(encoder, frame):
        is_past |= (abs(scaled) > abs(clamped)).any(1) | past_others_fences(clamped, groups)
    return float(is_past.mean())


def count_off(support: Support, frame: pd.DataFrame, moved: MovedOn) -> int:
    """Count the rows that are off the manifold, whenever they might have come."""
    count, times = 0, TIMES if len(moved.running) else ()
    for batch in moved.encoder.batches(frame):
        if times:  # It may be the time that is wild. The columns' tests see any other cell.
            batch = replace(batch, wild=0 * batch.wild)
        off = support(batch.matrix, batch.cell_distance)[1]
        rows, by_cells = batch.matrix[off], batch.cell_distance[off]
        for time in times:
            if not len(rows):
                break
            off = support(moved.at(time, rows), by_cells)[1]
            rows, by_cells = rows[off], by_cells[off]
        count += len(rows)
    return count


def without_fences(support: Support) -> Support:
    return replace(
        support, fences=replace(support.fences, gain=torch.zeros_like(support.fences.gain))
    )


def is_too_many(share: float, usual: float, test: TwoSamples) -> bool:
    """The thresholds were set on a finite sample, so the `usual` share is itself an estimate."""
    evidence = test.shares(np.full((1, 1), usual), np.full((1, 1), share))
    return share > usual and bool(evidence.drifted.item())
