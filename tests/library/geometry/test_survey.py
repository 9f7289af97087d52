from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from lowfold.control import Control
from lowfold.geometry.survey import survey
from tests.library.geometry.shapes import curved, noisy, sphere, table, torus, turned
from tests.library.tables import DEVICE, codes


def measured(frame, **options):
    return survey(frame, Control(DEVICE, effort="fast"), **options)


@pytest.mark.parametrize("noise", [0.0, 0.01])
@pytest.mark.parametrize(
    ("columns", "reach"),
    [(sphere(1500, 1, 300), 300), (sphere(1500, 2, 0.02), 0.02), (torus(2500, 2, 0.5), 0.5)],
    ids=["circle", "sphere", "torus"],
)
def test_the_reach_is_the_tightest_radius_in_the_tables_own_unit(columns, reach, noise):
    assert measured(noisy(turned(columns), noise)).reach.estimate == pytest.approx(reach, rel=0.15)


def test_the_reach_of_two_close_circles_is_half_their_gap():
    columns = [*sphere(2000, 1), np.arange(2000) % 2 * 0.4]
    assert measured(turned(columns)).reach.estimate == pytest.approx(0.2, rel=0.05)


@pytest.mark.parametrize(("noise", "words"), [(0.0, "infinite"), (0.02, "nearly flat")])
def test_a_plane_has_no_reach_and_one_chart(noise, words):
    surveyed = measured(noisy(turned(np.random.default_rng(0).uniform(size=(2, 1000))), noise))
    assert words in surveyed.reach
    assert len(surveyed.atlas.charts) == 1


def test_charts_cover_a_circle_with_short_flat_arcs():
    atlas = measured(turned(sphere(1000, 1, 5))).atlas
    assert atlas.dim == 1 and atlas.thickness <= 0.2 and 4 <= len(atlas.charts) <= 12
    assert sum(chart.n_rows for chart in atlas.charts) == 1000
    assert sum(2 * chart.radius for chart in atlas.charts) == pytest.approx(10 * np.pi, rel=0.1)


def test_copies_change_nothing():
    frame = curved("torus", 600)
    repeated = pd.concat([frame, frame[:200], frame[:50]])
    assert measured(repeated) == replace(measured(frame), n_copies=250)


def test_the_scales_show_noise_wearing_off():
    surveyed = measured(noisy(curved("circle", 2000), 0.008))
    assert surveyed.by_scale[0].dim.lower > 2
    assert all(scale.dim.estimate == pytest.approx(1, rel=0.2) for scale in surveyed.plateau)
    assert surveyed.plateau[0].radius > surveyed.by_scale[0].radius and not surveyed.warnings


def test_a_dimension_that_never_settles_is_flagged_and_gets_a_wide_interval():
    cells = np.random.default_rng(0).normal(size=(2000, 60)) / np.arange(1, 61) ** 1.2
    surveyed = measured(table(cells), units="shared")
    dim = surveyed.summary.intrinsic_dim
    assert "no_plateau" in codes(surveyed.warnings) and not surveyed.plateau
    assert dim.lower <= surveyed.by_scale[-1].dim.estimate < dim.estimate


def test_a_spent_time_budget_skips_the_reach_and_says_so():
    surveyed = survey(curved("torus", 500), Control(DEVICE, deadline=0.0))
    assert "time budget" in surveyed.reach and "time_budget" in codes(surveyed.warnings)
    assert surveyed.summary.intrinsic_dim.estimate == pytest.approx(2, rel=0.15)
