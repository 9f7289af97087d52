import time
from dataclasses import replace

import numpy as np
import pytest
import torch

from lowfold.control import Control
from lowfold.distribution.adversary import Game, train_adversarially
from lowfold.distribution.critic import Critic
from lowfold.distribution.distances import wasserstein
from lowfold.distribution.generator import GeneratorNetwork, no_transport, normal
from lowfold.distribution.subspace import find_space
from lowfold.synthetic.generator import Generator


def drawn(problem, n_columns, n_rows=1000, seed=0):
    return torch.tensor(Generator(problem, n_columns).draw(n_rows, seed).frame.to_numpy()).float()


def gaussian(rows, structure="auto", dim=None):
    return GeneratorNetwork(find_space(rows, structure, dim)[0], no_transport(), None)


def played(game, n_steps):
    for step in range(n_steps):
        game.step(step / n_steps)
    return game.generator


@pytest.mark.parametrize(("structure", "n_columns"), [("full", 4), ("subspace", 30)])
def test_the_critic_takes_the_gaussian_most_of_the_way_to_the_floor(structure, n_columns):
    rows, fresh = drawn("banana", n_columns), drawn("banana", n_columns, seed=1)
    start, random = gaussian(rows, structure), np.random.default_rng(0)
    trained = played(Game(start, rows, random), 350)
    floor = wasserstein(rows, fresh)
    assert wasserstein(start(1000, random), fresh) > 2 * floor
    assert wasserstein(trained(1000, random), fresh) < 1.35 * floor


def test_every_layer_of_the_generator_learns():
    rows = drawn("banana", 4)
    game = Game(gaussian(rows), rows, np.random.default_rng(0))
    before, after = game.generator.last_block, played(game, 20).last_block
    assert game.generator.transport.n_blocks == 0
    for old, new in zip(before.weights + before.biases, after.weights + after.biases, strict=True):
        assert (old != new).float().mean() > 0.7


def test_a_tilted_lift_turns_towards_the_subspace_and_stays_orthonormal():
    rows, random = drawn("banana", 12), np.random.default_rng(0)
    start = gaussian(rows)
    true = start.space.lift
    tilted = torch.linalg.qr(true + 0.15 * normal(random, *true.shape)).Q
    game = Game(replace(start, space=replace(start.space, lift=tilted)), rows, random)
    lift = played(game, 300).space.lift

    def off(axes):
        return (axes - true @ true.T @ axes).norm()

    assert off(lift) < 0.5 * off(tilted)
    torch.testing.assert_close(lift.T @ lift, torch.eye(4), atol=1e-5, rtol=0)


def test_the_critic_is_lipschitz_and_its_gap_is_the_distance():
    random, shift = np.random.default_rng(0), torch.tensor([0.6, 0, 0, 0, 0, 0.8])
    critic = Critic(shift[None], 64, random)
    for _ in range(200):
        critic.step(normal(random, 256, 6) + shift, normal(random, 256, 6), 0.0)
    first, second = normal(random, 4000, 6) + shift, normal(random, 4000, 6)
    rises = (critic(first) - critic(second)).detach()
    # A penalty, unlike a constraint, gives way a little.
    assert (rises.abs() / (first - second).norm(dim=1)).max() < 1.5
    assert 0.85 < rises.mean() < 1.4


def test_a_deadline_compresses_the_schedule():
    rows = drawn("ring", 2)
    control = Control(effort="thorough", deadline=time.monotonic())
    *_, (step, done, _) = train_adversarially(gaussian(rows), rows, control)
    assert step < 100 and done == pytest.approx(1) and control.cut_short
