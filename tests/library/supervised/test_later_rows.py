"""Fits to tables whose target moves with time, judged on the rows that come next."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import drifting
from lowfold.control import Control
from lowfold.export.models import to_onnx
from lowfold.learners.options import Options
from lowfold.losses.log_loss import LogLoss
from lowfold.storage import for_serving, pack
from lowfold.supervised.dataset import Roles
from lowfold.supervised.evaluation import evaluate
from lowfold.supervised.fit import fit_supervised
from lowfold.supervised.goal import Goal
from lowfold.training.constraints import Constraints
from tests.export.runtime import Exported


def fit(frame, loss="auto", options=None, goal=None, features=None, **roles):
    roles = Roles(features or tuple(frame.columns.drop("target")), ("target",), **roles)
    fitted = fit_supervised(frame, roles, loss, Control(effort="fast"), options, goal=goal)
    return replace(fitted, model=for_serving(fitted.model))


def drift_warnings(fitted):
    return [notice.message for notice in fitted.warnings if notice.code == "drift_in_time"]


def rising(n_rows=220):
    days, (a, noise) = np.arange(n_rows), np.random.default_rng(0).normal(size=(2, n_rows))
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    return pd.DataFrame({"date": dates, "a": a, "target": days / 10 + 2 * a + noise})


def days_after(problem, days):
    """Repeat the last row, so many days after itself."""
    rows = problem.past.iloc[[-1] * len(days)]
    return rows.assign(date=rows["date"] + pd.to_timedelta(days, "D"))


@pytest.fixture(scope="module")
def walk():
    problem = drifting.random_walk(np.random.default_rng(1))
    return problem, fit(problem.past, goal=Goal(quantiles=(0.1, 0.5, 0.9)))


@pytest.fixture(scope="module")
def counts():
    problem = drifting.growing_counts(np.random.default_rng(0))
    return problem, fit(problem.past, "poisson", time="date")


@pytest.fixture(scope="module")
def churn():
    problem = drifting.churn(np.random.default_rng(0))
    return problem, fit(problem.past[:700], LogLoss())


@pytest.fixture(scope="module")
def deliveries():
    problem = drifting.deliveries(np.random.default_rng(0))
    return problem, fit(problem.past)


@pytest.fixture(scope="module")
def steady():
    problem = drifting.deliveries(np.random.default_rng(0), slope=0.0)
    return problem, fit(problem.past)


@pytest.mark.parametrize("time", ["date", None])
def test_a_trend_and_its_seasons_are_carried_on(time):
    problem = drifting.trend(np.random.default_rng(0))
    fitted = fit(problem.past, time=time)
    found, later = evaluate(fitted.model, problem.future), fitted.later_rows
    assert found.metrics.rmse.estimate < 5
    assert found.coverage.estimate > 0.85
    assert (later.column, later.start, later.n_learnt, later.n_test) == (
        *("date", "2022-08-08", 584, 146),
    )
    assert (later.metrics == fitted.metrics) == bool(time)
    assert '"date"' in drift_warnings(fitted)[0]


def test_the_latest_rows_show_an_error_that_a_random_split_hides(walk):
    _, fitted = walk
    assert fitted.later_rows.metrics.rmse.estimate > fitted.metrics.rmse.upper


def test_intervals_and_quantiles_widen_with_the_horizon_but_not_within_the_table(walk):
    problem, fitted = walk
    rows = days_after(problem, [-100, 0, 7, 70, 700, 7000])
    predicted, plain = (
        model.predict(rows) for model in (fitted.model, replace(fitted.model, forecast=None))
    )
    assert np.array_equal(predicted.lower[:2], plain.lower[:2])
    assert (np.diff((predicted.upper - predicted.lower)[2:, 0]) > 0).all()
    assert (np.diff(predicted.quantiles) > 0).all()
    assert (np.diff(np.ptp(predicted.quantiles[2:5, 0], axis=1)) > 0).all()
    assert evaluate(fitted.model, problem.future).coverage.estimate > 0.85


def test_growth_under_a_log_link_goes_on_in_ratios(counts):
    problem, fitted = counts
    predicted = fitted.model.predict(problem.future)
    assert predicted.values.mean() == pytest.approx(problem.future["target"].mean(), rel=0.15)
    assert (predicted.lower >= 0).all()


def test_the_odds_of_a_class_go_on_rising(churn):
    problem, fitted = churn
    left = fitted.model.predict(
        days_after(problem, [0]).assign(a=0.0, date=pd.Timestamp(2022, 12, 1))
    )
    assert left.values[0, 0] == pytest.approx(0.75, abs=0.1)
    assert fitted.later_rows.metrics.auc.lower > 0.6


@pytest.mark.parametrize("name", ["walk", "counts", "churn", "deliveries", "steady"])
def test_the_graph_forecasts_as_the_model_does(name, request):
    problem, fitted = request.getfixturevalue(name)
    rows = days_after(problem, [-50, 0, 0.5, 30, 900, 50_000, np.nan])
    graph = Exported(to_onnx(*pack(fitted.model), "task", "id")).predict(rows)
    predicted = fitted.model.predict(rows)
    assert graph.get("value", graph.get("probabilities")) == pytest.approx(predicted.values)
    assert graph["manifold_distance"] == pytest.approx(predicted.manifold_distance)
    if predicted.upper is not None:
        assert graph["upper"] == pytest.approx(predicted.upper)


def moved(rows, days, names=("date", "delivered")):
    return rows.assign(**{name: rows[name] + pd.Timedelta(days=days) for name in names})


def test_the_time_between_two_dates_counts_as_much_years_later_and_is_no_drift(steady):
    problem, fitted = steady
    assert fitted.later_rows is None and not drift_warnings(fitted)
    later = moved(problem.future, 1000)
    assert evaluate(fitted.model, later).metrics.rmse.estimate < 1.25
    assert fitted.model.predict(later).off_manifold.mean() < 0.1


@pytest.mark.parametrize("time", [None, "delivered"])
def test_a_forecast_keeps_the_time_between_two_dates(deliveries, time):
    problem, fitted = deliveries
    model = (fit(problem.past, time=time) if time else fitted).model
    assert model.forecast.column == (time or "date")
    assert evaluate(model, problem.future).metrics.rmse.estimate < 1.3


@pytest.mark.parametrize("name", ["deliveries", "steady"])
@pytest.mark.parametrize("column", ["date", "delivered"])
def test_a_later_rows_gradient_by_each_date_is_its_slope(name, column, request):
    problem, fitted = request.getfixturevalue(name)
    rows, model = moved(problem.future[:5], 10.5), fitted.model
    given = model.predict(rows, gradients=True)
    slopes = (model.predict(moved(rows, 1e-3, [column])).values - given.values) / 1e-3
    at = model.encoder.numbers.index(column)
    assert given.gradients[..., at] == pytest.approx(slopes, abs=0.01)


def counted(names, first_day, seed, slope=0.0):
    """Return 400 days of rows, in no order, with these of the columns that tell the time."""
    random = np.random.default_rng(seed)
    days, (a, b, noise) = first_day + random.permutation(400), random.uniform(-2, 2, (3, 400))
    dates = pd.Timestamp("2020-09-01") + pd.to_timedelta(days, "D")
    times = {"date": dates, "year": dates.year, "self": 13.7 * days, "timestamp": 1e9 + days}
    target = np.sin(2 * a) + a * b + slope * days + noise / 5
    return pd.DataFrame({"a": a, "b": b, **{n: times[n] for n in names}, "target": target})


@pytest.mark.parametrize("names", [["timestamp"], ["date"], ["date", "year", "self"]])
def test_a_time_that_does_not_matter_leaves_later_rows_as_well_predicted(names):
    model, within, later = (
        fit(counted(names, 0, 0)).model,
        *(counted(names, d, 1) for d in (0, 900)),
    )
    usual, error = (evaluate(model, rows).metrics.rmse.estimate for rows in (within, later))
    assert error < 1.3 * usual
    predicted = model.predict(later)
    assert predicted.off_manifold.mean() < 0.1 and not model.drift(later).drifted
    graph = Exported(to_onnx(*pack(model), "task", "id")).predict(later)
    assert graph["value"] == pytest.approx(predicted.values)


@pytest.mark.parametrize("slope", [0.001, 0.01])
def test_a_counter_that_matters_however_little_runs_on_and_marks_its_later_rows(slope):
    past, later = (counted(["timestamp"], day, 0, slope) for day in (0, 900))
    assert fit(past).model.predict(later).off_manifold.all()


def test_a_date_that_describes_the_row_is_not_held():
    built, rows = np.random.default_rng(0).integers(-5000, 0, 400), counted(["date"], 0, 0)

    def with_built(days):
        dates = pd.Timestamp("2020-09-01") + pd.to_timedelta(days, "D")
        return rows.assign(built=dates, target=rows["a"] + days / 500)

    model = fit(with_built(built)).model
    assert evaluate(model, with_built(built % 1000)).metrics.rmse.estimate < 0.3


def test_later_deliveries_are_no_drift_until_they_take_longer(deliveries):
    model = deliveries[1].model
    batch = drifting.deliveries(np.random.default_rng(1)).past
    batch = moved(batch[batch["date"] < "2021-07-01"], 620)
    assert not model.drift(batch).drifted
    slower = model.drift(moved(batch, 20, ["delivered"]))
    assert re.match(
        r'Column "delivered" drifted. The mean number of days from "date" to "delivered" rose '
        r"from 2[34]\S* to 4[345]",
        slower.summary,
    )
    assert slower.predictions[0].drifted


def test_each_store_keeps_to_its_own_trend():
    problem = drifting.stores(np.random.default_rng(0))
    model = fit(problem.past, time="date").model
    held = replace(model, forecast=replace(model.forecast, effects=0 * model.forecast.effects))
    ours, flat = (
        np.std(given.predict(problem.future).values[:, 0] - problem.future["target"])
        for given in (model, held)
    )
    assert ours < 0.95 * flat


def test_a_number_such_as_a_year_is_a_time_too():
    frame = rising().assign(date=2000 + np.arange(220) // 20)
    fitted = fit(frame[:200], time="date", named=("date",))
    assert fitted.later_rows.start == 2008
    assert abs(evaluate(fitted.model, frame[200:]).metrics.bias.estimate) < 0.7


@pytest.mark.parametrize("time", ["date", None])
def test_empty_and_mistyped_dates_in_unsorted_rows_do_not_hide_the_end_of_the_table(time):
    frame = rising()
    frame.loc[[3, 50, 120], "date"] = [pd.NaT, pd.Timestamp(2023, 2, 20), pd.NaT]
    fitted = fit(frame[:200].sample(frac=1, random_state=0), time=time)
    assert fitted.later_rows.metrics.rmse.estimate < 1.6
    assert evaluate(fitted.model, frame[200:]).metrics.rmse.estimate < 1.6


def test_a_steady_target_is_tested_on_the_latest_rows_only_if_asked():
    frame = rising().assign(target=lambda rows: rows["target"] - rows.index / 10)
    plain, timed = fit(frame), fit(frame, time="date")
    assert plain.later_rows is plain.model.forecast is None
    assert timed.later_rows.metrics == timed.metrics
    assert not drift_warnings(plain) + drift_warnings(timed)


def test_a_time_that_is_no_feature_is_not_forecast_and_the_warning_says_so():
    fitted = fit(rising(), features=("a",), time="date")
    assert fitted.model.forecast is None
    assert fitted.later_rows.start == "2020-06-25"
    assert "not a feature" in drift_warnings(fitted)[0]


def test_a_constrained_network_gives_its_own_values_with_wider_intervals():
    frame, options = rising(), Options(constraints=Constraints(max_weight=3.0))
    model = fit(frame[:200], options=options).model
    ours, plain = (given.predict(frame[200:]) for given in (model, replace(model, forecast=None)))
    assert np.array_equal(ours.values, plain.values)
    assert (ours.upper > plain.upper).all()


def test_a_class_that_only_the_latest_rows_have_counts_as_missed():
    frame = rising()
    labels = np.where(frame.index > 190, "new", np.where(frame["a"] > 0, "up", "down"))
    fitted = fit(frame.assign(target=labels), LogLoss())
    assert fitted.later_rows.metrics.accuracy.estimate < 0.4 < fitted.metrics.accuracy.estimate
