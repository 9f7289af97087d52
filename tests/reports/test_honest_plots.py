"""The plots and tables of rare events, groups, skewed amounts, quantiles and later rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from app.reports import contents
from tests.reports.test_plots import lines, plotted, svg

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning"),
]

RARE = {
    "result.confusion": {"labels": ["fraud", "ok"], "counts": [[0, 5], [0, 95]]},
    "result.n_test": 100,
    "result.positive": "fraud",
    "result.metrics.average_precision": {"estimate": 0.3, "lower": 0.2, "upper": 0.4},
    "result.positive_share": 0.05,
    "result.thresholds": [
        {"threshold": 0.1234, "precision": 0.4, "recall": 0.4, "share": 0.05, "lift": 8},
        {"threshold": 0.05, "precision": 0.2, "recall": 0.8, "share": 0.2, "lift": 4},
    ],
}


def holding(job, table):
    return replace(
        job,
        test_rows=lambda columns: table[list(columns)].to_numpy(),
        held_out_columns=frozenset(table),
    )


def tables(job):
    return {table.name: table for table in contents.findings(job).tables}


def share(estimate):
    return {"estimate": estimate, "lower": estimate - 0.05, "upper": estimate + 0.05}


def test_precision_and_recall_come_first_for_a_rare_label_with_whole_thresholds(edited):
    job = edited("classification", RARE)
    assert contents.plots(job)[0].name == "thresholds" and "Lift" in svg(job, "thresholds").decode()
    precision, recall = (line.get_xydata().tolist() for line in lines(job, "thresholds")[1:])
    assert precision == [[0.05, 0.4], [0.2, 0.2], [1, 0.05]] and recall[1] == [0.2, 0.8]
    table = tables(job)["thresholds"]
    assert table.rows[0] == ["0.1234", "5% (5 rows)", "40%", "40%", "8.0×"]
    assert "only 5 test rows" in table.caption
    even = edited("classification", RARE | {"result.positive_share": 0.5})
    assert [plot.name for plot in contents.plots(even)[:2]] == ["confusion", "thresholds"]


def test_copies_in_a_group_do_not_shorten_the_calibration_bars(edited):
    table = pd.DataFrame({"actual": ["fraud"] * 4 + ["ok"] * 36, "group": range(40)})
    table = table.assign(**{"probability.fraud": 0.1, "probability.ok": 0.9})
    copies, job = pd.concat([table] * 9), edited("classification", RARE)

    def bar(rows):
        (segment,) = plotted(holding(job, rows), "calibration").collections[0].get_segments()
        return segment[:, 1]

    assert bar(copies) == pytest.approx(bar(table), rel=0.1)
    assert np.ptp(bar(copies.drop(columns="group"))) < np.ptp(bar(table)) / 2


@pytest.mark.parametrize(
    ("change", "scale"),
    [(np.exp, "log"), (lambda x: np.exp(x) * (x > 0), "symlog"), (lambda x: x + 50, "linear")],
)
def test_skewed_amounts_get_logarithmic_axes_and_gaps_are_left_out(edited, change, scale):
    rows = change(2 * np.random.default_rng(0).normal(size=(500, 1)) + [0, 0.1])
    rows[::5, 0] = np.nan
    job = replace(edited("regression"), test_rows=lambda columns: rows)
    axes = plotted(job, "predicted")
    assert (axes.get_xscale(), axes.get_yscale()) == (scale, scale)
    assert min(*axes.get_xlim(), *axes.get_ylim()) > -1
    assert len(axes.lines[-1].get_xydata()) == 400 and b"Predicted" in svg(job, "predicted")


def test_quantiles_show_both_shares_only_where_values_tie_with_them(edited):
    def headings(below):
        entry = {"target": "y", "level": 0.5, "share_at_or_below": share(0.6)}
        entry |= {"share_below": share(below), "pinball_loss": share(1.0)}
        return tables(edited("regression", {"result.quantiles": [entry]}))["quantiles"].headings

    assert "Below" in headings(0.3) and "Below" not in headings(0.6)


def test_later_rows_stand_beside_rows_from_all_dates(jobs, edited):
    metrics = jobs["classification"]["result"]["metrics"]
    later = {"column": "day", "start": "2024-03-01", "n_learnt": 200, "n_test": 40}
    later |= {"metrics": metrics | {"accuracy": share(0.6)}, "baseline": metrics}
    job = edited("classification", {"result.later_rows": later | {"difference": metrics}})
    table = tables(job)["later_rows"]
    accuracy = dict(
        zip(table.headings, next(r for r in table.rows if "Accuracy" in r), strict=True)
    )
    assert accuracy["Latest rows"].startswith("60%") and "2024-03-01" in table.caption
    assert accuracy["Rows from all dates"] == accuracy["A linear model"] != accuracy["Latest rows"]
