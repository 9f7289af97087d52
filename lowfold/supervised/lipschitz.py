"""How fast a model's output can change with its number columns."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import spread_rows
from lowfold.learners.convresnet import ConvResNet
from lowfold.learners.feedforward import Feedforward
from lowfold.learners.linear import Linear
from lowfold.learners.options import Setting
from lowfold.selection.blend import Blend
from lowfold.storage import for_serving

PROBE_ROWS = 256
PROBE_OUTPUTS = 4


@dataclass(frozen=True)
class Lipschitz:
    """The most that the prediction, or a classifier's logits, can change for a step of length one
    in the number columns, in their own units, with dates and categories held fixed."""

    upper: float | None
    """Certified from the weights, for rows with no empty cell. Null where the blend has a part
    that gives no certificate: an atlas, a kernel, row normalisation or the edges of a grid."""
    lower: float
    """The steepest slope found at the training rows."""


def lipschitz_bounds(blend: Blend, setting: Setting, rows: Tensor) -> Lipschitz:
    blend, steps = for_serving(blend), setting.encoder.unit_steps()
    with torch.enable_grad():
        given = rows[spread_rows(len(rows), PROBE_ROWS)].cpu().double().requires_grad_()
        totals = (blend(given) * setting.units).sum(0)[:PROBE_OUTPUTS]
        slopes = torch.cat(
            [torch.autograd.grad(own, given, retain_graph=True)[0] for own in totals]
        )
    lower = float((slopes[:, : len(steps)] * steps).norm(dim=1).max())
    upper = 0.0
    for part in blend.components:
        before = part.view.slope_map(steps)
        if before is None or not isinstance(part.predictor, Feedforward | ConvResNet | Linear):
            return Lipschitz(None, lower)
        if len(steps):
            upper += float(part.predictor.lipschitz(before, part.weight * setting.units).mean())
    return Lipschitz(upper, lower)
