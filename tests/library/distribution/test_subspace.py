import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter1d
from sklearn.metrics import roc_auc_score

from lowfold.distribution.subspace import find_space


def genes(n_rows, width=500):
    """Three strong factors, among many that are too faint to learn from a few rows."""
    random = np.random.default_rng(0)
    strengths = np.r_[1.0, 0.8, 0.65, 0.2 * 0.99 ** np.arange(200)]
    rows = (random.normal(size=(n_rows, 203)) * strengths) @ random.normal(size=(203, width))
    return torch.from_numpy(rows * random.lognormal(0, 0.15, (n_rows, 1))).float()


def membership_auc(space, members, strangers):
    centred = torch.cat([members, strangers]) - space.mean
    left = (centred - centred @ space.lift @ space.lift.T).norm(dim=1)
    return roc_auc_score(np.arange(len(left)) >= len(members), left)


@pytest.mark.parametrize(("n_members", "width"), [(80, 500), (150, 300)])
def test_few_rows_keep_their_strong_axes_and_lie_little_nearer_them_than_strangers(
    n_members, width
):
    members, strangers = genes(n_members + 500, width).split([n_members, 500])
    space, is_subspace = find_space(members, "auto", None)
    assert is_subspace and 3 <= space.lift.shape[1] <= 6
    assert membership_auc(space, members, strangers) < 0.66
    assert membership_auc(find_space(members, "auto", 40)[0], members, strangers) > 0.95
    made = space.lifted(space.draw(4000, random := np.random.default_rng(0)), random)
    assert torch.allclose(made.std(0), members.std(0), rtol=0.1)


def test_a_persons_other_rows_do_not_vouch_for_an_axis():
    persons = np.arange(400) // 5
    noise = torch.from_numpy(np.random.default_rng(1).normal(size=(400, 500))).float()
    rows = genes(80)[persons] + 0.5 * noise
    by_row, by_person = (find_space(rows, "auto", None, g)[0].lift for g in (None, persons))
    assert by_person.shape[1] <= 6 and by_row.shape[1] > 40


def test_a_table_that_lies_in_a_subspace_keeps_its_faint_axes():
    random = np.random.default_rng(0)
    rows = (random.normal(size=(50, 12)) * 0.75 ** np.arange(12)) @ random.normal(size=(12, 300))
    assert find_space(torch.from_numpy(rows).float(), "auto", None)[0].lift.shape[1] == 12


def test_noise_is_as_smooth_as_what_it_stands_for():
    random = np.random.default_rng(0)
    rows = torch.from_numpy(gaussian_filter1d(random.normal(size=(60, 900)), 3)).float()
    space = find_space(rows, "auto", None)[0]
    made = space.lifted(space.draw(500, random), random)
    assert space.lift.shape[1] < 5
    for measure in (torch.std, lambda cells: cells.diff(dim=1).std()):
        assert float(measure(made) / measure(rows)) == pytest.approx(1, abs=0.05)
