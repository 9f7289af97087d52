"""Blends predictors by their scores on rows that they did not learn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.learners.options import Setting
from lowfold.learners.sample import LabelledSample
from lowfold.selection.blend import Blend, Component

SMALLEST_SHARE = 0.04
"""A learner with less of the blend than this costs more to refit and serve than it adds."""
MOST_CELLS = 200_000


@dataclass(frozen=True)
class Stack:
    blend: Blend
    kept: list[int]
    """The position of each of its components among those offered."""
    out_of_fold: Tensor


def stack(
    offered: Sequence[Component],
    scores: Sequence[Tensor],
    sample: LabelledSample,
    setting: Setting | None,
) -> Stack:
    """Weigh the components afresh. Without a `setting`, the user's constraints do not apply."""
    some = spread_rows(len(sample), max(MOST_CELLS // sample.n_outputs, 2000))
    stacked = torch.stack([by_row[some] for by_row in scores]).double().cpu()
    targets, row_weights = (part[some].double().cpu() for part in (sample.targets, sample.weights))
    kept: list[int] = np.flatnonzero(stacked.isfinite().flatten(1).all(1)).tolist()
    while True:
        best = sample.loss.stack(stacked[kept], targets, row_weights / row_weights.sum())
        shares = (
            best.importance / max(best.importance.sum(), 1e-12) if len(kept) > 1 else np.ones(1)
        )
        if shares.min() >= SMALLEST_SHARE:
            break
        del kept[shares.argmin()]
    weights, offset = (torch.from_numpy(p).to(sample.targets) for p in (best.weights, best.offset))
    if setting and setting.options.single_network:
        weights, offset = torch.ones_like(weights), torch.zeros_like(offset)
    components, out_of_fold = [], offset
    for i, weight, share in zip(kept, weights, shares.tolist(), strict=True):
        components.append(replace(offered[i], weight=weight, share=share))
        out_of_fold = out_of_fold + weight * scores[i]
    blend = Blend(tuple(components), offset, setting.score_limits() if setting else None)
    return Stack(blend, kept, blend.clipped(out_of_fold))
