"""What the trained networks share: a race among a few settings, then the winner on every fold."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Protocol, cast

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers, in_batches, spread_rows
from lowfold.control import Control, CurvePoint, Effort
from lowfold.learners.options import Setting
from lowfold.learners.protocol import (
    Candidate,
    Configuration,
    Cost,
    Learner,
    LearningProblem,
    Predictor,
)
from lowfold.learners.sample import LabelledSample
from lowfold.learners.sizing import NetworkSize
from lowfold.losses.protocol import Loss
from lowfold.representations.protocol import Representation, Transform, fitted
from lowfold.storage import with_tensors
from lowfold.training.constraints import Bounded, ConstraintProjection
from lowfold.training.trainer import FEWEST_STEPS, Regulariser, Schedule, train

RACE_ROWS = 600
"""Validation rows that are enough to tell settings apart."""
RACE_LENGTH = 0.5
RACE_TIME = 0.4
"""The race's share of the learner's time."""
EXACT = 2e-5
"""No run of gradient descent leaves as little of the variance as this, so none is raced."""
NOISELESS = 1e-4
"""Below this share of the variance left unexplained, bfloat16's rounding would show."""
SHORT_RUN = 0.2
RATE = 0.06
BATCH = 256
MANY_ROWS = 2500
"""From here on, batches are twice as large, and 0.6 times as many steps learn as much. Not so
under a mask, where the faint differences between outputs are learnt last."""
RESUMED_LENGTH = 0.8

FOR_NUMBERS = (Regulariser(0.05), Regulariser(0.3), Regulariser(0.3, 0.12), Regulariser(1.2, 0.3))
FOR_CLASSES = (
    Regulariser(0.1, 0.1),
    Regulariser(0.1, 0.3),
    Regulariser(0.3, 0.6),
    Regulariser(1.2, 0.3),
)


@dataclass(frozen=True)
class NetworkPreset:
    steps_per_root_row: int
    """Steps grow as the square root of the rows, so large tables get fewer passes."""
    n_members: int
    """In the final ensemble, if it is the whole blend."""
    raced_folds: int
    hopeless: float
    """Networks that race to this many times a rival's error get only a short run."""


PRESETS: dict[Effort, NetworkPreset] = {
    "fast": NetworkPreset(steps_per_root_row=5, n_members=2, raced_folds=1, hopeless=1.0),
    "standard": NetworkPreset(steps_per_root_row=11, n_members=4, raced_folds=3, hopeless=8.0),
    "thorough": NetworkPreset(steps_per_root_row=30, n_members=8, raced_folds=3, hopeless=16.0),
}


class Networks(Bounded, Predictor, Protocol):
    """An ensemble, each of whose tensors has the members first."""


Initialiser = Callable[[int, int, NetworkSize, int, np.random.Generator], Networks]
"""Members, inputs, size, outputs and a source of randomness -> untrained networks."""


@dataclass(frozen=True)
class NetworkConfiguration(Configuration):
    setting: Setting = field(compare=False)
    initialise: Initialiser
    size: NetworkSize
    regulariser: Regulariser = FOR_NUMBERS[0]
    precise: bool = False
    length: float = 1.0
    """The number of steps, as a share of the usual."""

    cost: ClassVar[float] = 10.0

    @property
    def batch(self) -> int:
        return BATCH

    def fit(
        self, transform: Transform, sample: LabelledSample, control: Control, share: float
    ) -> Networks:
        n_members = self._n_members(control, share)
        rows = [np.arange(len(sample))] * n_members
        return self.train(transform, sample, rows, [self.regulariser] * n_members, control)

    def resume(
        self,
        tried: Predictor,
        transform: Transform,
        sample: LabelledSample,
        control: Control,
        share: float,
    ) -> Networks | None:
        """Carry the folds' networks on over every row, which is quicker than starting again."""
        if self.setting.options.single_network:
            return None
        which = np.arange(self._n_members(control, share)) % tried.size[2]
        start = members_of(cast(Networks, tried), which)
        rows, regularisers = [np.arange(len(sample))] * len(which), [self.regulariser] * len(which)
        shorter = replace(self, length=self.length * RESUMED_LENGTH)
        return shorter.train(transform, sample, rows, regularisers, control, start=start)

    def _n_members(self, control: Control, share: float) -> int:
        if self.setting.options.single_network:
            return 1
        return max(round(PRESETS[control.effort].n_members * share**0.5), 1)

    def train(
        self,
        transform: Transform,
        sample: LabelledSample,
        rows: Sequence[Integers],
        regularisers: Sequence[Regulariser],
        control: Control,
        watch: Callable[[Networks, int, float], None] | None = None,
        start: Networks | None = None,
    ) -> Networks:
        inputs, setting = in_batches(transform, sample.rows), self.setting
        random, n_inputs = control.random(f"weights {control.stage}"), inputs.shape[1]
        start = start or self.initialise(len(rows), n_inputs, self.size, sample.n_outputs, random)
        projection: ConstraintProjection[Networks] | None = None
        if setting.options.single_network:
            before = transform.lipschitz_map(setting.encoder.unit_steps().to(inputs.device))
            limits = setting.constraints(n_inputs)
            projection = ConstraintProjection(limits, before, setting.target.units)
        steps = self.length * PRESETS[control.effort].steps_per_root_row
        steps *= max(len(sample), 150) ** 0.5
        many_rows = len(sample) >= MANY_ROWS and projection is None and sample.mask is None
        regularisers = [replace(r, sparsity=r.sparsity / len(sample) ** 0.5) for r in regularisers]
        schedule = self.schedule(steps, many_rows, n_inputs)
        return train(
            start,
            inputs,
            rows,
            regularisers,
            sample.losses,
            replace(schedule, steps=max(schedule.steps, FEWEST_STEPS)),
            control,
            watch=watch,
            parametrisation=projection,
        )

    def schedule(self, steps: float, many_rows: bool, n_inputs: int) -> Schedule:
        precise = self.precise or self.setting.options.single_network
        if many_rows:
            return Schedule(round(0.6 * steps), 4 / 3 * RATE, 2 * self.batch, precise)
        return Schedule(round(steps), RATE, self.batch, precise)


@dataclass(frozen=True)
class Entrant:
    """Networks to race, one for each regulariser."""

    representation: Representation
    configuration: NetworkConfiguration
    regularisers: tuple[Regulariser, ...]
    handicap: float = 1.0
    surcharge: float = 0.0
    """Its error in the race is multiplied by the one, and its sum over the rows gains the other."""


def entrant(
    problem: LearningProblem,
    representation: Representation,
    initialise: Initialiser,
    size: NetworkSize,
) -> Entrant:
    precise = problem.ranked[0].error < NOISELESS
    start = NetworkConfiguration(problem.setting, initialise, size, precise=precise)
    return Entrant(
        representation, start, FOR_CLASSES if problem.setting.classifies else FOR_NUMBERS
    )


class NetworkLearner(Learner):
    stage = "choosing settings"
    constrainable = True

    @abstractmethod
    def entrants(self, problem: LearningProblem) -> list[Entrant]: ...

    def supports(self, loss: Loss) -> bool:
        return True

    def cost(self, problem: LearningProblem) -> Cost:
        return Cost(65)

    def abandoned(self, effort: Effort) -> float:
        """Return the multiple of a rival's error at which the first entrant ends the attempt."""
        return math.inf

    def tune(self, problem: LearningProblem, control: Control) -> list[Candidate]:
        racing, abandoned = control.part(0, RACE_TIME), self.abandoned(control.effort)
        if not (raced := _race(self.entrants(problem), problem, racing, abandoned)):
            return []
        representation, winner = raced
        transform = fitted(representation, problem.features)
        training = control.part(RACE_TIME, 1.0, "training")
        trained = _train_folds(winner, transform, problem.sample, training)
        return [Candidate(self.name, representation, transform, winner, *trained)]


def _race(
    entrants: Sequence[Entrant], problem: LearningProblem, control: Control, abandoned: float
) -> tuple[Representation, NetworkConfiguration] | None:
    """Return the entrant and regulariser that do best in a short run."""
    sample, preset = problem.sample, PRESETS[control.effort]
    enough = -(-RACE_ROWS * sample.n_folds // len(sample))
    n_folds = min(enough, preset.raced_folds, sample.n_folds // 2 + 1)
    folds = sample.folds.cpu().numpy()
    which = (sample.folds < n_folds).nonzero()[:, 0]
    which = which[spread_rows(len(which), 10 * RACE_ROWS)]
    raced, to_beat = sample.take(which), problem.error_to_beat(which)
    if to_beat < EXACT:
        short = replace(entrants[0].configuration, length=SHORT_RUN)
        return (entrants[0].representation, short) if abandoned == math.inf else None
    errors: dict[tuple[Representation, NetworkConfiguration], float] = {}
    for i, entry in enumerate(entrants):
        surcharge = entry.surcharge / len(raced)
        if errors and (min(errors.values()) < surcharge or control.late()):
            break
        transform, options = fitted(entry.representation, problem.features), entry.regularisers
        part = control.part(i / len(entrants), (i + 1) / len(entrants))
        rows = [np.flatnonzero(folds != fold) for fold in range(n_folds) for _ in options]
        short = replace(entry.configuration, length=RACE_LENGTH)
        networks = short.train(transform, sample, rows, options * n_folds, part)
        for j, option in enumerate(options):
            members = members_of(networks, slice(j, None, len(options)))
            choice = entry.representation, replace(entry.configuration, regulariser=option)
            error = raced.validation_error(fold_scores(members, transform, raced))
            errors[choice] = entry.handicap * error + surcharge
        if min(errors.values()) > abandoned * to_beat:
            return None
    representation, best = min(errors, key=errors.__getitem__)
    hopeless = errors[representation, best] > preset.hopeless * to_beat
    return representation, replace(best, length=SHORT_RUN) if hopeless else best


def _train_folds(
    configuration: NetworkConfiguration,
    transform: Transform,
    sample: LabelledSample,
    control: Control,
) -> tuple[Networks, Tensor, list[CurvePoint]]:
    """Train one member for each fold. Returns them, their scores and their training curve."""
    folds, random = sample.folds.cpu().numpy(), control.random("curve")
    rows = [np.flatnonzero(folds != fold) for fold in range(sample.n_folds)]
    drawn = [
        np.resize(random.permutation(side), configuration.batch)
        for fold, learnt in enumerate(rows)
        for side in (learnt, np.flatnonzero(folds == fold))
    ]
    probes = torch.from_numpy(np.array(drawn)).view(len(rows), -1).to(sample.rows.device)
    probe_inputs = transform(sample.rows[probes.flatten()]).unflatten(0, probes.shape)
    units = configuration.setting.target.units.to(probes.device)
    curve: list[CurvePoint] = []

    def watch(networks: Networks, step: int, done: float) -> None:
        means = sample.loss.inverse_link(networks.members(probe_inputs))
        losses = sample.loss.in_units(means, sample.targets[probes], units) * sample.weights[probes]
        curve.append(CurvePoint(step, *losses.view(len(rows), 2, -1).mean((0, 2)).tolist()))
        control.tell(done, curve[-1])

    regularisers = [configuration.regulariser] * len(rows)
    networks = configuration.train(transform, sample, rows, regularisers, control, watch)
    scores = fold_scores(networks, transform, sample)
    if configuration.setting.options.single_network:
        # The final model will be one network, so the metrics must be one network's.
        networks = members_of(networks, slice(1))
    return networks, scores, curve


def fold_scores(networks: Networks, transform: Transform, sample: LabelledSample) -> Tensor:
    """Score each row by the member that left out its fold."""
    scores = sample.targets.new_empty(len(sample), sample.n_outputs)
    for fold in range(sample.n_folds):
        member, left_out = members_of(networks, slice(fold, fold + 1)), sample.folds == fold
        scores[left_out] = in_batches(member, in_batches(transform, sample.rows[left_out]))
    return scores


def members_of(networks: Networks, which: slice | Integers) -> Networks:
    return with_tensors(networks, lambda tensor: tensor[which])
