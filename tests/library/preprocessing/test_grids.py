import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.learners.options import Constraints, Options
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.representations.features import Viewer
from lowfold.representations.grid import Grid
from tests.library.tables import fit, pictures, predict, rmse, spectra


def grid_of(frame):
    encoder, _ = fit_encoder(frame)
    lenses = Viewer(encoder, encoder.encode(frame).matrix).bases()
    return next((lens.run for lens in lenses if lens.basis == "grid"), None)


@pytest.mark.parametrize("shape", [(8, 8), (10, 12), (12, 10), (24, 40)])
def test_the_shape_is_found_between_other_columns(shape):
    assert grid_of(pictures(80, shape=shape)) == Grid(1, *shape)


@pytest.mark.parametrize("unit", [1, 1e-14, 1e14])
def test_a_blank_margin_keeps_its_place(unit):
    frame = pictures(80) * unit
    frame.iloc[:, 1:25] = 0
    assert grid_of(frame) == Grid(1, 10, 12)


def test_spectra_noise_and_shuffled_cells_are_not_grids():
    random, cells = np.random.default_rng(0), pictures(80).filter(like="cell")
    assert grid_of(spectra(80)) is None
    assert grid_of(pd.DataFrame(random.normal(size=(80, 100))).add_prefix("x")) is None
    assert grid_of(cells[random.permutation(cells.columns)]) is None


def test_a_grid_is_learnt_better_than_the_same_cells_out_of_order():
    frame, fresh = pictures(150), pictures(300, seed=1)
    in_order = fit(frame)
    shuffled = fit(frame[np.random.default_rng(0).permutation(frame.columns)])
    assert "edges" in in_order.model.blend.components[0].inputs
    assert rmse(in_order, fresh) < 0.75 * rmse(shuffled, fresh)
    assert np.isfinite(predict(in_order, fresh[:2] * 0).values).all()
    assert 0 < in_order.lipschitz.lower < np.inf


@pytest.mark.parametrize("table", [pictures, spectra])
def test_a_lens_keeps_its_columns_on_rows_that_do_not_show_them(table):
    frame = table(80).assign(kind=["a", "b"] * 40)
    encoder, _ = fit_encoder(frame)
    rows = encoder.encode(frame).matrix
    bending = [lens for lens in Viewer(encoder, rows).bases() if lens.bends]
    assert bending
    for unlike in (torch.randn(rows.shape), rows[:1].repeat(8, 1)):
        for lens in bending:
            view = Viewer(encoder, unlike).fit(lens)
            assert view.front and view(rows).isfinite().all()


def test_a_limit_on_the_slope_still_has_its_certificate():
    fitted = fit(pictures(60), options=Options(constraints=Constraints(lipschitz=3.0)))
    assert fitted.lipschitz.upper <= 3.0 * (1 + 1e-6)
