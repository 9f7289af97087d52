"""How fast a model's output can change with its number columns."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.arrays import norms, spread_rows
from lowfold.learners.options import Setting
from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.blend import Blend
from lowfold.storage import for_serving

PROBE_ROWS = 256
PROBE_OUTPUTS = 4
"""Where filters slide there is one row and one output, since each costs as hundreds of others."""
LARGEST_STEP = 1e70
"""A column on a scale below one over this would overflow a certificate."""


@dataclass(frozen=True)
class Lipschitz:
    """The most that the prediction, or a classifier's logits, can change for a step of length one
    in the number columns, in their own units, with dates and categories held fixed."""

    upper: float | None
    """Certified from the weights, for rows with no empty cell. Null where the blend has a part
    that gives no certificate: an atlas, a kernel, logarithms, row normalisation, the edges of
    a grid or filters that slide."""
    lower: float
    """The steepest slope found at the training rows."""


def lipschitz_bounds(blend: Blend, setting: Setting, rows: Tensor) -> Lipschitz:
    blend, steps, units = for_serving(blend), setting.encoder.unit_steps(), setting.target.units
    steps = steps.clamp_max(sys.float_info.max)  # Less than the truth keeps `lower` a bound.
    slides = any(part.transform.slides for part in blend.components)
    n_probes, outputs = (1, slice(1)) if slides else (PROBE_ROWS, slice(None))
    probes = rows[spread_rows(len(rows), n_probes)].cpu().double()
    steepest = _steepest_gradient if blend.differentiable else _steepest_secant
    # A classifier's slope is that of its logits.
    means = (lambda scores: scores) if setting.classifies else setting.loss.inverse_link
    lower = steepest(
        lambda given: (setting.target.clipped(means(blend(given))) * units)[:, outputs],
        probes,
        steps,
    )
    lower = min(lower, sys.float_info.max)
    upper, gains = 0.0, units * _steepest_link(setting)
    if (steps > LARGEST_STEP).any():
        return Lipschitz(None, lower)
    for part in blend.components:
        before = part.transform.lipschitz_map(steps)
        bounds = None if before is None else part.predictor.lipschitz(before, part.weight * gains)
        if bounds is None:
            return Lipschitz(None, lower)
        upper += float(bounds.mean()) if len(steps) else 0.0
    return Lipschitz(upper, lower)


@torch.enable_grad()
def _steepest_link(setting: Setting) -> Tensor:
    """Return the inverse link's slope at its steepest, which is where predictions are clipped."""
    target, loss = setting.target, setting.loss
    if not isinstance(target, NumberTargets):
        return torch.ones_like(target.units)
    ends = loss.link((torch.stack([target.low, target.high]) - target.centre) / target.scale)
    return torch.autograd.grad(loss.inverse_link(ends.requires_grad_()).sum(), ends)[0].amax(0)


@torch.enable_grad()
def _steepest_gradient(model: Callable[[Tensor], Tensor], rows: Tensor, steps: Tensor) -> float:
    totals = model(rows.requires_grad_()).sum(0)[:PROBE_OUTPUTS]
    gradients = torch.cat([torch.autograd.grad(t, rows, retain_graph=True)[0] for t in totals])
    return float(norms(gradients[:, : len(steps)] * steps).max())


def _steepest_secant(model: Callable[[Tensor], Tensor], rows: Tensor, steps: Tensor) -> float:
    """Give each row the numbers of the next."""
    movable, moved = steps.nonzero()[:, 0], rows.clone()
    moved[:, movable] = rows[:, movable].roll(1, 0)
    lengths = norms((moved - rows)[:, movable] / steps[movable])
    rises = (model(moved) - model(rows)).norm(dim=1)
    return float(torch.where(lengths > 0, rises / lengths, 0).max())
