"""Trained networks: a race among a few settings, then the winner on every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches, spread_rows
from lowfold.control import Control, CurvePoint
from lowfold.learners.convresnet import ConvResNet, new_convresnet
from lowfold.learners.feedforward import Feedforward, new_feedforward
from lowfold.learners.options import Setting
from lowfold.learners.sample import Candidate, Sample
from lowfold.learners.sizing import Size
from lowfold.representations.feature_map import Lens, View
from lowfold.representations.features import Viewer
from lowfold.selection.blend import Component
from lowfold.storage import with_tensors
from lowfold.training.constraints import ClassKeeper
from lowfold.training.trainer import Regulariser, Schedule, train

Networks = Feedforward | ConvResNet

STEPS_PER_ROOT_ROW = {"fast": 5, "standard": 11, "thorough": 30}
"""Steps grow as the square root of the rows, so large tables get fewer passes."""
FINAL_MEMBERS = {"fast": 2, "standard": 4, "thorough": 8}
RACE_ROWS = 600
"""Validation rows that are enough to tell settings apart."""
RACE_LENGTH = 0.5
HOPELESS = {"fast": 1.0, "standard": 8.0, "thorough": 16.0}
"""Networks that race to this many times a closed-form fit's squared error get only a short run."""
EXACT = 2e-5
"""No run of gradient descent leaves as little of the variance as this, so none is raced."""
SHORT_RUN = 0.2
CURVE_ROWS = 256
RATE = 0.06
BATCH = 256
MANY_ROWS = 2500
"""From here on, batches are twice as large, and 0.6 times as many steps learn as much. Not so
for rewards, where the faint differences between actions are learnt last."""
RESUMED_LENGTH = 0.8

FOR_NUMBERS = (Regulariser(0.05), Regulariser(0.3), Regulariser(0.3, 0.12), Regulariser(1.2, 0.3))
FOR_CLASSES = (
    Regulariser(0.1, 0.1),
    Regulariser(0.1, 0.3),
    Regulariser(0.3, 0.6),
    Regulariser(1.2, 0.3),
)
GATED = (Regulariser(0.1, 0.0, 0.15), Regulariser(0.1, 0.35, 0.35))
"""For inputs that are single columns, many of which may not matter. Their sparsity is for one row,
and falls as the root of the rows."""


@dataclass(frozen=True)
class NeuralRecipe:
    setting: Setting = field(compare=False)
    family: Literal["feedforward", "convresnet"]
    lens: Lens
    size: Size
    regulariser: Regulariser = FOR_NUMBERS[0]
    precise: bool = False
    length: float = 1.0
    """The number of steps, as a share of the usual."""

    def regularisers(self, is_classes: bool) -> tuple[Regulariser, ...]:
        """Return those worth racing."""
        usual = FOR_CLASSES if is_classes else FOR_NUMBERS
        by_column = self.lens.basis == "columns" and self.family == "feedforward"
        if not by_column or self.setting.options.single_network:
            return usual
        return (usual[is_classes], usual[2], *GATED)

    def fit(self, view: View, sample: Sample, control: Control, share: float) -> Networks:
        n_members = self._n_members(control, share)
        rows = [np.arange(len(sample))] * n_members
        return self.train(view, sample, rows, [self.regulariser] * n_members, control)

    def resume(self, tried: Component, sample: Sample, control: Control) -> Networks:
        """Carry the folds' networks on over every row, which is quicker than starting again."""
        assert isinstance(tried.predictor, Networks)
        which = np.arange(self._n_members(control, tried.share)) % tried.predictor.size[2]
        start = with_tensors(tried.predictor, lambda tensor: tensor[which])
        rows, regularisers = [np.arange(len(sample))] * len(which), [self.regulariser] * len(which)
        shorter = replace(self, length=self.length * RESUMED_LENGTH)
        return shorter.train(tried.view, sample, rows, regularisers, control, start=start)

    def _n_members(self, control: Control, share: float) -> int:
        if self.setting.options.single_network:
            return 1
        return max(round(FINAL_MEMBERS[control.effort] * share**0.5), 1)

    def train(
        self,
        view: View,
        sample: Sample,
        rows: Sequence[Integers],
        regularisers: Sequence[Regulariser],
        control: Control,
        watch: Callable[[Networks, int, float], None] | None = None,
        start: Networks | None = None,
    ) -> Networks:
        inputs, setting = in_batches(view, sample.rows), self.setting
        new = new_feedforward if self.family == "feedforward" else new_convresnet
        random = control.random(f"weights {control.stage}")
        start = start or new(len(rows), inputs.shape[1], self.size, sample.n_outputs, random)
        keeper: ClassKeeper[Networks] | None = None
        if setting.options.single_network:
            before = view.slope_map(setting.encoder.unit_steps().to(inputs.device))
            keeper = ClassKeeper(setting.constraints(inputs.shape[1]), before, setting.units)
        steps = self.length * STEPS_PER_ROOT_ROW[control.effort] * max(len(sample), 150) ** 0.5
        regularisers = [replace(r, sparsity=r.sparsity / len(sample) ** 0.5) for r in regularisers]
        precise = self.precise or keeper is not None
        schedule = Schedule(max(round(steps), 30), RATE, BATCH, precise)
        if len(sample) >= MANY_ROWS and keeper is None and sample.mix is None:
            schedule = Schedule(max(round(0.6 * steps), 30), 4 / 3 * RATE, 2 * BATCH, precise)
        return train(
            start,
            inputs,
            rows,
            regularisers,
            sample.losses,
            schedule,
            control,
            watch=watch,
            keeper=keeper,
        )


def race(
    starts: Sequence[NeuralRecipe],
    rivals: Sequence[Candidate],
    viewer: Viewer,
    sample: Sample,
    control: Control,
) -> NeuralRecipe:
    """Return the start and regulariser that do best in a short run."""
    most_folds = 1 if control.effort == "fast" else sample.n_folds // 2 + 1
    n_folds = min(-(-RACE_ROWS * sample.n_folds // len(sample)), most_folds)
    folds = sample.folds.cpu().numpy()
    which = (sample.folds < n_folds).nonzero()[:, 0]
    which = which[spread_rows(len(which), 10 * RACE_ROWS)]
    raced = sample.take(which)
    to_beat = min(
        (raced.squared_error(one.out_of_fold[which]) for one in rivals), default=torch.inf
    )
    if to_beat < EXACT:
        return replace(starts[0], length=SHORT_RUN)
    errors: dict[NeuralRecipe, float] = {}
    for i, start in enumerate(starts):
        if errors and control.late():
            break
        view, part = viewer.fit(start.lens), control.part(i / len(starts), (i + 1) / len(starts))
        options = start.regularisers(sample.is_classes)
        rows = [np.flatnonzero(folds != fold) for fold in range(n_folds) for _ in options]
        short = replace(start, length=start.length * RACE_LENGTH)
        networks = short.train(view, sample, rows, options * n_folds, part)
        for j, option in enumerate(options):
            scores = fold_scores(members_of(networks, slice(j, None, len(options))), view, raced)
            errors[replace(start, regulariser=option)] = raced.squared_error(
                scores.softmax(1) if sample.is_classes else scores
            )
    best = min(errors, key=errors.__getitem__)
    hopeless = errors[best] > HOPELESS[control.effort] * to_beat
    return replace(best, length=SHORT_RUN) if hopeless else best


def try_neural(
    recipe: NeuralRecipe, viewer: Viewer, sample: Sample, control: Control
) -> tuple[Candidate, list[CurvePoint]]:
    """Train one member for each fold."""
    view, folds = viewer.fit(recipe.lens), sample.folds.cpu().numpy()
    rows = [np.flatnonzero(folds != fold) for fold in range(sample.n_folds)]
    random = control.random("curve")
    drawn = [
        np.resize(random.permutation(side), CURVE_ROWS)
        for fold, own in enumerate(rows)
        for side in (own, np.flatnonzero(folds == fold))
    ]
    probes = torch.from_numpy(np.array(drawn)).view(len(rows), -1).to(sample.rows.device)
    probe_inputs = view(sample.rows[probes.flatten()]).unflatten(0, probes.shape)
    units = recipe.setting.units.to(probes.device)
    in_units = replace(sample, targets=sample.targets * units)
    curve: list[CurvePoint] = []

    def watch(networks: Networks, step: int, done: float) -> None:
        losses = in_units.losses(networks.members(probe_inputs) * units, probes)
        curve.append(CurvePoint(step, *losses.view(-1, 2, CURVE_ROWS).mean((0, 2)).tolist()))
        control.tell(done, curve[-1])

    networks = recipe.train(view, sample, rows, [recipe.regulariser] * len(rows), control, watch)
    scores = fold_scores(networks, view, sample)
    if recipe.setting.options.single_network:
        # The final model will be one network, so the metrics must be one network's.
        networks = members_of(networks, slice(1))
    return Candidate(recipe, view, networks, scores), curve


def fold_scores(networks: Networks, view: View, sample: Sample) -> Tensor:
    """Score each row by the member that left out its fold."""
    scores = sample.targets.new_empty(len(sample), sample.n_outputs)
    for fold in range(sample.n_folds):
        member, own = members_of(networks, slice(fold, fold + 1)), sample.folds == fold
        scores[own] = in_batches(member, in_batches(view, sample.rows[own]))
    return scores


def members_of(networks: Networks, which: slice) -> Networks:
    return with_tensors(networks, lambda tensor: tensor[which])
