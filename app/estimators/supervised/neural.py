"""Trained networks: a race among a few settings, then the winner on every fold."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from app.estimators.arrays import Integers, in_batches, spread_rows
from app.estimators.control import Control, CurvePoint
from app.estimators.encoding.views import Lens, View, Viewer
from app.estimators.networks.convresnet import ConvResNet, new_convresnet
from app.estimators.networks.feedforward import Feedforward, new_feedforward
from app.estimators.networks.sizing import Size
from app.estimators.storage import with_tensors
from app.estimators.supervised.options import Setting
from app.estimators.supervised.sample import Candidate, Sample
from app.estimators.training.constraints import ClassKeeper
from app.estimators.training.trainer import Regulariser, Schedule, train

Networks = Feedforward | ConvResNet

STEPS_PER_ROOT_ROW = {"fast": 5, "standard": 11, "thorough": 30}
"""Steps grow as the square root of the rows, so large tables get fewer passes."""
FINAL_MEMBERS = {"fast": 2, "standard": 4, "thorough": 8}
RACE_ROWS = 600
"""Validation rows that are enough to tell settings apart."""
RACE_LENGTH = 0.5
HOPELESS = {"fast": 1.0, "standard": 8.0, "thorough": 16.0}
"""Networks that race to this many times a closed-form fit's squared error get only a short run."""
CURVE_ROWS = 256
RATE = 0.06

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
        n_members = max(round(FINAL_MEMBERS[control.effort] * share**0.5), 1)
        if self.setting.options.single_network:
            n_members = 1
        rows = [np.arange(len(sample))] * n_members
        return self.train(view, sample, rows, [self.regulariser] * n_members, control)

    def train(
        self,
        view: View,
        sample: Sample,
        rows: Sequence[Integers],
        regularisers: Sequence[Regulariser],
        control: Control,
        watch: Callable[[Networks, int, float], None] | None = None,
    ) -> Networks:
        inputs, setting = in_batches(view, sample.rows), self.setting
        new = new_feedforward if self.family == "feedforward" else new_convresnet
        random = control.random(f"weights {control.stage}")
        start: Networks = new(len(rows), inputs.shape[1], self.size, sample.n_outputs, random)
        keeper: ClassKeeper[Networks] | None = None
        if setting.options.single_network:
            before = view.slope_map(setting.encoder.unit_steps().to(inputs.device))
            keeper = ClassKeeper(setting.constraints(inputs.shape[1]), before, setting.units)
        steps = self.length * STEPS_PER_ROOT_ROW[control.effort] * max(len(sample), 150) ** 0.5
        regularisers = [replace(r, sparsity=r.sparsity / len(sample) ** 0.5) for r in regularisers]
        batch = 256 if len(sample) < 50_000 else 512
        schedule = Schedule(max(round(steps), 30), RATE, batch, self.precise or keeper is not None)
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
    to_beat = min(
        (raced.squared_error(one.out_of_fold[which]) for one in rivals), default=torch.inf
    )
    return best if errors[best] <= HOPELESS[control.effort] * to_beat else replace(best, length=0.2)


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
