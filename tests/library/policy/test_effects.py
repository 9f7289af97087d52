from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from lowfold.policy.effects import fit_effect_bands
from tests.library.policy.logs import means, nuisances, offers

AGAINST_NONE = SimpleNamespace(sign=1, baseline=1)


def bands_of(known, objective=AGAINST_NONE):
    return fit_effect_bands(known, objective, np.arange(len(known) // 4), 0.95, known.expected)


def answers(bands, estimates, supported=(True, True)):
    values = torch.tensor(np.c_[estimates, np.zeros(len(estimates))])
    return bands(values, torch.tensor(supported).expand(len(values), 2))[:, 0].numpy().T


def modelled(frame, effect):
    level = means(frame)[:, 1]
    return nuisances(frame, np.c_[level + effect, level])


@pytest.mark.parametrize(
    ("model", "estimates", "truth"),
    [
        (lambda rows: 2 * rows.u - 0.2, [-2.0, 0.0, 1.5], [-2.0, 0.0, 1.5]),
        (lambda rows: rows.v, [-0.9, 0.0, 0.9], [-0.2, -0.2, -0.2]),
        (lambda rows: np.exp(rows.u), np.exp([-0.8, 0.0, 0.9]), [-1.8, -0.2, 1.6]),
        (lambda rows: 0 * rows.u + 1, [1.0], [-0.2]),
    ],
    ids=["right", "useless", "bent", "constant"],
)
def test_an_interval_covers_the_average_effect_of_rows_with_its_estimate(model, estimates, truth):
    covered = []
    for seed in range(60):
        frame = offers(1200, seed)
        _, lower, upper = answers(bands_of(modelled(frame, model(frame))), estimates)
        covered.append((lower <= truth) & (truth <= upper))
    assert np.mean(covered, axis=0).min() >= 0.87


def test_an_interval_holds_its_estimate_and_moves_smoothly_with_it():
    frame = offers(4000)
    estimate, lower, upper = answers(bands_of(modelled(frame, frame.v)), np.linspace(-9, 9, 9001))
    assert (lower <= estimate).all() and (estimate <= upper).all()
    assert abs(np.diff([lower, upper])).max() < 0.02


def test_the_learning_rows_narrow_the_interval():
    frame = offers(400)
    frame["spend"] -= (frame.offer == "ad") * (2 * frame.u - 0.2)
    known = modelled(frame, 0.0)
    widths = [
        np.ptp(
            answers(
                fit_effect_bands(rows, AGAINST_NONE, np.arange(100), 0.95, rows.expected), [0.0]
            )
        )
        for rows in (known, known.take(np.arange(104)))
    ]
    assert widths[0] < 0.65 * widths[1]


def test_copies_within_a_group_do_not_narrow_the_interval():
    known = nuisances(offers(400))
    copied = known.take(np.repeat(np.arange(400), 9))
    widths = [np.ptp(answers(bands_of(rows), [-1.0, 0.0, 1.0]), axis=0) for rows in (known, copied)]
    assert (widths[1] > 0.75 * widths[0]).all()


def test_minimising_mirrors_the_interval():
    frame, estimates = offers(600), np.linspace(-2, 2, 9)
    known = modelled(frame, frame.u)
    mirrored = answers(bands_of(known, SimpleNamespace(sign=-1, baseline=1)), -estimates)
    np.testing.assert_allclose(-mirrored[[0, 2, 1]], answers(bands_of(known), estimates))


def test_the_ends_are_missing_where_the_log_cannot_speak():
    known = nuisances(offers(400))
    for supported in ((True, False), (False, True)):
        estimate, *ends = answers(bands_of(known), [0.5], supported)
        assert estimate == 0.5 and np.isnan(ends).all()
    one_held_out_group = replace(known, groups=np.arange(400) // 100)
    none_treated = replace(known, actions=np.where(np.arange(400) < 100, 1, known.actions))
    for rows in (one_held_out_group, none_treated):
        assert np.isnan(answers(bands_of(rows), [0.5])[1:]).all()
