"""An ensemble's parameters as views of one flat tensor, so that an update is a few operations."""

from typing import Generic, Protocol, TypeVar

import torch
from torch import Tensor

from lowfold.storage import with_tensors


class Ensemble(Protocol):
    @property
    def matrices(self) -> tuple[Tensor, ...]:
        """The hidden layers' weights: (members, inputs, outputs) each."""

    @property
    def others(self) -> tuple[Tensor, ...]:
        """The read-out's weights, its bias, and then every other parameter."""

    def members(self, inputs: Tensor) -> Tensor:
        """Shapes: (members, rows, inputs) -> (members, rows, outputs)."""


EnsembleT = TypeVar("EnsembleT", bound=Ensemble)


class ParameterLayout(Generic[EnsembleT]):
    """Matrices of one shape lie together. The others follow, and last any gates on the inputs."""

    def __init__(self, start: EnsembleT, gated: bool) -> None:
        self._start = start
        groups: dict[torch.Size, list[Tensor]] = {}
        for matrix in start.matrices:
            groups.setdefault(matrix.shape, []).append(matrix)
        self._stacks = [torch.Size((len(group), *shape)) for shape, group in groups.items()]
        self._gates = torch.ones_like(start.matrices[0][..., : int(gated)])
        self._parts = [*(m for group in groups.values() for m in group), *start.others, self._gates]

    def initial(self, device: torch.device) -> Tensor:
        return torch.cat([part.flatten().to(device) for part in self._parts])

    def ensemble(self, flat: Tensor) -> EnsembleT:
        pieces = flat.split([part.numel() for part in self._parts])
        views = {id(p): piece.view(p.shape) for p, piece in zip(self._parts, pieces, strict=True)}
        return with_tensors(self._start, lambda part: views[id(part)])

    def stacks(self, flat: Tensor) -> list[Tensor]:
        """Shapes: (layers, members, inputs, outputs) each."""
        sizes = [shape.numel() for shape in self._stacks]
        pieces = flat[: sum(sizes)].split(sizes)
        return [piece.view(shape) for piece, shape in zip(pieces, self._stacks, strict=True)]

    def rest(self, flat: Tensor) -> Tensor:
        return flat[sum(shape.numel() for shape in self._stacks) :]

    def gates(self, flat: Tensor) -> Tensor:
        """Shapes: (members, inputs, 1), or empty."""
        return flat[len(flat) - self._gates.numel() :].view(self._gates.shape)
