import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.geometry.support import Support, fit_support
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.storage import for_serving, pack, unpack
from tests.library.geometry.shapes import awkward, curved, noisy, sphere, table


def fitted(frame, groups=None):
    """Return a function from rows to their distances, through a stored model."""
    encoder = fit_encoder(frame)[0]
    encoded = encoder.encode(frame)
    groups = pd.factorize(encoded.hashes)[0] if groups is None else groups
    support = for_serving(unpack(Support, *pack(fit_support(encoder, encoded.matrix, groups))))

    def distances(rows):
        given = encoder.encode(rows, torch.float64)
        distance, off = support(given.matrix, given.cell_distance)
        assert torch.equal(off, distance > 1)
        return distance.numpy()

    return distances


@pytest.mark.parametrize(("n_rows", "noise"), [(60, 0.1), (2000, 0.0), (2000, 0.5)])
def test_fresh_rows_are_on_and_permuted_rows_are_off(n_rows, noise):
    rows = noisy(curved("torus", n_rows + 2000, 100), noise)
    distances, fresh = fitted(rows[:n_rows]), rows[n_rows:]
    permuted = fresh.apply(np.random.default_rng(0).permutation)
    assert np.mean(distances(fresh) > 1) <= 0.02
    assert np.mean(distances(rows[:n_rows]) > 1) <= 0.02
    assert np.mean(distances(permuted) > 1) >= 0.9


def test_a_hole_in_a_narrow_table_is_off():
    distances = fitted(noisy(table(sphere(1000, 1).T), 0.02))
    assert (distances(table([[0, 0], [0.5, 0.5], [0.6, 0.8]])) > 1).tolist() == [True, True, False]


def test_a_row_in_the_plane_but_beyond_the_rows_is_off():
    random = np.random.default_rng(0)
    latent, plane = random.uniform(-1, 1, (3000, 2)), random.normal(size=(2, 30))
    distances = fitted(table(latent[(latent < 0).any(1)] @ plane))
    assert (distances(table([[0.8, 0.8], [-0.5, 0.5]] @ plane)) > 1).tolist() == [True, False]


def test_one_wild_cell_among_many_noisy_columns_is_off():
    rows = table(np.random.default_rng(0).normal(size=(520, 600)))
    assert (fitted(rows[:500])(rows[500:].assign(x7=1e9)) > 1).all()


def test_a_category_is_off_only_beside_numbers_that_it_never_had():
    random = np.random.default_rng(0)
    size = random.choice([0.0, 10.0], 1000) + random.normal(size=1000)
    distances = fitted(pd.DataFrame({"size": size, "kind": np.where(size > 5, "big", "small")}))
    asked = pd.DataFrame({"size": [10.0, 10.0], "kind": ["big", "small"]})
    assert (distances(asked) > 1).tolist() == [False, True]


def test_the_threshold_holds_for_new_groups():
    random, groups = np.random.default_rng(0), np.arange(6000) // 20
    rows = table(random.normal(size=(300, 40))[groups] + 0.1 * random.normal(size=(6000, 40)))
    assert np.mean(fitted(rows[:1000], groups[:1000])(rows[1000:]) > 1) <= 0.04
    assert np.mean(fitted(rows[:1000])(rows[1000:]) > 1) > 0.5


def test_a_row_has_the_same_distance_alone_as_in_a_batch():
    rows = curved("sphere", 520)
    distances = fitted(rows[:500])
    alone = [distances(rows[i : i + 1])[0] for i in range(500, 520)]
    assert alone == pytest.approx(distances(rows[500:]), rel=1e-9)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", awkward())
def test_an_awkward_tables_own_rows_are_on(name):
    frame = awkward()[name]
    assert np.mean(fitted(frame)(frame) <= 1) >= 0.98


def test_the_ordinary_rows_of_a_very_wide_table_are_on():
    random = np.random.default_rng(0)
    frame = table(random.normal(size=(260, 3000)) + random.normal(size=(260, 1)) / 3)
    distances = fitted(frame[:60])
    off = distances(frame) > 1
    assert off[:60].mean() <= 0.05 and off[60:].mean() <= 0.05
    assert (distances(frame[60:].assign(x7=-999.0)) > 1).all()


def test_a_heavy_tail_is_on_but_a_cell_far_beyond_it_is_off():
    random = np.random.default_rng(0)
    frame = table(random.normal(size=(4000, 50))).assign(x7=random.lognormal(0, 4, 4000))
    distances, fresh = fitted(frame[:2000]), frame[2000:]
    assert np.mean(distances(fresh) > 1) <= 0.02
    assert (distances(fresh.assign(x7=1e12)) > 1).all()
