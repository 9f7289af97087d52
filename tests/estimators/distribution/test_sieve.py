import numpy as np
import torch

from app.estimators.distribution.sieve import fit_sieve


def clusters(n_points, left_share, stray_share, seed):
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.1, (n_points, 2))
    points[:, 0] += np.where(random.random(n_points) < left_share, -2, 2)
    strays = random.random(n_points) < stray_share
    points[strays, 0] = random.uniform(-1, 1, strays.sum())
    return torch.from_numpy(points).float()


def test_the_sieve_restores_each_clusters_share_and_thins_the_strays():
    sieve = fit_sieve(clusters(30_000, 0.6, 0.03, 0), clusters(3000, 0.5, 0, 1))
    fresh = clusters(30_000, 0.6, 0.03, 2)
    kept = fresh[sieve.keeps(fresh, np.random.default_rng(0))]
    assert abs((kept[:, 0] < 0).float().mean() - 0.5) < 0.03
    assert (kept[:, 0].abs() < 1).float().mean() < 0.006
    assert len(kept) > 0.65 * len(fresh)


def test_a_small_table_gets_no_sieve():
    assert fit_sieve(clusters(2000, 0.5, 0, 0), clusters(150, 0.5, 0, 1)) is None
