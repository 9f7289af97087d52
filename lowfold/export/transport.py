"""The generator that transports normal draws, as a graph."""

import math

import torch

from lowfold.distribution.generator import N_WAVES, GeneratorNetwork, Transport
from lowfold.distribution.rejection import RejectionSampler
from lowfold.graph.draws import Draws, generated
from lowfold.graph.numerics import squared_distances
from lowfold.graph.value import Value, joined, through


@generated.register
def _network(generator: GeneratorNetwork, draws: Draws) -> tuple[Value, Value | None]:
    space, chance = generator.space, draws.uniform(1)
    points = through(generator.transport, draws.normal(len(space.spreads)) * space.spreads)
    if generator.last_block:
        points = points + through(generator.last_block, points)
    points = points * space.scales
    outputs = points @ space.lift.T + space.mean
    if space.turns is not None:
        normal = draws.normal(int(space.turns[-1]) + 2)
        for which, weights in space.blends(space.turns):
            outputs = outputs + normal.take(which.tolist()) * weights
    elif space.noise.any():
        outputs = outputs + draws.normal(len(space.noise)) * space.noise
    return outputs, chance < through(generator.rejection, points) if generator.rejection else None


@through.register
def _transport(transport: Transport, points: Value) -> Value:
    n_blocks, last = transport.n_blocks, None
    for block in range(n_blocks):
        waves = torch.cos(block / n_blocks * math.pi * torch.arange(N_WAVES).double())
        scaled = points * (2 / transport.skip.shape[2] ** 0.25)
        given = joined([scaled, points.for_each_row(waves[1:])])
        velocity = through(transport.network, given) + points * (waves @ transport.skip[0])
        move = velocity if last is None else velocity * 1.5 - last * 0.5
        points, last = points + move / float(n_blocks), velocity
    return points


@through.register
def _rejection(rejection: RejectionSampler, points: Value) -> Value:
    """Return each point's probability of being kept."""
    distances = squared_distances(points, rejection.centres)
    cells = distances.op("ArgMin", axis=1)
    beyond = distances.op("ReduceMin", [1]) > cells.look_up(rejection.squared_radii)
    return beyond.choose(
        cells.look_up(rejection.probabilities[:, 1]), cells.look_up(rejection.probabilities[:, 0])
    )
