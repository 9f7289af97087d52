"""What begins late in a table, what passes its range, and tables with few moments or groups."""

import numpy as np
import pandas as pd
import pytest

from lowfold.export.models import to_onnx
from lowfold.storage import pack
from lowfold.supervised.evaluation import evaluate
from lowfold.supervised.goal import Goal
from tests.export.runtime import Exported
from tests.library.supervised.test_later_rows import fit, rising


def test_an_effect_that_begins_in_the_latest_fifth_is_learnt_and_a_wrong_year_is_named():
    frame = rising().assign(offer=lambda rows: 1.0 * (rows.index > 165) * (rows.index % 2))
    frame["target"] += 12 * frame["offer"]
    frame.loc[7, "date"] = pd.Timestamp(2202, 1, 8)
    fitted = fit(frame[:200], time="date")
    assert evaluate(fitted.model, frame[200:]).metrics.rmse.estimate < 1.8
    assert fitted.later_rows.metrics == fitted.metrics
    [message] = [notice.message for notice in fitted.warnings if notice.code == "wild_time"]
    assert '"date" has 2202-01-08 in row 8,' in message


def test_a_trend_passes_the_range_of_the_table_in_whole_quantiles_and_in_the_graph():
    frame = rising(900).assign(target=lambda rows: (20 + rows["target"]).round())
    model = fit(frame[:200], "squared", goal=Goal(quantiles=(0.1, 0.9)), time="date").model
    rows = frame.iloc[[250, 600, 899]]
    predicted = model.predict(rows)
    assert predicted.values[:, 0] == pytest.approx(rows["target"], rel=0.1)
    assert (np.diff((predicted.upper - predicted.values)[:, 0]) > 0).all()
    assert (predicted.quantiles % 1 == 0).all()
    graph = Exported(to_onnx(*pack(model), "task", "id")).predict(rows)
    assert graph["upper"] == pytest.approx(predicted.upper)
    assert graph["quantiles"] == pytest.approx(predicted.quantiles[:, 0])


@pytest.mark.parametrize(("sign", "limit"), [(1, 100), (-1, 0)])
def test_a_trend_stops_at_a_pile_of_rows_and_at_zero(sign, limit):
    frame = rising(900)
    frame["target"] = ((90 if sign > 0 else 30) + sign * frame["target"]).clip(upper=100)
    predicted = fit(frame[:120], "squared", time="date").model.predict(frame[120:])
    assert (predicted.upper if sign > 0 else predicted.lower)[-1] == limit
    assert predicted.values[-1] == pytest.approx(limit, abs=5)


def test_counts_that_begin_in_the_latest_fifth_get_bounds_near_them():
    frame = rising(60)
    frame["target"] = np.random.default_rng(0).poisson((frame.index.to_numpy() - 41).clip(min=0))
    predicted = fit(frame[:50], "poisson", time="date").model.predict(frame)
    assert np.isfinite(predicted.upper + predicted.lower).all()
    assert predicted.values[45:50].mean() == pytest.approx(6, rel=0.3)
    assert predicted.upper[:30].max() < 3


def test_three_years_are_enough_to_test_a_slope():
    frame = rising(200).assign(date=2000 + np.arange(200) // 50)
    frame["target"] += 6 * (frame["date"] - 2000) - frame.index / 10
    fitted = fit(frame[:150], time="date", named=("date",))
    predicted = fitted.model.predict(frame[150:])
    assert fitted.metrics.rmse.estimate < 1.5
    assert np.median(predicted.upper - predicted.lower) < 10


def test_intervals_of_a_small_panel_allow_for_the_groups_that_are_not_tested():
    frame, shops = rising(240), np.arange(240) % 12
    frame["target"] += 20 * np.random.default_rng(3).normal(size=12)[shops]
    fitted = fit(frame.assign(shop=shops), features=("date", "a"), group="shop", time="date")
    predicted, truth = fitted.model.predict(frame), frame[["target"]].to_numpy()
    assert np.mean((predicted.lower <= truth) & (truth <= predicted.upper)) > 0.9


def test_quantiles_hold_by_weight():
    a, noise, logs = np.random.default_rng(0).normal(size=(3, 4000))
    frame = pd.DataFrame(
        {"a": a, "w": np.exp(1.4 * logs), "target": a + noise / np.exp(0.7 * logs)}
    )
    model = fit(frame[:500], goal=Goal(quantiles=(0.8,)), features=("a",), weight="w").model
    below = frame["target"] <= model.predict(frame).quantiles[:, 0, 0]
    assert np.average(below, weights=frame["w"]) == pytest.approx(0.8, abs=0.05)
