import time

import numpy as np
import pandas as pd
import pytest

from lowfold.construction import search
from lowfold.construction.fit import ConstructionGoal, construct
from lowfold.control import Control
from lowfold.storage import for_serving
from lowfold.supervised.dataset import Roles
from lowfold.synthetic.generator import Generator
from tests.library.tables import codes

TORUS = Generator("torus", 20, noise=0.0)
CIRCLE = Generator("circle", 20, noise=0.0)


def build(frame, epsilon, control=None, group=None, **goal):
    features = tuple(name for name in frame if name not in ("target", group))
    roles = Roles(features, ("target",), group=group)
    return construct(
        frame, roles, ConstructionGoal(epsilon, **goal), control or Control(effort="fast")
    )


def fresh_error(built, frame):
    return abs(for_serving(built.model).predict(frame).values - frame.target).max()


def curve(n_rows, seed=0):
    x = np.random.default_rng(seed).uniform(-1, 1, n_rows)
    return pd.DataFrame({"x": x, "target": np.sin(9 * x)})


@pytest.fixture(scope="module")
def torus():
    return build(TORUS.draw(4000).frame, 0.01)


def test_the_error_on_fresh_points_is_within_epsilon(torus):
    assert torus.accuracy.epsilon_met and torus.limited_by is None and not torus.warnings
    assert fresh_error(torus, TORUS.fresh(20_000).frame) <= 0.01


def test_the_quick_route_equals_the_weights_multiplied_out_on_and_off_the_manifold(torus):
    frame, model = TORUS.fresh(300).frame, for_serving(torus.model)
    frame += np.random.default_rng(0).normal(size=frame.shape) * np.logspace(-4, 2, 300)[:, None]
    frame.iloc[::7, 3] = np.nan
    assert model.multiplied_out(frame) == pytest.approx(model.predict(frame).values, abs=1e-9)
    assert torus.weights_gap < 1e-9


def test_the_budget_bounds_the_error_and_every_sub_network_has_a_part_in_it(torus):
    budget = torus.budget
    assert torus.accuracy.max_error <= budget.total <= 0.01
    assert (
        min(budget.chart_determination, budget.pairing, abs(budget.taylor - budget.polynomials))
        > 1e-9
    )


def test_size_grows_no_faster_than_the_theorem_says(torus):
    points = torus.size_curve.points
    assert all(point.max_error <= point.epsilon for point in points)
    assert points[0].n_nonzero == torus.architecture.n_nonzero > 2 * points[-1].n_nonzero
    assert torus.size_curve.theory_slope == pytest.approx(1, abs=0.1)
    assert 0 < torus.size_curve.slope < 1.5


def test_only_the_projection_grows_with_the_columns():
    narrow, wide = (
        build(Generator("circle", dim, noise=0.0).draw(500).frame, 0.01).architecture
        for dim in (30, 300)
    )
    extra = wide.sub_networks.projection.n_nonzero - narrow.sub_networks.projection.n_nonzero
    assert wide.n_nonzero - extra < 1.5 * narrow.n_nonzero
    assert extra < 270 * 20


def test_held_out_targets_take_no_part():
    frame = curve(300)
    first = build(frame, 0.01)
    # The split is stratified by the target, so the change must keep the targets' order.
    nudge = np.diff(np.sort(frame.target)).min() / 2
    frame.loc[first.positions, "target"] += nudge
    second = build(frame, 0.01)
    assert (second.truth != first.truth).all() and (second.values == first.values).all()


@pytest.mark.parametrize(
    ("generator", "n_rows", "limit", "supported"),
    [
        (Generator("circle", 20, noise=0.1), 1000, "noise", 0.45),
        (TORUS, 500, "rows", 0.5),
        (Generator("cube", 20, noise=0.0), 300, "dimension", 4),
    ],
)
def test_rows_that_cannot_support_epsilon_say_what_they_can(generator, n_rows, limit, supported):
    built = build(generator.draw(n_rows).frame, 1e-4)
    assert not built.accuracy.epsilon_met and built.limited_by == limit
    assert 1e-4 < built.accuracy.max_error < supported
    assert f"{built.accuracy.max_error:.3g}" in built.warnings[0].message


def test_the_size_limit_holds_and_is_named(monkeypatch):
    monkeypatch.setattr(search, "MOST_WEIGHTS", 30_000)
    built = build(TORUS.draw(3000).frame, 1e-3)
    assert built.limited_by == "size" and built.architecture.n_nonzero < 40_000


def test_a_spent_time_budget_still_gives_a_network():
    built = build(TORUS.draw(1000).frame, 1e-3, Control(deadline=time.monotonic()))
    assert built.limited_by == "time" and built.weights_gap < 1e-9
    assert codes(built.warnings) == {"epsilon_not_met", "time_budget"}


@pytest.mark.parametrize("network", ["feedforward", "convresnet"])
@pytest.mark.parametrize(("offset", "unit"), [(1e9, 1.0), (0.0, 1e-9)])
def test_accuracy_does_not_depend_on_the_units(offset, unit, network):
    built = build(offset + unit * curve(500), 0.01 * unit, network=network)
    assert fresh_error(built, offset + unit * curve(2000, seed=1)) <= 0.01 * unit
    assert built.weights_gap < 1e-5 * unit


def test_a_wild_cell_a_constant_column_and_missing_targets_do_no_harm():
    frame = CIRCLE.draw(600).frame.assign(same=3.0, empty=np.nan)
    frame.loc[:4, "target"] = [np.nan, np.inf, np.nan, np.nan, np.nan]
    frame.loc[5, "x0"] = 1e12
    built = build(frame, 0.01)
    assert {"missing_targets", "empty_columns"} <= codes(built.warnings)
    assert fresh_error(built, CIRCLE.fresh(2000).frame.assign(same=4.0)) <= 0.01


def test_copies_and_groups_stay_on_one_side():
    frame = pd.concat([curve(200).assign(batch=np.arange(200) // 10)] * 2, ignore_index=True)
    tested = frame.index.isin(build(frame, 0.1, group="batch").positions)
    assert not set(frame.batch[tested]) & set(frame.batch[~tested])


@pytest.mark.parametrize(
    "frame",
    [
        curve(10),
        pd.DataFrame({"x": [0.0, 1.0, 2.0] * 40, "target": [5.0, -1.0, 2.0] * 40}),
        pd.DataFrame({"x": np.linspace(0, 1, 50), "target": np.linspace(3, 5, 50)}),
        pd.DataFrame({"x": np.linspace(0, 1, 50), "target": np.arange(50) == 7}),
    ],
)
@pytest.mark.parametrize("epsilon", [1e-100, 1e100])
@pytest.mark.parametrize("network", ["feedforward", "convresnet"])
def test_a_degenerate_table_gives_a_working_network(frame, epsilon, network):
    built = build(frame, epsilon, smoothness=10, network=network)
    assert np.isfinite(built.budget.total) and built.weights_gap < 1e-6
    assert abs(built.values).max() <= built.architecture.output_bound
