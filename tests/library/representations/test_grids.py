import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.learners.options import Constraints, Options
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.representations.convolutions import Convolutions
from lowfold.representations.features import Features
from lowfold.representations.grid import Grid, GridEdges
from lowfold.representations.registry import REPRESENTATIONS
from lowfold.representations.spectrum import Spectrum
from lowfold.selection.space import SearchSpace
from tests.library.tables import fit, pictures, predict, rmse, spectra


def grid_of(frame):
    encoder, _ = fit_encoder(frame)
    suited = GridEdges.suited(Features(encoder, encoder.encode(frame).matrix))
    return suited[0].grid if suited else None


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
    # Filters along the lines would take the edges' place, and sort the columns by their names.
    space = SearchSpace(representations=tuple(r for r in REPRESENTATIONS if r is not Convolutions))
    in_order = fit(frame, space=space)
    shuffled = fit(frame[np.random.default_rng(0).permutation(frame.columns)], space=space)
    assert "edges" in in_order.model.blend.components[0].inputs
    assert rmse(in_order, fresh) < 0.75 * rmse(shuffled, fresh)
    assert np.isfinite(predict(in_order, fresh[:2] * 0).values).all()
    assert 0 < in_order.lipschitz.lower < np.inf


@pytest.mark.parametrize(("table", "kind"), [(pictures, GridEdges), (spectra, Spectrum)])
def test_a_representation_keeps_its_columns_on_rows_that_do_not_show_them(table, kind):
    frame = table(80).assign(kind=["a", "b"] * 40)
    encoder, _ = fit_encoder(frame)
    rows = encoder.encode(frame).matrix
    nonlinear = [variant for variant in kind.suited(Features(encoder, rows)) if not variant.linear]
    assert nonlinear
    for unlike in (torch.randn(rows.shape), rows[:1].repeat(8, 1)):
        for variant in nonlinear:
            transform = variant.fit(Features(encoder, unlike))
            assert transform.front and transform(rows).isfinite().all()


def test_a_limit_on_the_slope_still_has_its_certificate():
    fitted = fit(pictures(60), options=Options(constraints=Constraints(lipschitz=3.0)))
    assert fitted.lipschitz.upper <= 3.0 * (1 + 1e-6)
