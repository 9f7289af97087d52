"""The Knothe-Rosenblatt transport from uniform draws to rows: triangular, where Monge's is not."""

from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Floats
from lowfold.distribution.autoregressive.conditional import Conditional, picked
from lowfold.distribution.autoregressive.screen import TreeScreen
from lowfold.storage import stored

DRAWS_A_VARIABLE = 4
"""For its state, its component, its place in that, and its rounding."""

Adjuster = Callable[[int, Conditional, Tensor, Floats, Floats], tuple[Conditional, Tensor]]
"""Given a variable's position, conditional, logits, latent draws and uniform draws, returns the
conditional to use and its logits."""


@stored("output_column")
class Output:
    """A column, as a sum of variables. Only a date has more than one."""

    variables: tuple[int, ...]
    units: tuple[float, ...]
    limits: tuple[float, ...] = ()
    """A date's first and last. One beyond them moves in by the first unit, a week or a day."""

    def cells(self, variables: list[Floats]) -> Floats:
        parts = zip(self.variables, self.units, strict=True)
        cells = np.sum([variables[i] * unit for i, unit in parts], 0)
        if self.limits:
            first, last = self.limits
            cells = cells + self.units[0] * (1.0 * (cells < first) - (cells > last))
            cells = cells.clip(first, last)
        return np.asarray(cells)


@stored("autoregressive_generator")
class AutoregressiveGenerator:
    conditionals: tuple[Conditional, ...]
    outputs: tuple[Output, ...]
    screen: TreeScreen | None = None

    @property
    def n_outputs(self) -> int:
        return len(self.outputs)

    def __call__(self, n_draws: int, random: np.random.Generator) -> Tensor:
        """Return cells, a category's as positions among its levels. Shapes: (kept, outputs)."""
        cells = self.cells(self.draws(n_draws, random))
        if self.screen:
            cells = cells[self.screen.keeps(cells, random.random(n_draws))]
        return torch.from_numpy(cells)

    def draws(self, n_draws: int, random: np.random.Generator) -> Floats:
        return random.random((len(self.conditionals), DRAWS_A_VARIABLE, n_draws))

    def cells(self, draws: Floats) -> Floats:
        return self.joined(self._walk(draws, None)[1])

    def joined(self, variables: list[Floats]) -> Floats:
        """Shapes: (rows,) each -> (rows, outputs)."""
        return np.stack([output.cells(variables) for output in self.outputs], 1)

    def adjusted(self, draws: Floats, adjust: Adjuster) -> tuple[Self, Floats]:
        """Change each conditional on rows drawn by those changed before it, and return the rows."""
        conditionals, variables = self._walk(draws, adjust)
        return replace(self, conditionals=tuple(conditionals)), self.joined(variables)

    def _walk(
        self, draws: Floats, adjust: Adjuster | None
    ) -> tuple[list[Conditional], list[Floats]]:
        n_features = sum(conditional.n_features for conditional in self.conditionals)
        features = self.conditionals[0].summary.new_empty(n_features, draws.shape[2])
        conditionals, at = list(self.conditionals), 0
        variables: list[Floats] = []
        for i, (conditional, uniform) in enumerate(zip(self.conditionals, draws, strict=True)):
            logits, mixture, location = conditional.run(features)
            part = conditional.continuous
            latent = part.latent(mixture, location, uniform[1:3]) if part else location
            if adjust:
                conditional, logits = adjust(i, conditional, logits, latent, uniform)
                conditionals[i] = conditional
            states = picked(logits, uniform[0])
            variables.append(conditional.cells(states, latent, variables, uniform[3]))
            own = conditional.features(variables[-1], location)
            features[at : at + len(own)] = torch.from_numpy(own)
            at += len(own)
        return conditionals, variables
