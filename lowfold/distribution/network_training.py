"""Trains the generator network: towards the Monge map, and against the critic."""

from dataclasses import dataclass

import torch

from lowfold.control import Control, CurvePoint
from lowfold.distribution.adversary import train_adversarially
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.generator import GeneratorNetwork, Transport
from lowfold.distribution.monge import fit_transport
from lowfold.distribution.presets import PRESETS
from lowfold.distribution.subspace import find_space
from lowfold.distribution.table import Form, TrainingTable

CURVE_ROWS = 400
WORTHWHILE, HARMFUL = 0.97, 1.005
"""The critic's generator replaces the last if its held-out distance is under the first share of
that one's, since a smaller gain is usually luck. Over the second, adversarial training ends."""


@dataclass(frozen=True)
class TrainedNetwork:
    generator: GeneratorNetwork
    is_subspace: bool
    curve: list[CurvePoint]
    critic_steps: int


@torch.no_grad()
def train_network(table: TrainingTable, form: Form, control: Control) -> TrainedNetwork:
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

    matching = control.part(0.0, 0.78, "learning the Monge map")
    best = start = GeneratorNetwork(
        space, fit_transport(space, rows, held_out, table.scaling, matching, watch=watch), None
    )
    adversarial = control.part(0.78, 1.0, "training against the critic")
    n_steps = PRESETS[control.effort].adversarial_steps
    least, first, critic_steps = distance(start), curve[-1].step, 0
    for step, generator in train_adversarially(start, rows, is_subspace, adversarial):
        note(generator, first + step, step / n_steps, adversarial)
        if (reached := distance(generator)) < WORTHWHILE * least:
            least, best, critic_steps = reached, generator, step
        elif reached > HARMFUL * least:
            break
    return TrainedNetwork(best, is_subspace, curve, critic_steps)
