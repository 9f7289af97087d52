import numpy as np
import pandas as pd
import pytest

from lowfold.geometry.summary import summarise
from lowfold.preprocessing.encoder import fit_encoder
from tests.library.geometry.shapes import awkward, curved, noisy, sphere, table, turned


def summary(frame):
    encoder = fit_encoder(frame)[0]
    return summarise(encoder, encoder.encode(frame).matrix)


@pytest.mark.parametrize(
    ("problem", "dim"), [("circle", 1), ("torus", 2), ("sphere", 4), ("cube", 8)]
)
def test_a_curved_manifold_gives_its_dimension_and_not_its_span(problem, dim):
    measured = summary(curved(problem, 2000, 100))
    assert measured.intrinsic_dim.estimate == pytest.approx(dim, rel=0.08)
    assert measured.intrinsic_dim.lower <= dim <= measured.intrinsic_dim.upper
    assert (
        measured.low_dimensional and measured.ambient_dim == 100 and measured.linear_dim > 2 * dim
    )


def test_the_estimate_does_not_run_low_in_many_dimensions():
    measured = summary(turned(sphere(1000, 60), 200))
    assert measured.intrinsic_dim.estimate == pytest.approx(60, rel=0.08)


@pytest.mark.parametrize(("problem", "dim"), [("circle", 1), ("torus", 2), ("sphere", 4)])
def test_noise_is_not_counted_as_dimensions(problem, dim):
    measured = summary(noisy(curved(problem, 2500, 100), 0.1))
    assert measured.intrinsic_dim.estimate == pytest.approx(dim, rel=0.15)


def test_noise_that_fills_a_narrow_table_gives_way_to_the_curve_inside_it():
    measured = summary(noisy(table(sphere(2500, 1).T), 0.02))
    assert measured.intrinsic_dim.estimate == pytest.approx(1, rel=0.15)


def test_the_interval_covers_the_truth_on_small_tables():
    dims = [summary(curved("sphere", 200, seed=seed)).intrinsic_dim for seed in range(30)]
    assert np.mean([dim.lower <= 4 <= dim.upper for dim in dims]) >= 0.9
    assert np.median([dim.upper / dim.lower for dim in dims]) < 2.5


def test_copies_and_near_copies_do_not_lower_the_dimension():
    frame = curved("sphere", 1000)
    twice = pd.concat([frame, frame])
    alone, copied = summary(frame).intrinsic_dim, summary(twice).intrinsic_dim
    assert (copied.lower, copied.upper) == pytest.approx((alone.lower, alone.upper))
    assert summary(noisy(twice, 1e-4)).intrinsic_dim.estimate == pytest.approx(4, rel=0.15)


@pytest.mark.parametrize("n_columns", [3, 20, 200])
def test_independent_columns_are_not_low_dimensional(n_columns):
    assert not summary(
        table(np.random.default_rng(0).normal(size=(800, n_columns)))
    ).low_dimensional


def test_a_column_in_a_large_unit_does_not_hide_the_others():
    cells = np.random.default_rng(0).uniform(size=(1000, 3)) * [60, 1e5, 0.4]
    frame = pd.DataFrame(cells, columns=["age", "income", "height"])
    assert summary(frame).intrinsic_dim.estimate == pytest.approx(3, rel=0.1)


def test_the_faint_columns_of_a_series_are_not_magnified():
    faint = 1e-3 * np.random.default_rng(0).normal(size=(1500, 20))
    frame = table(np.hstack([curved("torus", 1500), faint]))
    assert summary(frame).intrinsic_dim.estimate == pytest.approx(2, rel=0.1)
    beside = frame.assign(income=1e5 * frame.x0)
    assert summary(beside).intrinsic_dim.estimate == pytest.approx(2, rel=0.1)


def test_a_date_is_one_dimension():
    days = np.random.default_rng(0).uniform(0, 900, 1000)
    frame = pd.DataFrame({"day": pd.Timestamp("2020") + pd.to_timedelta(days, "D"), "a": days**2})
    assert summary(frame).intrinsic_dim.estimate == pytest.approx(1, rel=0.1)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", awkward())
def test_an_awkward_table_gets_a_dimension_within_its_columns(name):
    measured = summary(awkward()[name])
    assert 0 <= measured.intrinsic_dim.estimate <= measured.ambient_dim
    assert not measured.low_dimensional
