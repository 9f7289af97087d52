"""Trains the generator network: towards the Monge map, or against the critic."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch

from lowfold.control import Control, CurvePoint
from lowfold.distribution.adversary import train_adversarially
from lowfold.distribution.generator import GeneratorNetwork, Space, Transport, no_transport
from lowfold.distribution.monge import fit_transport
from lowfold.distribution.subspace import find_space
from lowfold.distribution.table import Form, TrainingTable
from lowfold.distribution.validation import Validation

N_CURVE_POINTS = 8
PATIENCE = 1.1
"""Later weights replace earlier ones unless their held-out distance is this many times the least.
The distance is noisy and favours a generator that is too narrow, so the least is seldom best."""
PROBE_LENGTH, PROBE_PACE = 0.15, 0.25
"""The shares of adversarial training's steps and rate with which `auto` tries the critic."""
WORTHWHILE = 0.95
"""The probe is kept under this share of the transport's distance. A smaller gain is often luck."""
RECALLING_AXES, RECALLED_ROWS, RECALL = 8, 30, 0.1
"""With so many axes, and at most so many rows for each, a map may gather at its rows. It is dropped
if it adds this much to the membership test's AUC."""


@dataclass(frozen=True)
class TrainedNetwork:
    generator: GeneratorNetwork
    is_subspace: bool
    curve: list[CurvePoint]
    critic_steps: int
    """The adversarial steps behind `generator`."""
    training: Literal["transport", "adversarial"]
    """A transport stays one when `auto` adds a block that the critic trained."""


@torch.no_grad()
def train_network(
    table: TrainingTable, form: Form, control: Control, length: float = 1.0
) -> TrainedNetwork:
    """`length` is the share of the effort's steps to take."""
    rows, held_out = (
        table.data.rows[part].to(control.device) for part in (table.learn, table.validation)
    )
    space, is_subspace = find_space(
        rows, form.structure, form.latent_dim, table.persons[table.learn]
    )
    validation = Validation(rows, held_out, control)
    if form.training == "adversarial":
        part = control.part(0.0, 1.0, "training against the critic")
        generator, steps = _adversarial(space, validation, part, length)
        return TrainedNetwork(generator, is_subspace, validation.curve, steps, "adversarial")

    def watch(transport: Transport, step: int, done: float) -> None:
        if done >= len(validation.curve) / N_CURVE_POINTS - 0.01:
            matching.tell(done, validation.note(GeneratorNetwork(space, transport, None), step))

    matching = control.priority_part(0.0, 0.95, "learning the Monge map", 1.0)
    transport = fit_transport(space, rows, held_out, table.scaling, matching, length, watch)
    generator, steps = GeneratorNetwork(space, transport, None), 0
    if _recalls(generator, validation):
        generator = GeneratorNetwork(space, no_transport(), None)
    elif form.training == "auto" and validation.is_above_floor(generator):
        part = control.part(0.95, 1.0, "training against the critic")
        generator, steps = _probed(generator, validation, part, length)
    return TrainedNetwork(generator, is_subspace, validation.curve, steps, "transport")


def _recalls(generator: GeneratorNetwork, validation: Validation) -> bool:
    """Say whether it shows its rows clearly more than the Gaussian on the same axes does.

    The held-out loss misses this where rows come in near twins, as recalling one helps the other.
    """
    dim = len(generator.space.spreads)
    if dim < RECALLING_AXES or len(validation.rows) > RECALLED_ROWS * dim:
        return False
    auc = validation.membership_auc(generator)
    plain = GeneratorNetwork(generator.space, no_transport(), None)
    return auc > max(validation.membership_auc(plain), 0.5) + RECALL


def _adversarial(
    space: Space, validation: Validation, control: Control, length: float
) -> tuple[GeneratorNetwork, int]:
    """Start from the Gaussian on the principal axes, and return the last sound checkpoint."""
    start = GeneratorNetwork(space, no_transport(), None)
    control.tell(0.0, validation.note(start, 0))
    least, kept = np.inf, (start, 0)
    for step, done, generator in train_adversarially(start, validation.rows, control, length):
        control.tell(done, validation.note(generator, step))
        if not validation.is_copying(generator):
            distance = validation.distance(generator)
            least = min(least, distance)
            if distance <= PATIENCE * least:
                kept = generator, step
    return kept


def _probed(
    start: GeneratorNetwork, validation: Validation, control: Control, length: float
) -> tuple[GeneratorNetwork, int]:
    """Train one more block briefly against the critic, and return it only if it clearly gains."""
    if control.late():
        return start, 0
    *_, (step, done, generator) = train_adversarially(
        start, validation.rows, control, length * PROBE_LENGTH, PROBE_PACE
    )
    control.tell(done, validation.note(generator, validation.curve[-1].step + step))
    gains = validation.distance(generator) < WORTHWHILE * validation.distance(start)
    return (generator, step) if gains and not validation.is_copying(generator) else (start, 0)
