"""Parts that a fit may or may not choose, each built on purpose."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch

import lowfold.export.models  # noqa: F401  It registers every part.
from lowfold import storage
from lowfold.errors import TooLarge
from lowfold.export import hashing
from lowfold.geometry.monomials import compile_monomials, leading_monomials
from lowfold.graph import builder, numerics
from lowfold.graph.value import through
from lowfold.learners.atlas.charts import cover
from lowfold.learners.atlas.predictor import Atlas
from lowfold.learners.convresnet import ConvResNet
from lowfold.learners.feedforward import Feedforward
from lowfold.learners.kernel import Kernel
from lowfold.learners.linear import Linear
from lowfold.preprocessing.encoder import fit_encoder, hash_rows
from lowfold.representations.feature_map import Lens
from lowfold.representations.features import Viewer
from lowfold.representations.grid import Grid
from lowfold.selection.blend import Blend, Component
from tests.export.runtime import computed
from tests.library.tables import pictures, spectra


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def atlas(n_charts, overlap, n_terms):
    charts = cover(normal(200, 5), n_charts, overlap).charts
    monomials = compile_monomials(leading_monomials([0.5, 0.3, 0.1], n_terms), "cpu")
    limits = torch.tensor([[-2.0, -1.0], [2.0, 1.0]])
    return Atlas(charts, monomials, normal(n_charts, n_terms, 2), limits)


LEARNERS = {
    "linear": Linear(normal(5, 2), normal(2)),
    "gaussian": Kernel(normal(30, 5), "gaussian", 1.7, normal(30, 2), normal(2)),
    "matern": Kernel(normal(30, 5), "matern", 1.7, normal(30, 2), normal(2)),
    "feedforward": Feedforward(
        (normal(3, 5, 8), normal(3, 8, 2)), (normal(3, 1, 8), normal(3, 1, 2))
    ),
    "convresnet": ConvResNet(
        tuple(normal(2, 12, 4) / (2 + i) for i in range(4)),
        (normal(2, 1, 20),) * 4,
        normal(2, 20, 2),
        normal(2, 1, 2),
    ),
    "atlas": atlas(9, 3, 12),
    "atlas of one constant": atlas(1, 1, 1),
}


def assert_same(part, rows):
    part, rows = storage.for_serving(part), rows.double()
    expected = part(rows)
    found = computed(partial(through, part), rows, expected.shape[1])
    np.testing.assert_allclose(found, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("n_rows", [0, 1, 50])
def test_a_learner_gives_the_same_scores(name, n_rows):
    assert_same(LEARNERS[name], 2 * normal(n_rows, 5))


def test_every_kind_of_learner_is_exported():
    kinds = storage._CLASSES.values()
    learners = {kind for kind in kinds if hasattr(kind, "size") and "__call__" in vars(kind)}
    assert learners == {type(learner) for learner in LEARNERS.values()}


@pytest.mark.parametrize(
    "lens",
    [
        Lens(),
        Lens(ramps=True),
        Lens("standardised", rank=0),
        Lens("standardised", rank=3, whitening=0.5),
        Lens("spectrum", rank=4, normalised=True, derivative=1, run=Grid(0, 1, 80)),
        Lens("grid", rank=5, run=Grid(1, 14, 36)),
    ],
    ids=str,
)
def test_a_blend_on_any_view_gives_the_same_scores_within_its_limits(lens):
    frame = pictures(120, shape=(14, 36)) if lens.basis == "grid" else spectra(120)
    frame = frame.assign(kind=["a", "b"] * 60)
    encoder, _ = fit_encoder(frame)
    rows = encoder.encode(frame).matrix
    view = Viewer(encoder, rows[:60]).fit(lens)
    assert bool(view.front) == lens.bends
    # One output makes every factor a scalar, which is where a runtime may round it.
    linear = Linear(normal(len(view.mean), 1), normal(1))
    part = Component("linear", "", view, linear, torch.tensor([0.3], dtype=torch.float64), 1.0)
    blend = Blend((part, part), normal(1))
    limits = blend(rows).quantile(torch.tensor([0.1, 0.9]).double(), dim=0)
    assert_same(replace(blend, limits=tuple(limits)), rows)


def test_rows_hash_to_the_same_bits():
    powers = np.ldexp(1.0, np.arange(-1074, 1024))
    edges = [0.0, np.nan, np.inf, np.finfo(float).max, 0.1, 1 / 3]
    sizes = np.r_[
        edges, powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf), powers * 1.4
    ]
    rows = np.column_stack([sizes, -sizes[::-1]])
    found = computed(lambda own: hashing.hash_rows(own, 2), rows, None, np.uint64)
    assert np.array_equal(found.view(np.int64), hash_rows(rows))


def test_searches_agree_with_numpy_at_ties_and_beyond_the_ends():
    knots = [np.array([[0.0, 0, 1, 1, 2, 4, 4], [1, 2, 3, 5, 6, 7, 9]]), np.array([[1.0], [8.0]])]
    values = np.arange(-1, 5.5, 0.5)
    rows = np.column_stack([values, values])
    lines = computed(lambda own: numerics.interpolate(own, knots), rows, 2)
    steps = computed(lambda own: numerics.step(own, knots), rows, 2)
    for i, (places, heights) in enumerate(knots):
        assert np.array_equal(lines[:, i], np.interp(values, places, heights))
        assert np.array_equal(steps[:, i], heights.take(places.searchsorted(values), mode="clip"))


def test_a_graph_too_large_for_the_format_is_refused(monkeypatch):
    monkeypatch.setattr(builder, "MOST_BYTES", 500)
    with pytest.raises(TooLarge, match="weights"):
        assert_same(LEARNERS["gaussian"], normal(1, 5))
