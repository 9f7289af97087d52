from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.control import Control
from lowfold.distribution import network_training
from lowfold.distribution.generator import GeneratorNetwork, no_transport
from lowfold.distribution.network_training import train_network
from lowfold.distribution.subspace import find_space
from lowfold.distribution.table import Form, read_table
from lowfold.distribution.validation import Validation
from lowfold.learners.options import Options
from lowfold.synthetic.generator import Generator

FAST = Control(effort="fast")


def read(problem, n_rows):
    frame = Generator(problem, 8).draw(n_rows).frame
    return read_table(frame, list(frame), Form(), Options(), FAST)


@pytest.fixture(scope="module")
def ring():
    return read("ring", 2000)


def stages(table, training, length=1.0):
    reports = []
    control = replace(FAST, report=reports.append)
    trained = train_network(table, Form(training=training), control, length)
    fractions = [report.fraction for report in reports]
    assert fractions == sorted(fractions)
    assert [report.point for report in reports if report.point] == trained.curve
    return trained, {report.stage for report in reports}


def test_adversarial_training_finds_every_mode_of_a_ring(ring):
    trained, seen = stages(ring, "adversarial")
    assert seen == {"training against the critic"}
    assert trained.training == "adversarial" and trained.critic_steps > 0
    assert trained.curve[-1].validation < 0.5 * trained.curve[0].validation
    scaler, outputs = ring.data.encoder.scaler, trained.generator(4000, np.random.default_rng(0))
    cells = (outputs / ring.data.weights * scaler.scale + scaler.centre).numpy()
    places = cells @ Generator("ring", 8).embedding(2)[0].T @ [1, 1j]
    near = np.abs(places[:, None] - 2 * np.exp(np.arange(8) * np.pi / 4 * 1j)) < 0.35
    assert near.mean(0).min() > 0.07


def test_auto_leaves_the_critic_out_when_the_transport_is_at_the_floor(ring):
    trained, seen = stages(ring, "auto", 0.5)
    assert seen == {"learning the Monge map"}
    assert (trained.training, trained.critic_steps) == ("transport", 0)


@pytest.mark.parametrize(("training", "is_mended"), [("auto", True), ("transport", False)])
def test_only_auto_lets_the_critic_mend_a_failed_transport(ring, training, is_mended, monkeypatch):
    def failed(*given):
        watch = given[-1]
        watch(no_transport(), 1, 1.0)
        return no_transport()

    monkeypatch.setattr(network_training, "fit_transport", failed)
    trained, seen = stages(ring, training, 2.0)
    assert ("training against the critic" in seen) == bool(trained.critic_steps) == is_mended


def test_a_map_that_gathers_at_its_rows_gives_way_to_the_gaussian(monkeypatch):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(150, 10))).add_prefix("x")
    table, form = read_table(frame, list(frame), Form(), Options(), FAST), Form("full")

    class Copier:
        def __init__(self, space, rows, *_):
            self.points = space.latent(rows)

        def __call__(self, draws):
            return self.points[torch.cdist(draws, self.points).argmin(1)].lerp(draws, 0.2)

    monkeypatch.setattr(network_training, "fit_transport", Copier)
    assert train_network(table, form, FAST).generator.transport.n_blocks == 0


def test_a_seed_fixes_the_adversarial_generator_and_another_changes_it():
    table, form = read("banana", 100), Form(training="adversarial")
    first, again, other = (
        train_network(table, form, replace(FAST, seed=seed)).generator(9, np.random.default_rng(0))
        for seed in (0, 0, 1)
    )
    assert torch.equal(first, again) and not torch.equal(first, other)


def test_long_training_on_few_rows_keeps_weights_from_before_it_copied():
    table = read("banana", 70)
    trained = train_network(table, Form(training="adversarial"), Control(effort="thorough"))
    rows, fresh = table.data.rows[table.learn], table.data.rows[table.test]
    assert trained.critic_steps < trained.curve[-1].step
    assert not Validation(rows, fresh, FAST).is_copying(trained.generator)


def test_held_out_rows_that_lie_far_out_by_chance_are_no_sign_of_copying():
    rows = torch.randn(2400, 4, generator=torch.Generator().manual_seed(0))
    rows, held_out = rows[:2000], 1.15 * rows[2000:]
    gaussian = GeneratorNetwork(find_space(rows, "full", None)[0], no_transport(), None)
    assert not Validation(rows, held_out, FAST).is_copying(gaussian)
