"""Fits an autoregressive generator to some of a table's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from lowfold.arrays import Integers
from lowfold.control import Control, CurvePoint
from lowfold.distribution.autoregressive.conditional import Conditional
from lowfold.distribution.autoregressive.design import Design, count_features, designs
from lowfold.distribution.autoregressive.generator import AutoregressiveGenerator, Output
from lowfold.distribution.autoregressive.matching import matched
from lowfold.distribution.autoregressive.order import in_order
from lowfold.distribution.autoregressive.screen_fit import fit_screen
from lowfold.distribution.autoregressive.targets import find_target
from lowfold.distribution.autoregressive.training import Plan, train_networks
from lowfold.distribution.autoregressive.unrelated import unrelated_variables
from lowfold.distribution.autoregressive.variables import (
    Variable,
    category_variable,
    date_variables,
    number_variable,
)
from lowfold.distribution.calibration import KINDS, PreparedRows
from lowfold.distribution.columns import CategoryColumn, GeneratedColumn, NumberColumn
from lowfold.distribution.presets import PRESETS
from lowfold.distribution.table import TrainingTable
from lowfold.learners.feedforward import Feedforward
from lowfold.learners.sizing import NetworkSize
from lowfold.training.muon import fast_dtype
from lowfold.training.trainer import Schedule

MOST_COLUMNS = 500
"""Every column has a network and a turn of its own, so a wider table is left to the Monge map."""
MOST_CELLS = 2**27
"""Of all networks' inputs together. It bounds the rows that are learnt."""
RATE = 0.15
DECAY = 13.0
"""Over the root of the persons. Less fits closer, but lets the training rows show."""
INPUT_LENGTH = 3.0
FEWEST_STEPS = 100
MATCHED_CELLS = 2**22


@dataclass(frozen=True)
class Shape:
    """The size of each variable's network."""

    n_inputs: int
    n_pieces: int
    """Of each number's piecewise-linear encoding."""
    width: int
    n_components: int
    batch: int
    steps: float
    """As a multiple of the effort's."""


NARROW, WIDE, FEW_COLUMNS = Shape(112, 8, 64, 8, 256, 1.0), Shape(64, 0, 48, 2, 128, 2.0), 64


@dataclass(frozen=True)
class FittedConditionals:
    generator: AutoregressiveGenerator
    columns: tuple[GeneratedColumn, ...]
    curve: list[CurvePoint]


def most_rows(data: PreparedRows) -> int:
    n_columns = data.frame.shape[1]
    return MOST_CELLS // (n_columns * _shape(n_columns).n_inputs)


@torch.no_grad()
def fit_conditionals(
    table: TrainingTable, learnt: Integers, control: Control, length: float = 1.0
) -> FittedConditionals:
    """Learn the rows `learnt`. `length` is the share of the effort's steps to take."""
    rows, preset = np.concatenate([learnt, table.validation]), PRESETS[control.effort]
    persons, shape = table.persons[rows], _shape(table.data.frame.shape[1])
    fixed = table.rules.with_sources(table.fixed)
    variables = in_order(list(_variables(table.data, rows, persons)), fixed)
    targets = [find_target(variables, i, persons, shape.n_pieces) for i in range(len(variables))]
    width = min(shape.n_inputs, sum(map(count_features, targets[:-1]))) + 1
    dtype = fast_dtype(torch.device(control.device))
    inputs, laid_out = torch.zeros(len(targets), len(rows), width, dtype=dtype), []
    unread = unrelated_variables(variables, fixed, persons)
    designed = designs(targets, unread, len(learnt), shape.n_inputs, shape.n_components)
    for own, (design, values) in zip(inputs, designed, strict=True):
        centre = values.mean(0)
        gain = INPUT_LENGTH / max(float((values - centre).square().mean(0).sum().sqrt()), 1.0)
        own[:, : len(centre)] = (values - centre) * gain
        laid_out.append((design, centre, gain))
    steps = shape.steps * preset.likelihood_steps_per_root_row * len(learnt) ** 0.5
    plan = Plan(
        NetworkSize(2, shape.width),
        shape.n_components,
        Schedule(round(length * max(steps, FEWEST_STEPS)), RATE, shape.batch),
        DECAY / (n_persons := len(np.unique(persons))) ** 0.5,
    )
    networks, curve = train_networks(
        [d for d, _, _ in laid_out],
        inputs,
        len(learnt),
        plan,
        control.priority_part(0.0, 0.9, "learning each column", 0.9),
    )
    columns = tuple(_columns(table.data))
    generator = AutoregressiveGenerator(
        tuple(_conditional(networks, i, *parts) for i, parts in enumerate(laid_out)),
        tuple(_output(column, variables) for column in columns),
    )
    control.part(0.9, 1.0, "matching each column")
    n_draws = min(preset.calibration_rows // 3, MATCHED_CELLS // len(variables))
    draws = generator.draws(max(round(length * n_draws), 4000), control.random("calibration"))
    generator, drawn = generator.adjusted(draws, lambda i, *given: matched(targets[i], *given))
    if length == 1 and not control.late():
        real = generator.joined([variable.cells for variable in variables])
        is_whole = np.all([v.usable | np.isnan(v.cells) for v in variables], 0)
        is_learnt, n_trees = np.arange(len(rows)) < len(learnt), round(preset.trees * shape.steps)
        parts = real[is_whole & is_learnt][: len(drawn)], real[is_whole & ~is_learnt]
        screen = fit_screen(drawn, *parts, len(rows) / n_persons, n_trees)
        generator = replace(generator, screen=screen)
    return FittedConditionals(generator, columns, curve)


def _shape(n_columns: int) -> Shape:
    return NARROW if n_columns <= FEW_COLUMNS else WIDE


def _variables(data: PreparedRows, rows: Integers, persons: Integers) -> Iterator[Variable]:
    encoder, frame = data.encoder, data.frame.iloc[rows]
    for name, cells in zip(encoder.numbers, encoder.cells(frame).T, strict=True):
        if name in encoder.dates:
            yield from date_variables(name, cells, persons)
        else:
            yield number_variable(name, cells, persons)
    for category in encoder.categories:
        if category.n_common:
            yield category_variable(category, frame[category.name])


def _columns(data: PreparedRows) -> Iterator[GeneratedColumn]:
    categories = {c.name: c for c in data.encoder.categories if c.n_common}
    generated = {*data.encoder.numbers, *categories}
    for i, name in enumerate(name for name in data.frame.columns if name in generated):
        if category := categories.get(name):
            levels = (*category.levels[: category.n_common], *[None] * category.has_empty)
            yield CategoryColumn(name, levels, i)
        else:
            yield NumberColumn(name, KINDS[data.frame[name].dtype.kind], i)


def _output(column: GeneratedColumn, variables: Sequence[Variable]) -> Output:
    own = [i for i, variable in enumerate(variables) if variable.name == column.name]
    own.sort(key=lambda i: -variables[i].unit)
    output = Output(tuple(own), tuple(variables[i].unit for i in own))
    if len(own) == 1:
        return output
    cells = output.cells([variable.cells for variable in variables])
    return replace(output, limits=(float(np.nanmin(cells)), float(np.nanmax(cells))))


def _conditional(
    networks: Feedforward, i: int, design: Design, centre: Tensor, gain: float
) -> Conditional:
    """Take member i, with its inputs' scaling folded in and the padding cut off."""
    weights, biases = ([t[i : i + 1] for t in ts] for ts in (networks.weights, networks.biases))
    weights[0] = weights[0][:, : len(centre)] * gain
    biases[0] = biases[0] - centre @ weights[0]
    target, n_outputs = design.target, biases[-1].shape[2]
    n_mixture = 3 * design.continuous.n_components if design.continuous else 0
    used = [*range(len(target.shares)), *range(n_outputs - n_mixture, n_outputs)]
    weights[-1], biases[-1] = weights[-1][..., used], biases[-1][..., used]
    return Conditional(
        design.inputs,
        design.summary,
        Feedforward(tuple(weights), tuple(biases)),
        torch.from_numpy(target.variable.atoms),
        target.n_flags,
        design.continuous,
    )
