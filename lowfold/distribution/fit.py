"""Fits a generator, and measures it on rows that it never saw.

It is not then refitted to every row, because the figures on copying must be the served model's.
"""

from dataclasses import dataclass, replace

import torch

from lowfold.arrays import Integers
from lowfold.control import Control, CurvePoint
from lowfold.distribution.calibration import calibrate
from lowfold.distribution.generator import GeneratorNetwork
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.network_training import train_network
from lowfold.distribution.presets import PRESETS
from lowfold.distribution.rejection import fit_rejection_sampler
from lowfold.distribution.table import Form, TrainingTable
from lowfold.distribution.withholding import assemble

CALIBRATION_CELLS = 2**25
REJECTION_ROWS = 50_000


@dataclass(frozen=True)
class TrainedGenerator:
    model: DistributionModel
    is_subspace: bool
    curve: list[CurvePoint]
    critic_steps: int


@torch.no_grad()
def train_generator(table: TrainingTable, form: Form, control: Control) -> TrainedGenerator:
    trained = train_network(table, form, control.part(0.0, 0.9))
    control.part(0.9, 1.0, "matching each column")
    model = as_model(table, trained.generator, table.used, control)
    return TrainedGenerator(model, trained.is_subspace, trained.curve, trained.critic_steps)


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
    return assemble(table, generator, columns)
