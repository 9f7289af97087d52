import numpy as np
import pytest
import torch

from lowfold.preprocessing.encoder import fit_encoder
from lowfold.representations.features import Features
from lowfold.representations.grid import Grid, GridEdges
from lowfold.storage import for_serving
from tests.export.runtime import computed
from tests.library.tables import pictures


def features_of(frame):
    encoder, _ = fit_encoder(frame)
    return Features(encoder, encoder.encode(frame).matrix)


def with_cells(holes, value):
    frame = pictures(80)
    frame.iloc[:, [1 + hole for hole in holes]] = value
    return frame


@pytest.mark.parametrize("holes", [(0,), (53,), (119,), (7, 8, 64, 90), tuple(range(5, 120, 12))])
def test_a_grid_is_found_with_empty_or_constant_cells(holes):
    empty = with_cells(holes, np.nan)
    empty.insert(0, "notes", None)
    assert GridEdges.suited(features_of(empty))[0].grid == Grid(1, 10, 12, holes)
    assert GridEdges.suited(features_of(with_cells(holes, 3.0)))[0].grid == Grid(1, 10, 12)


def test_edges_barely_change_with_a_hole_and_are_the_same_in_a_graph():
    whole, holed = features_of(pictures(80)), features_of(with_cells([53], np.nan))
    before, after = (GridEdges.suited(features)[0].front(features) for features in (whole, holed))
    assert (before.pictures(whole.rows) - after.pictures(holed.rows)).abs().median() < 0.01
    assert torch.dist(before(whole.rows), after(holed.rows)) < 0.2 * before(whole.rows).norm()
    served, rows = for_serving(after), holed.rows.double()
    np.testing.assert_allclose(computed(served.onnx, rows.numpy(), 128), served(rows), atol=1e-9)
