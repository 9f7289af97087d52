"""Chooses a generator for a table and fits it, on rows that leave others to measure it by.

It is not then refitted to every row, because the figures on disclosure must be the served model's.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import torch

from lowfold.arrays import Integers
from lowfold.control import Control, CurvePoint
from lowfold.distribution.autoregressive.fit import (
    FEW_COLUMNS,
    MOST_COLUMNS,
    fit_conditionals,
    most_rows,
)
from lowfold.distribution.calibration import calibrate
from lowfold.distribution.detector import detect
from lowfold.distribution.model import DistributionModel
from lowfold.distribution.network_training import train_network
from lowfold.distribution.presets import PRESETS
from lowfold.distribution.rejection import fit_rejection_sampler
from lowfold.distribution.samples import Sample
from lowfold.distribution.table import Form, TrainingTable
from lowfold.distribution.withholding import assemble

CALIBRATION_CELLS = 2**25
REJECTION_ROWS = 50_000
FLAT_SHARE = 2 / 3
"""A table counts as lying in a subspace if so many of its columns are numbers that do."""
MOST_SPIKED = 0.15
"""A wide table has a network for each column only if more of its cells than this share are
categories, empty or point masses."""
SMOOTH_COLUMNS = 12
"""From so many continuous columns, one network for the whole row may beat one for each."""
DETECTABLE, COMPARED_ROWS = 0.6, 6000
"""On a smooth or flat table, the Monge map is tried too above this held-out detection AUC."""


@dataclass(frozen=True)
class TrainedGenerator:
    model: DistributionModel
    learnt: Integers
    """The rows that it learnt, which on a long table may be only some of those on offer."""
    latent_dim: int
    curve: list[CurvePoint]
    is_autoregressive: bool = False
    is_subspace: bool = False
    training: Literal["transport", "adversarial"] = "transport"
    critic_steps: int = 0


def train_generator(table: TrainingTable, form: Form, control: Control) -> TrainedGenerator:
    data, n_columns = table.data, table.data.frame.shape[1]
    is_flat = form.structure == "auto" and data.flat
    is_flat = is_flat and len(data.encoder.numbers) >= FLAT_SHARE * n_columns
    is_wide = n_columns > FEW_COLUMNS
    if (
        form.training == "adversarial"
        or form.structure == "subspace"
        or form.latent_dim
        or n_columns > MOST_COLUMNS
        or (is_flat and (is_wide or data.is_continuous))
        or (is_wide and data.spiked_share() <= MOST_SPIKED)
    ):
        return _network(table, form, control)
    is_smooth = data.is_continuous and n_columns >= SMOOTH_COLUMNS
    if not (is_flat or (is_smooth and control.effort != "fast")):
        return _autoregressive(table, control)
    first = _autoregressive(table, control.priority_part(0.0, 0.3, control.stage, 0.6))
    if (auc := _held_out_auc(table, first.model)) < DETECTABLE or control.late():
        return first
    second = _network(table, form, control.part(0.3, 1.0).without_curve())
    return second if _held_out_auc(table, second.model) < auc else first


def refit(
    table: TrainingTable, like: TrainedGenerator, rows: Integers, control: Control, length: float
) -> DistributionModel:
    """Fit the same kind of generator to other rows, with this share of the steps."""
    table = replace(table, learn=rows)
    if like.is_autoregressive:
        return _autoregressive(table, control, length).model
    form = Form("subspace", like.latent_dim, training=like.training)
    return _network(table, form, control, length).model


def _autoregressive(
    table: TrainingTable, control: Control, length: float = 1.0
) -> TrainedGenerator:
    learnt = table.learn[: most_rows(table.data)]
    fitted = fit_conditionals(table, learnt, control, length)
    model, n_variables = assemble(table, fitted.generator, fitted.columns), len(fitted.columns)
    return TrainedGenerator(model, learnt, n_variables, fitted.curve, is_autoregressive=True)


@torch.no_grad()
def _network(
    table: TrainingTable, form: Form, control: Control, length: float = 1.0
) -> TrainedGenerator:
    trained = train_network(table, form, control.part(0.0, 0.9), length)
    control.part(0.9, 1.0, "matching each column")
    data, generator = table.data, trained.generator
    # A short fit is a point of the risk curve, and may read only its own rows.
    matched, effort = (table.used, control.effort) if length == 1 else (table.learn, "fast")
    most = max(CALIBRATION_CELLS // data.rows.shape[1], 2000)
    space, random = generator.space, control.random("calibration")
    points = generator.points(min(PRESETS[effort].calibration_rows, most), random)
    if data.is_continuous:
        real = space.latent(data.rows[matched[:REJECTION_ROWS]].to(points))
        rejection = fit_rejection_sampler(points * space.scales, real * space.scales)
        generator = replace(generator, rejection=rejection)
    columns = calibrate(data, matched, table.persons[matched], generator.rows(points, random))
    return TrainedGenerator(
        assemble(table, generator, columns),
        table.learn,
        len(space.spreads),
        trained.curve,
        is_subspace=trained.is_subspace,
        training=trained.training,
        critic_steps=trained.critic_steps,
    )


def _held_out_auc(table: TrainingTable, model: DistributionModel) -> float:
    """Score a generator on the validation rows. The test rows are kept for the report."""
    rows = model.draw(COMPARED_ROWS, np.random.default_rng(0))
    generated = Sample(table.encoder, rows[table.cells.columns], np.arange(len(rows)))
    learnt, held_out = (
        Sample(table.encoder, table.cells.iloc[part], table.groups[part])
        for part in (table.learn[:COMPARED_ROWS], table.validation)
    )
    return detect(generated, learnt, held_out, 0.95).auc.estimate
