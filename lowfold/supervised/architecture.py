"""The size of a model, counted from its stored weights."""

from dataclasses import dataclass

import torch
from torch import Tensor

from lowfold.preprocessing.targets import NumberTargets
from lowfold.selection.blend import Component
from lowfold.storage import with_tensors
from lowfold.supervised.head import Head
from lowfold.supervised.lipschitz import Lipschitz
from lowfold.supervised.model import SupervisedModel


@dataclass(frozen=True)
class Part:
    """One learner in the blend."""

    network: str
    """`feedforward`, `convresnet`, `atlas`, `kernel`, `ridge`, `additive` or `linear`."""
    share: float
    """Its part in the blend, as validation settled it."""
    inputs: str
    """How the columns are prepared for it."""
    depth: int
    """Layers of weights, the read-out included."""
    width: int
    """Units in the widest hidden layer."""
    n_members: int
    """How many networks of this size are averaged."""
    n_nonzero: int
    """Nonzero weights and biases, over all members."""
    max_weight: float
    """The largest weight or bias in absolute value."""


@dataclass(frozen=True)
class Architecture:
    """The learner with the largest share, and every part of the blend."""

    network: str
    """The kind of learner that won."""
    depth: int
    """Its layers of weights, the read-out included."""
    width: int
    """Units in its widest hidden layer."""
    n_nonzero: int
    """Nonzero weights and biases in the whole blend."""
    max_weight: float
    """The winner's largest weight or bias in absolute value."""
    output_bound: float | None
    """No predicted value, or log odds of one class against another, is larger in absolute value.
    With an `exposure` it bounds the value for one unit, and a forecast for later dates may pass it.
    Null for a classifier whose logits are not cut."""
    lipschitz: Lipschitz
    """How steep the model is."""
    parts: list[Part]
    """The blend, largest share first."""


def describe(model: SupervisedModel, lipschitz: Lipschitz) -> Architecture:
    n_targets = sum(len(head.target.names) for head in model.heads)
    parts = [
        _part(component, len(head.target.names) / n_targets)
        for head in model.heads
        for component in head.blend.components
    ]
    parts.sort(key=lambda part: -part.share)
    bounds = [bound for bound in map(_output_bound, model.heads) if bound is not None]
    families = {part.network for part in parts}
    family = max(sorted(families), key=lambda f: sum(p.share for p in parts if p.network == f))
    winner = next(part for part in parts if part.network == family)
    n_nonzero = sum(part.n_nonzero for part in parts)
    return Architecture(
        family,
        winner.depth,
        winner.width,
        n_nonzero,
        winner.max_weight,
        max(bounds, default=None),
        lipschitz,
        parts,
    )


def _output_bound(head: Head) -> float | None:
    blend, target = head.blend, head.target
    if isinstance(target, NumberTargets):
        extremes = torch.tensor([[-torch.inf], [torch.inf]], dtype=torch.float64)
        return float(target.decode(head.loss.inverse_link(blend.clipped(extremes))).abs().max())
    return None if blend.limits is None else float(2 * blend.limits[1].max())


def _part(component: Component, of_targets: float) -> Part:
    tensors: list[Tensor] = []

    def collect(tensor: Tensor) -> Tensor:
        if tensor.is_floating_point():  # The others are positions and flags.
            tensors.append(tensor)
        return tensor

    depth, width, n_members = with_tensors(component.predictor, collect).size
    return Part(
        component.family,
        component.share * of_targets,
        component.inputs,
        depth,
        width,
        n_members,
        sum(int(tensor.count_nonzero()) for tensor in tensors),
        max(float(tensor.abs().max()) for tensor in tensors if tensor.numel()),
    )
