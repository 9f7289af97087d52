"""Fits a generator, and measures it on rows that it never saw.

It is not then refitted to every row, because the figures on copying must be the served model's.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.control import Control, CurvePoint
from lowfold.distribution.adversary import train_adversarially
from lowfold.distribution.calibration import PreparedRows, calibrate, prepare_rows
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.generator import GeneratorNetwork, Transport
from lowfold.distribution.model import DistributionModel, row_hashes
from lowfold.distribution.monge import fit_transport
from lowfold.distribution.parts import split_rows
from lowfold.distribution.presets import PRESETS
from lowfold.distribution.rejection import fit_rejection_sampler
from lowfold.distribution.subspace import Structure, find_space
from lowfold.errors import InvalidInput, Notice, listed
from lowfold.geometry.summary import GeometrySummary, summarise
from lowfold.learners.options import Options
from lowfold.learners.sizing import Scaling
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.selection.splits import find_groups
from lowfold.storage import with_tensors
from lowfold.supervised.preparation import repeats_by_chance

FEWEST_ROWS = 50
CALIBRATION_CELLS = 2**25
REJECTION_ROWS = 50_000
CHANCE_HITS = 0.2
COMMON = 0.01
"""A row that is this share of the table, such as one of zeros, is a spike and nobody's own."""
CURVE_ROWS = 400
WORTHWHILE, HARMFUL = 0.97, 1.005
"""The critic's generator replaces the last if its held-out distance is under the first share of
that one's, since a smaller gain is usually luck. Over the second, adversarial training ends."""


@dataclass(frozen=True)
class Form:
    """Which form of generator to fit, and which columns are named or hold the groups."""

    structure: Structure = "auto"
    latent_dim: int | None = None
    named: Collection[str] = ()
    group: str | None = None


@dataclass(frozen=True)
class TrainingTable:
    data: PreparedRows
    groups: Integers
    learn: Integers
    validation: Integers
    test: Integers
    repeats_by_chance: bool
    geometry: GeometrySummary
    scaling: Scaling
    warnings: list[Notice]

    @property
    def used(self) -> Integers:
        """The rows that each column is matched to, once the generator is settled."""
        return np.concatenate([self.learn, self.validation])


@dataclass(frozen=True)
class TrainedGenerator:
    model: DistributionModel
    start: GeneratorNetwork
    """The generator before it met the critic."""
    is_subspace: bool
    curve: list[CurvePoint]
    critic_steps: int


def require_rows(count: int, what: str = "rows") -> None:
    if count < FEWEST_ROWS:
        raise InvalidInput(
            "too_few_rows", f"The table has {count} {what}. A distribution needs {FEWEST_ROWS}."
        )


def read_table(
    frame: pd.DataFrame, features: list[str], form: Form, options: Options, control: Control
) -> TrainingTable:
    require_rows(len(frame))
    encoder, warnings = fit_encoder(frame[features], form.named)
    # A value that only one row has would point to that row, so such text is never generated.
    once = [c.name for c in encoder.categories if not c.n_common]
    if named := [c.name for c in encoder.categories if c.levels and not c.n_common]:
        warnings.append(Notice("id_columns", f"Left out {listed(named)}: no value repeats."))
    if len(once) == len(encoder.columns):
        raise InvalidInput(
            "no_features", f"Only {listed(once)} is left, in which no value repeats."
        )
    encoder = replace(encoder, categories=tuple(c for c in encoder.categories if c.n_common))
    read = set(encoder.columns)
    cells = frame[[name for name in features if name in read]]
    encoded = encoder.encode(cells)
    by_chance = repeats_by_chance(cells, encoded.hashes, most_distinct=1.0)
    if not by_chance:
        require_rows(len(np.unique(encoded.hashes)), "different rows")
    stated = frame[form.group] if form.group else None
    groups = find_groups(None if by_chance else encoded.hashes, stated, len(frame))
    geometry = summarise(encoder, encoded.matrix, options.confidence, control.device)
    data = prepare_rows(encoder, cells, encoded.matrix)
    scaling = options.scaling(len(frame), geometry)
    parts = split_rows(data.rows, groups, control.random("hold out"))
    return TrainingTable(data, groups, *parts, by_chance, geometry, scaling, warnings)


@torch.no_grad()
def train_generator(table: TrainingTable, form: Form, control: Control) -> TrainedGenerator:
    rows = table.data.rows[table.learn].to(control.device)
    held_out = table.data.rows[table.validation].to(control.device)
    space, is_subspace = find_space(rows, form.structure, form.latent_dim)
    curve: list[CurvePoint] = []

    def note(generator: GeneratorNetwork, step: int, done: float, part: Control) -> None:
        size = min(len(held_out), CURVE_ROWS)
        generated = generator(CURVE_ROWS, control.random("curve"))
        curve.append(
            CurvePoint(step, *(wasserstein(generated, real[:size]) for real in (rows, held_out)))
        )
        part.tell(done, curve[-1])

    def watch(transport: Transport, step: int, done: float) -> None:
        if done >= len(curve) / 8 - 0.01:
            note(GeneratorNetwork(space, transport, None), step, done, matching)

    def distance(generator: GeneratorNetwork) -> float:
        return wasserstein(generator(2000, control.random("stopping")), held_out)

    matching = control.part(0.0, 0.7, "learning the Monge map")
    best = start = GeneratorNetwork(
        space, fit_transport(space, rows, held_out, table.scaling, matching, watch=watch), None
    )
    adversarial = control.part(0.7, 0.9, "training against the critic")
    n_steps = PRESETS[control.effort].adversarial_steps
    least, first, critic_steps = distance(start), curve[-1].step, 0
    for step, generator in train_adversarially(start, rows, is_subspace, adversarial):
        note(generator, first + step, step / n_steps, adversarial)
        if (reached := distance(generator)) < WORTHWHILE * least:
            least, best, critic_steps = reached, generator, step
        elif reached > HARMFUL * least:
            break
    control.part(0.9, 1.0, "matching each column")
    return TrainedGenerator(
        as_model(table, best, table.used, control), start, is_subspace, curve, critic_steps
    )


@torch.no_grad()
def as_model(
    table: TrainingTable, generator: GeneratorNetwork, learnt: Integers, control: Control
) -> DistributionModel:
    data = table.data
    n_rows = min(
        PRESETS[control.effort].calibration_rows, max(CALIBRATION_CELLS // data.rows.shape[1], 2000)
    )
    space, random = generator.space, control.random("calibration")
    points = generator.points(n_rows, random)
    if data.is_continuous:
        real = space.latent(data.rows[learnt[:REJECTION_ROWS]].to(points))
        generator = replace(
            generator, rejection=fit_rejection_sampler(points * space.scales, real * space.scales)
        )
    columns = calibrate(data, learnt, generator.rows(points, random))
    model = DistributionModel(data.encoder, generator, columns, torch.empty(0, dtype=torch.int64))
    model = with_tensors(model, Tensor.cpu)
    return replace(model, withheld=_withheld(table, model))


def _withheld(table: TrainingTable, model: DistributionModel) -> Tensor:
    """Return the hashes of the rows that are somebody's own.

    Where rows often repeat and the generator also lands on some that it never learnt, they repeat
    by chance. Withholding them would leave only the combinations that do not occur.
    """
    hashes = row_hashes(table.data.frame)
    drawn, unlearnt = row_hashes(next(model.blocks(0))[1]), np.unique(hashes[table.validation])
    distinct, counts = np.unique(hashes, return_counts=True)
    lands = np.isin(drawn, unlearnt).mean() * len(distinct) / len(unlearnt)
    by_chance = lands > CHANCE_HITS and 1 - len(distinct) / len(hashes) > CHANCE_HITS
    common = counts >= max(COMMON * len(hashes), 10)
    return torch.from_numpy(distinct[~(common | by_chance | table.repeats_by_chance)])
