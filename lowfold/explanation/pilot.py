"""Trials on rows of the background, by which an explainer's settings are chosen."""

from dataclasses import replace

import torch
from torch import Tensor

from lowfold.explanation.explainer import Explainer
from lowfold.explanation.paths import Paths, Points

N_ROWS, N_PAIRS = 16, 64
OUTPUTS_WEIGHT = 0.3
"""In the kernel, beside one each for the inputs' means and for their higher moments."""


class Pilot:
    """Each row stands for the output in which it is highest: for a classifier, its own class."""

    def __init__(self, background: Points) -> None:
        self._background, values = background, background.values
        self._spreads = values.std(0).clamp_min(1e-12 * values.abs().amax(0) + 1e-100)
        self._standard = (values - values.mean(0)) / self._spreads
        # An output that never varies, such as a policy's baseline, stands for no row.
        self._outputs = (self._standard - 1e9 * (values.std(0) == 0)).argmax(1, keepdim=True)
        self._order = torch.randperm(len(values), generator=torch.Generator().manual_seed(0))

    def effects(self, paths: Paths, without_gradient: Tensor) -> Tensor:
        """Return the size of each column's contributions, in deviations of the predictions."""
        paths = replace(paths, alone=without_gradient)
        squares, orders = self._spreads.new_zeros(len(paths.collinear)), paths.orders(N_PAIRS)
        for pairs in torch.arange(N_PAIRS).split(paths.batch_pairs):
            starts, ends = self._order[pairs], self._order[-1 - pairs]
            given = (self._background[starts], self._background[ends], orders[pairs])
            outputs = self._outputs[ends]
            credit = paths.credit_pooled(*given, outputs)[:, 0] / self._spreads[outputs]
            squares += credit.square().sum(0)
        return (squares / (2 * N_PAIRS)).sqrt().index_fill_(0, without_gradient, torch.inf)

    def similarities(self, sources: Tensor, effects: Tensor) -> Tensor:
        """Return a kernel between the rows, in which a column counts as it bears on the outputs."""
        rows, effects = self._background.rows - self._background.rows.mean(0), effects.clamp_max(1)
        variances = effects.new_zeros(len(effects)).index_add_(0, sources, rows.var(0))
        rows *= (effects / (variances * effects.sum()).clamp_min(1e-12)).sqrt()[sources]
        products = rows @ rows.T
        halves = products.diagonal() / 2
        products += (products - halves - halves[:, None]).exp_()
        weight = OUTPUTS_WEIGHT / self._standard.shape[1]
        return products.addmm_(self._standard, self._standard.T, alpha=weight)

    def explained(self, explainer: Explainer) -> Tensor:
        """Return contributions in deviations of the predictions. Shapes: (rows, columns)."""
        rows = self._order[:N_ROWS]
        outputs = self._outputs[rows]
        credit = explainer(self._background[rows], outputs)[:, 0] / self._spreads[outputs]
        # The correction will take off whatever the rows of one output share.
        alike = (outputs == outputs.T).double()
        return credit - alike @ credit / alike.sum(1, keepdim=True) * ~explainer.paths.pooled

    def error(self, explainer: Explainer, wanted: Tensor) -> float:
        """Return the worst column's, on a smaller scale where no column contributes much."""
        error, largest = (
            part.square().mean(0).sqrt().max()
            for part in (self.explained(explainer) - wanted, wanted)
        )
        return float(error / (3 * largest).clamp(1e-12, 1))
