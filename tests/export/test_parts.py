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
from lowfold.learners.atlas.predictor import PolynomialAtlas
from lowfold.learners.convresnet import ConvResNet
from lowfold.learners.feedforward import Feedforward
from lowfold.learners.kernel import Kernel
from lowfold.learners.linear import Linear
from lowfold.preprocessing.encoder import fit_encoder, hash_rows
from lowfold.representations.columns import ScaledColumns
from lowfold.representations.features import Features
from lowfold.representations.grid import Grid, GridEdges
from lowfold.representations.pca import PrincipalAxes
from lowfold.representations.piecewise import PiecewiseLinear
from lowfold.representations.screened import ScreenedColumns
from lowfold.representations.spectrum import Spectrum
from lowfold.selection.blend import Blend, Component
from tests.export.runtime import computed
from tests.library.tables import pictures, spectra


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def atlas(n_charts, overlap, n_terms):
    charts = cover(normal(200, 5), n_charts, overlap).charts
    monomials = compile_monomials(leading_monomials([0.5, 0.3, 0.1], n_terms), "cpu")
    limits = torch.tensor([[-2.0, -1.0], [2.0, 1.0]])
    return PolynomialAtlas(charts, monomials, normal(n_charts, n_terms, 2), limits)


LEARNERS = {
    "linear": Linear(normal(5, 2), normal(2)),
    "gaussian": Kernel(normal(30, 5), "gaussian", 1.7, normal(30, 2), normal(2)),
    "matern": Kernel(normal(30, 5), "matern", 1.7, normal(30, 2), normal(2)),
    "projected": Kernel(normal(30, 3), "gaussian", 1.7, normal(30, 2), normal(2), normal(5, 3)),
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
    exported = computed(partial(through, part), rows, expected.shape[1])
    np.testing.assert_allclose(exported, expected, rtol=1e-11, atol=1e-11)


@pytest.mark.parametrize("name", LEARNERS)
@pytest.mark.parametrize("n_rows", [0, 1, 50])
def test_a_learner_gives_the_same_scores(name, n_rows):
    assert_same(LEARNERS[name], 2 * normal(n_rows, 5))


@pytest.mark.parametrize(
    "representation",
    [
        ScaledColumns(),
        PiecewiseLinear(),
        ScreenedColumns(),
        PrincipalAxes(rank=3, whitening=0.5),
        Spectrum(0, 80, normalised=True, derivative=1, rank=4),
        GridEdges(Grid(1, 14, 36), rank=5),
    ],
    ids=str,
)
def test_a_blend_on_any_representation_gives_the_same_scores_within_its_limits(representation):
    frame = pictures(120, shape=(14, 36)) if isinstance(representation, GridEdges) else spectra(120)
    frame = frame.assign(kind=["a", "b"] * 60)
    encoder, _ = fit_encoder(frame)
    rows = encoder.encode(frame).matrix
    transform = representation.fit(Features(encoder, rows[:60]))
    assert bool(transform.front) == isinstance(representation, Spectrum | GridEdges)
    # One output makes every factor a scalar, which is where a runtime may round it.
    linear = Linear(normal(len(transform.mean), 1), normal(1))
    part = Component("linear", "", transform, linear, torch.tensor([0.3], dtype=torch.float64), 1.0)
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
    exported = computed(lambda cells: hashing.hash_rows(cells, 2), rows, None, np.uint64)
    assert np.array_equal(exported.view(np.int64), hash_rows(rows))


def test_searches_agree_with_numpy_at_ties_and_beyond_the_ends():
    knots = [np.array([[0.0, 0, 1, 1, 2, 4, 4], [1, 2, 3, 5, 6, 7, 9]]), np.array([[1.0], [8.0]])]
    values = np.arange(-1, 5.5, 0.5)
    rows = np.column_stack([values, values])
    lines = computed(lambda cells: numerics.interpolate(cells, knots), rows, 2)
    steps = computed(lambda cells: numerics.step(cells, knots), rows, 2)
    for i, (places, heights) in enumerate(knots):
        assert np.array_equal(lines[:, i], np.interp(values, places, heights))
        assert np.array_equal(steps[:, i], heights.take(places.searchsorted(values), mode="clip"))


def test_a_graph_too_large_for_the_format_is_refused(monkeypatch):
    monkeypatch.setattr(builder, "MOST_BYTES", 500)
    with pytest.raises(TooLarge, match="weights"):
        assert_same(LEARNERS["gaussian"], normal(1, 5))
