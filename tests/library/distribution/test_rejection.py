import numpy as np
import pandas as pd
import torch

from lowfold.control import Control
from lowfold.distribution.fit import train_generator
from lowfold.distribution.rejection import fit_rejection_sampler
from lowfold.distribution.table import Form, read_table
from lowfold.learners.options import Options


def clusters(n_points, left_share, stray_share, seed):
    random = np.random.default_rng(seed)
    points = random.normal(0, 0.1, (n_points, 2))
    points[:, 0] += np.where(random.random(n_points) < left_share, -2, 2)
    strays = random.random(n_points) < stray_share
    points[strays, 0] = random.uniform(-1, 1, strays.sum())
    return torch.from_numpy(points).float()


def test_rejection_restores_each_clusters_share_and_thins_the_strays():
    rejection = fit_rejection_sampler(clusters(30_000, 0.6, 0.03, 0), clusters(3000, 0.5, 0, 1))
    fresh = clusters(30_000, 0.6, 0.03, 2)
    kept = fresh[rejection.keeps(fresh, np.random.default_rng(0))]
    assert abs((kept[:, 0] < 0).float().mean() - 0.5) < 0.03
    assert (kept[:, 0].abs() < 1).float().mean() < 0.006
    assert len(kept) > 0.65 * len(fresh)


def test_a_small_table_gets_no_rejection_sampler():
    assert fit_rejection_sampler(clusters(2000, 0.5, 0, 0), clusters(150, 0.5, 0, 1)) is None


def test_real_points_on_spikes_get_no_rejection_sampler():
    assert (
        fit_rejection_sampler(clusters(30_000, 0.5, 0, 0), clusters(3000, 0.5, 0, 1).round())
        is None
    )


def test_columns_with_few_values_keep_their_joint_frequencies():
    random = np.random.default_rng(0)
    first = random.integers(4, size=1500)
    near = [np.where(random.random(1500) < 0.7, first, random.integers(4, size=1500)) for _ in "ab"]
    frame, control = pd.DataFrame({"a": first, "b": near[0], "c": near[1]}), Control(effort="fast")
    table = read_table(frame, list(frame), Form(), Options(), control)
    rows = train_generator(table, Form(), control).model.frame(5000, 0).astype(int)
    real, generated = (cells.value_counts(normalize=True) for cells in (frame, rows))
    assert real.sub(generated, fill_value=0).abs().sum() / 2 < 0.12
