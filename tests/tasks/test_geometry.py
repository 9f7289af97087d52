import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist

from app.tasks.geometry import GeometryResult
from lowfold.errors import InvalidInput
from tests.library.geometry.shapes import awkward, sphere, table, turned
from tests.library.tables import codes
from tests.tasks.jobs import check, run

CIRCLE = turned(sphere(1200, 1, radius=40))


def result_of(frame, **fields):
    """Run the task, and return its warnings' codes and its result as a client would read it."""
    outcome = run(frame, task="geometry", **fields)
    return GeometryResult.model_validate_json(outcome.result.model_dump_json()), codes(
        outcome.warnings
    )


def test_a_circle_is_described_in_its_own_unit():
    frame = CIRCLE.assign(target=np.arange(1200.0) ** 2, batch=np.arange(1200) % 7)
    result, warnings = result_of(frame, exclude=["target"], group="batch")
    assert (result.intrinsic_dim.estimate, result.linear_dim, result.ambient_dim) == (1, 2, 20)
    assert result.units == "shared" and result.low_dimensional and not warnings
    assert result.reach.estimate == pytest.approx(40, rel=0.02) and result.no_reach_reason is None
    assert result.plateau.from_radius < result.plateau.to_radius < 40
    assert result.n_charts == len(result.atlas.charts) > 3


def test_standardised_lengths_do_not_depend_on_the_columns_units():
    plain, stretched = (
        result_of(frame, units="standardised")[0] for frame in (CIRCLE, CIRCLE * np.arange(1, 21))
    )
    assert plain.units == "standardised"
    assert stretched.reach.estimate == pytest.approx(plain.reach.estimate)


def test_the_projection_names_its_rows_and_keeps_a_flat_shapes_distances():
    frame = pd.concat([CIRCLE[:100], CIRCLE], ignore_index=True)
    result = result_of(frame)[0]
    points = result.projection.points
    assert len(points) == 1000 and result.projection.variance_share == pytest.approx(1)
    rows = frame.iloc[[point.row - 1 for point in points[::20]]]
    assert pdist([(point.x, point.y) for point in points[::20]]) == pytest.approx(pdist(rows))
    charts = [result.atlas.charts[point.chart] for point in points[::20]]
    centres = frame.iloc[[chart.centre_row - 1 for chart in charts]].to_numpy()
    assert all(np.linalg.norm(rows - centres, axis=1) <= [1.2 * chart.radius for chart in charts])


def test_a_table_with_no_structure_is_said_to_have_none():
    result, warnings = result_of(table(np.random.default_rng(0).normal(size=(600, 12))))
    assert not result.low_dimensional and "not_low_dimensional" in warnings
    assert result.reach is None and result.no_reach_reason


def test_ten_rows_get_no_invented_interval():
    result, warnings = result_of(awkward()["ten rows"])
    assert result.intrinsic_dim.upper is None and "too_few_rows" in warnings


@pytest.mark.parametrize("name", ["one column", "a constant column", "only categories"])
def test_an_awkward_table_gets_a_whole_result(name):
    result = result_of(awkward()[name])[0]
    assert len(result.projection.points) == result.n_rows and not result.low_dimensional


def test_too_few_different_rows_are_refused_with_the_least_needed():
    with pytest.raises(InvalidInput, match="at least 10"):
        check(CIRCLE[:5], task="geometry")
    with pytest.raises(InvalidInput, match="2 different rows"):
        run(awkward()["two different rows"], task="geometry")
