import numpy as np
import pytest
import torch

from lowfold.distribution.parts import split_rows


@pytest.mark.parametrize("seed", range(3))
def test_each_cluster_gives_its_share_and_groups_stay_whole(seed):
    random, groups = np.random.default_rng(seed), np.arange(8000) // 2
    clusters = random.integers(4, size=4000)[groups]
    rows = torch.from_numpy(10 * np.eye(4)[clusters] + random.normal(size=(8000, 4))).float()
    parts = split_rows(rows, groups, random)
    assert sorted(np.concatenate(parts)) == list(range(8000))
    assert sum(len(np.unique(groups[part])) for part in parts) == 4000
    # A plain random split would miss by 0.011 in a typical cluster.
    shares = np.bincount(clusters[parts[2]]) / np.bincount(clusters)
    assert shares == pytest.approx([0.12] * 4, abs=0.005)
