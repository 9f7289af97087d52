"""The feedforward ensemble: a race among a few settings, then the winner on every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from app.estimators.arrays import Integers, in_batches
from app.estimators.control import Control, CurvePoint
from app.estimators.encoding.views import Lens, Viewer
from app.estimators.networks.feedforward import Feedforward, new_feedforward
from app.estimators.storage import with_tensors
from app.estimators.supervised.sample import Candidate, Sample
from app.estimators.training.trainer import Regulariser, Schedule, train

STEPS_PER_ROOT_ROW = {"fast": 5, "standard": 11, "thorough": 30}
"""Steps grow as the square root of the rows, so large tables get fewer passes."""
FINAL_MEMBERS = {"fast": 2, "standard": 4, "thorough": 8}
RACE_ROWS = 600
"""Validation rows that are enough to tell settings apart."""
CURVE_ROWS = 256
RATE = 0.06

FOR_NUMBERS = (Regulariser(0.05), Regulariser(0.3), Regulariser(0.3, 0.12), Regulariser(1.2, 0.3))
FOR_CLASSES = (
    Regulariser(0.1, 0.1),
    Regulariser(0.1, 0.3),
    Regulariser(0.3, 0.6),
    Regulariser(1.2, 0.3),
)


@dataclass(frozen=True)
class NeuralRecipe:
    lens: Lens
    regulariser: Regulariser
    width: int = 64
    depth: int = 3
    precise: bool = False
    family: str = "feedforward"

    def fit(self, inputs: Tensor, sample: Sample, control: Control, share: float) -> Feedforward:
        n_members = max(round(FINAL_MEMBERS[control.effort] * share**0.5), 1)
        rows = [np.arange(len(sample))] * n_members
        return self.train(inputs, sample, rows, [self.regulariser] * n_members, control)

    def train(
        self,
        inputs: Tensor,
        sample: Sample,
        rows: Sequence[Integers],
        regularisers: Sequence[Regulariser],
        control: Control,
        length: float = 1.0,
        watch: Callable[[Feedforward, int, float], None] | None = None,
    ) -> Feedforward:
        sizes = [inputs.shape[1], *[self.width] * self.depth, sample.targets.shape[1]]
        start = new_feedforward(len(rows), sizes, control.random(f"weights {control.stage}"))
        steps = STEPS_PER_ROOT_ROW[control.effort] * max(len(sample), 150) ** 0.5
        schedule = Schedule(
            round(steps * length), RATE, 256 if len(sample) < 50_000 else 512, self.precise
        )
        return train(
            start, inputs, rows, regularisers, sample.losses, schedule, control, watch=watch
        )


def race(
    starts: Sequence[NeuralRecipe], viewer: Viewer, sample: Sample, control: Control
) -> NeuralRecipe:
    """Return the start, with the regulariser, that does best in a short run on a few folds."""
    options = FOR_CLASSES if sample.is_classes else FOR_NUMBERS
    n_folds = min(-(-RACE_ROWS * sample.n_folds // len(sample)), sample.n_folds // 2 + 1)
    folds = sample.folds.cpu().numpy()
    rows = [np.flatnonzero(folds != fold) for fold in range(n_folds) for _ in options]
    raced = sample.take((sample.folds < n_folds).nonzero()[:, 0]).at_most(10 * RACE_ROWS)
    errors: dict[NeuralRecipe, float] = {}
    for i, start in enumerate(starts):
        if errors and control.late():
            break
        view, part = viewer.fit(start.lens), control.part(i / len(starts), (i + 1) / len(starts))
        networks = start.train(
            in_batches(view, sample.rows), sample, rows, options * n_folds, part, 0.5
        )
        for j, option in enumerate(options):
            own = _members(networks, slice(j, None, len(options)))
            scores = _out_of_fold(own, view(raced.rows), raced.folds)
            errors[replace(start, regulariser=option)] = raced.squared_error(
                scores.softmax(1) if sample.is_classes else scores
            )
    return min(errors, key=errors.__getitem__)


def try_neural(
    recipe: NeuralRecipe, viewer: Viewer, sample: Sample, units: Tensor, control: Control
) -> tuple[Candidate, list[CurvePoint]]:
    """Train one member for each fold. `units` turns standardised errors into the user's."""
    view = viewer.fit(recipe.lens)
    inputs, folds = in_batches(view, sample.rows), sample.folds.cpu().numpy()
    rows = [np.flatnonzero(folds != fold) for fold in range(sample.n_folds)]
    random = control.random("curve")
    probes = (
        torch.from_numpy(
            np.array(
                [
                    [_draw(own, random), _draw(np.flatnonzero(folds == fold), random)]
                    for fold, own in enumerate(rows)
                ]
            )
        )
        .flatten(1)
        .to(inputs.device)
    )
    in_units = replace(sample, targets=sample.targets * units)
    curve: list[CurvePoint] = []

    def watch(networks: Feedforward, step: int, done: float) -> None:
        losses = in_units.losses(networks.members(inputs[probes]) * units, probes)
        curve.append(CurvePoint(step, *losses.view(-1, 2, CURVE_ROWS).mean((0, 2)).tolist()))
        control.tell(done, curve[-1])

    networks = recipe.train(
        inputs, sample, rows, [recipe.regulariser] * len(rows), control, watch=watch
    )
    return Candidate(recipe, view, networks, _out_of_fold(networks, inputs, sample.folds)), curve


def _draw(rows: Integers, random: np.random.Generator) -> Integers:
    return np.resize(random.permutation(rows), CURVE_ROWS)


def _out_of_fold(networks: Feedforward, inputs: Tensor, folds: Tensor) -> Tensor:
    scores = inputs.new_empty(len(inputs), networks.weights[-1].shape[2])
    for fold in range(len(networks.weights[0])):
        member = _members(networks, slice(fold, fold + 1))
        scores[folds == fold] = in_batches(member, inputs[folds == fold])
    return scores


def _members(networks: Feedforward, which: slice) -> Feedforward:
    return with_tensors(networks, lambda tensor: tensor[which])
