from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from app.estimators.control import Control
from app.estimators.distribution import fidelity
from app.estimators.distribution.adversary import Critic, contest
from app.estimators.distribution.distances import matching, mean_discrepancy, wasserstein
from app.estimators.distribution.generator import Generator, normal
from app.estimators.distribution.monge import fit_transport
from app.estimators.distribution.subspace import find_space
from app.estimators.networks.sizing import Scaling
from tests.estimators.tables import DEVICE


def draws(seed, *shape):
    return normal(np.random.default_rng(seed), *shape)


def test_a_shift_is_its_own_wasserstein_distance_and_matching():
    points, shift = draws(0, 200, 3), torch.tensor([3.0, 4, 0])
    assert wasserstein(points + shift, points) == pytest.approx(5)
    assert (matching(points, points.flip(0) + shift) == np.arange(200)[::-1]).all()
    assert mean_discrepancy(points + shift, points) > 5 * mean_discrepancy(draws(1, 200, 3), points)


def test_a_column_distance_counts_empty_cells():
    assert (
        fidelity.column_distance(pd.Series([1.0, 2, None, None]), pd.Series([1.0, 2, 2, 2])) == 0.5
    )
    assert fidelity.column_distance(pd.Series(["a", None]), pd.Series(["a", "a", "a", "b"])) == 0.5


def test_the_copied_share_tells_jittered_copies_from_fresh_rows():
    learnt, held_out = draws(0, 2000, 5), draws(1, 300, 5)
    fresh = fidelity.copied_share(draws(2, 2000, 5), learnt, held_out, 0.95)
    assert fresh.lower < 0.5 < fresh.upper < 0.6
    assert (
        fidelity.copied_share(learnt + 0.02 * draws(3, 2000, 5), learnt, held_out, 0.95).lower > 0.9
    )


def test_the_detector_and_the_correlations_see_a_lost_dependence():
    real, alike, shuffled = (draws(seed, 600, 2) for seed in range(3))
    for own in (real, alike):
        own[:, 1] = (own[:, 0] + 0.2 * own[:, 1]) / 1.02
    assert fidelity.detection_auc(alike, real, 0.99).lower < 0.5
    assert fidelity.detection_auc(shuffled, real, 0.99).lower > 0.8
    assert (
        fidelity.correlation_error(alike, real)
        < 0.02
        < 0.9
        < fidelity.correlation_error(shuffled, real)
    )


@pytest.mark.parametrize(("noise", "rank", "dim"), [(0, 3, 3), (0.1, 3, 3), (0, 30, None)])
def test_a_subspace_is_found_under_noise_and_not_invented(noise, rank, dim):
    rows = draws(0, 1000, rank) @ draws(1, rank, 40) + noise * draws(2, 1000, 40)
    space, is_subspace = find_space(rows, "auto", None)
    assert (space.lift.shape[1] if is_subspace else None) == dim
    assert space.noise.mean() == pytest.approx(noise, abs=0.01)


def test_the_critic_nears_the_wasserstein_distance_and_its_projection_stays_short():
    critic = Critic(torch.eye(4)[:, :2], True, np.random.default_rng(0))
    shift = torch.tensor([0.5, 0, 0, 0])
    for step in range(300):
        critic.step(0.3 * draws(step, 256, 4) + shift, 0.3 * draws(1000 + step, 256, 4))
    points = 0.3 * draws(0, 4000, 4)
    assert (critic(points + shift) - critic(points)).mean().item() == pytest.approx(0.5, rel=0.15)
    assert torch.linalg.matrix_norm(critic.projection, 2) <= 1 + 1e-6


@torch.no_grad()
def test_the_critic_mends_a_start_that_is_off_and_the_lift_stays_orthonormal():
    rows, control = (draws(0, 1000, 2) @ draws(1, 2, 10)).to(DEVICE), Control(DEVICE)
    space = find_space(rows, "subspace", 2)[0]
    space = replace(space, mean=rows.mean(0) + space.lift[:, 0])
    shifted = rows + space.lift[:, 0]
    start = Generator(
        space, fit_transport(space, shifted, shifted[:100], Scaling(1000, 2, 2), control, 0.1), None
    )
    *_, (_, trained) = contest(start, rows, True, control)
    before, after = (
        wasserstein(own(1000, np.random.default_rng(0)), rows) for own in (start, trained)
    )
    assert after < 0.6 * before
    lift = trained.space.lift.cpu()
    torch.testing.assert_close(lift.T @ lift, torch.eye(2), atol=1e-5, rtol=0)


def test_rows_that_repeat_by_chance_are_not_taken_for_copies():
    generated, learnt, held_out = (draws(seed, 300, 1).sign() for seed in range(3))
    assert fidelity.copied_share(generated, learnt, held_out, 0.95).estimate == pytest.approx(
        0.5, abs=0.03
    )
