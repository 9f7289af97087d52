"""What is explained of each kind of model, as a function of encoded rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
import torch
from torch import Tensor

from lowfold.drift.numbers import NumberSummaries
from lowfold.geometry.support import Support
from lowfold.policy.model import PolicyModel
from lowfold.preprocessing.encoder import Encoder
from lowfold.selection.blend import Blend
from lowfold.supervised.head import Batch
from lowfold.supervised.model import SupervisedModel


@dataclass(frozen=True)
class Subject:
    function: Callable[[Tensor], Tensor]
    """Shapes: (rows, inputs) -> (rows, outputs). The inputs are the encoder's, and then `times`."""
    encoder: Encoder
    support: Support
    numbers: NumberSummaries | None
    blends: Sequence[Blend]
    mean: Tensor | None = None
    """(outputs,): over the training rows, where the model knows it."""
    times: Mapping[str, float] = field(default_factory=dict)
    """The columns that a forecast reads past the encoder, each with its last time in training."""

    @property
    def sources(self) -> Tensor:
        """(inputs,): the position of each one's column."""
        return torch.tensor([*self.encoder.sources, *self.positions(self.times)])

    @property
    def slides(self) -> bool:
        return any(part.transform.slides for blend in self.blends for part in blend.components)

    @property
    def texts(self) -> list[int]:
        return self.positions([text.name for text in self.encoder.texts])

    @property
    def without_gradient(self) -> list[int]:
        if all(blend.differentiable and blend.components for blend in self.blends):
            return [*self.positions(self.times), *self.texts]
        return list(range(len(self.encoder.columns)))

    def positions(self, names: Sequence[str] | Mapping[str, float]) -> list[int]:
        return [self.encoder.columns.index(name) for name in names]

    def with_times(self, rows: Tensor, frame: pd.DataFrame | None = None) -> Tensor:
        """To a forecast, all times up to the last are alike, and so is an empty cell."""
        if not self.times:
            return rows
        times = rows.new_tensor(list(self.times.values())).expand(len(rows), -1)
        if frame is not None:
            cells = torch.from_numpy(self.encoder.cells(frame, list(self.times)))
            times = cells.where(cells.isfinite(), times).maximum(times)
        return torch.cat([rows, times], dim=1)


def supervised_subject(model: SupervisedModel) -> Subject:
    """Its outputs are the targets at an exposure of one, or the classes' probabilities."""
    times: dict[str, float] = {}
    for forecast in filter(None, (head.forecast for head in model.heads)):
        times[forecast.column] = min(forecast.last, times.get(forecast.column, forecast.last))
    n_inputs, summaries = len(model.encoder.sources), model.summaries

    def values(rows: Tensor) -> Tensor:
        at = {name: rows[:, [n_inputs + i]].detach() for i, name in enumerate(times)}
        return model.all_values(Batch(rows[:, :n_inputs], rows.new_zeros(len(rows), 1), None, at))

    numbers, blends = summaries.numbers if summaries else None, [head.blend for head in model.heads]
    return Subject(values, model.encoder, model.support, numbers, blends, _mean(model), times)


def _mean(model: SupervisedModel) -> Tensor | None:
    """Predictions average to the targets' mean, unless they are medians or rows count unequally."""
    typical = [
        h.marginal.typical[None] for h in model.heads if h.marginal and h.loss.name != "absolute"
    ]
    if len(typical) < len(model.heads) or model.weight or model.exposure:
        return None
    return model.joined(typical)[0]


def policy_subject(model: PolicyModel, baseline: int) -> Subject:
    """Its outputs are each action's expected reward less the baseline's, after costs."""
    rule, numbers = model.rule, model.summaries.numbers if model.summaries else None

    def gains(rows: Tensor) -> Tensor:
        after_costs = rule.after_costs(rule.reward.decode(rule.scores(rows)))
        return after_costs - after_costs[:, [baseline]]

    return Subject(gains, model.encoder, model.support, numbers, [rule.rewards])
