"""What the search and the learners may assume of any representation, and of its transform."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
import torch

from lowfold.learners.subspace import _Subspace
from lowfold.preprocessing.encoder import fit_encoder
from lowfold.preprocessing.signal_finding import with_signals
from lowfold.representations.convolutions import AllConvolutions
from lowfold.representations.features import Features
from lowfold.representations.ordered import OrderedCells
from lowfold.representations.pca import Unrotated
from lowfold.representations.piecewise import PiecewiseLinear
from lowfold.representations.protocol import Representation, Transform
from lowfold.representations.registry import REPRESENTATIONS
from lowfold.representations.texts import NGrams
from lowfold.storage import for_serving
from tests.library.contracts import assert_serves, implementations, name_of
from tests.library.tables import DEVICE, beats, cut_short, pictures, reviews, spectra, wavy


def full_rank(n_rows):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(n_rows, 211))).add_prefix("x")
    return frame.assign(y=frame.x7)


@cache
def tables():
    """Each one's encoder, rows and responses. A new representation must suit one of them."""
    encoded = []
    skewed = wavy(120).assign(a=lambda rows: np.exp(3 * rows.a), b=lambda rows: rows.b.clip(0))
    traces = cut_short(beats(60, length=40, starts=(2, 14), n_channels=2), 20)
    plain = (wavy(120), skewed, spectra(120), pictures(120), full_rank(300), reviews(120))
    for frame in (*plain, traces):
        columns = frame.drop(columns="y").assign(kind=["a", "b"] * (len(frame) // 2))
        encoder, _ = fit_encoder(columns, texts=["text"])
        encoder = with_signals(encoder, columns) if frame is traces else encoder
        responses = torch.tensor(frame[["y"]].to_numpy(), dtype=torch.float32, device=DEVICE)
        encoded.append((encoder, encoder.encode(columns).matrix.to(DEVICE), responses))
    return encoded


@cache
def uses(kind):
    """Every setting that a search starts from, with the table that it suits."""
    return [
        (start, encoder, features)
        for encoder, rows, responses in tables()
        for features in [Features(encoder, rows, responses)]
        for variant in kind.suited(features)
        for start in variant.starts(features)
    ]


@pytest.fixture(params=implementations(Representation), ids=name_of)
def suited(request):
    assert uses(request.param), "Add a table that it suits."
    return uses(request.param)


def test_equal_settings_are_one_key_and_say_what_they_do(suited):
    for representation, _, features in suited:
        again = type(representation).suited(features)
        assert representation in {start for variant in again for start in variant.starts(features)}
        assert str(representation) != repr(representation)


def test_its_output_is_centred_with_a_total_variance_of_one(suited):
    for representation, _, features in suited:
        before = features.rows.clone()
        inputs = representation.fit(features)(features.rows)
        if isinstance(representation, OrderedCells):  # It centres whole channels, and no mask.
            assert inputs.mean().abs() < 0.02 and 0.5 < inputs.square().sum(1).mean() < 1.001
            continue
        assert inputs.mean(0).abs().max() < 1e-3
        n_blocks = 2 if isinstance(representation, NGrams) else 1  # A text's axes are one more.
        assert float(inputs.var(0, correction=0).sum()) == pytest.approx(n_blocks, abs=1e-3)
        assert torch.equal(features.rows, before)


def test_its_transform_is_stored_served_and_exported_unchanged(suited):
    for representation, _, features in suited:
        assert_serves(representation.fit(features), features.rows[:20])


def test_it_fits_to_a_few_of_the_rows_that_it_suited(suited):
    for representation, encoder, features in suited:
        transform = representation.fit(Features(encoder, features.rows[:3]))
        assert transform(features.rows).isfinite().all()


def test_tuning_and_truncating_give_settings_that_fit(suited):
    for representation, _, features in suited:
        tuned = representation.tune(features, lambda settings: len(str(settings)))
        for other in (tuned, representation.truncated(2), representation.unreduced(features)):
            assert (other or representation).fit(features)(features.rows).isfinite().all()


def test_it_is_linear_and_by_column_where_it_says_so(suited):
    for representation, _, features in suited:
        transform = for_serving(representation.fit(features))
        first, second = features.rows[:2].cpu().double().split(1)
        if representation.linear:
            mean = (transform(first) + transform(second)) / 2
            torch.testing.assert_close(transform((first + second) / 2), mean)
        if representation.by_column:
            moved = torch.where(torch.eye(first.shape[1]).bool(), second, first)
            assert ((transform(moved) - transform(first)).abs() > 1e-9).sum(0).max() == 1


def test_a_linear_one_bounds_its_stretch_and_no_stretch_passes_a_bound(suited):
    for representation, encoder, features in suited:
        transform, steps = for_serving(representation.fit(features)), encoder.unit_steps()
        if (matrix := transform.lipschitz_map(steps)) is None:
            assert not representation.linear
            continue
        rows, moves = features.rows[:50].cpu().double(), torch.randn(50, len(steps)).double() / 100
        moved = rows + torch.nn.functional.pad(moves * steps, (0, rows.shape[1] - len(steps)))
        stretches = (transform(moved) - transform(rows)).norm(dim=1) / moves.norm(dim=1)
        assert stretches.max() <= torch.linalg.matrix_norm(matrix, 2) * (1 + 1e-6)


def test_every_representation_is_ranked_or_asked_for_and_every_transform_is_met():
    kinds = implementations(Representation)
    built_in = {kind for kind in kinds if kind.__module__.startswith("lowfold.")}
    asked_for = {AllConvolutions, NGrams, OrderedCells, PiecewiseLinear, Unrotated}
    assert built_in == {*REPRESENTATIONS, *asked_for}
    transforms = [start.fit(features) for kind in kinds for start, _, features in uses(kind)]
    inner = [getattr(outer, name, None) for outer in transforms for name in ("first", "front")]
    fronts = list(filter(None, inner))
    # A subspace lasts only while a kernel is fitted, which then stores its axes.
    served = set(implementations(Transform)) - {_Subspace}
    assert {type(part) for part in transforms + fronts} == served
