from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from app.jobs.records import JobRecord
from app.reports import contents
from tests.calls import ok, sample, submit, succeed, upload
from tests.reports.names import FORMULA

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    # Matplotlib only warns when it cannot lay a plot out, or place its values on an axis.
    pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning"),
]
MOST_BYTES = 250_000


def plotted(job, name):
    axes = Figure().add_subplot()
    contents.plot(job, name).draw(axes)
    return axes


def lines(job, name):
    return plotted(job, name).lines


def svg(job, name):
    return contents.draw(contents.plot(job, name))


def test_the_dots_are_the_rows_behind_the_metrics(reader, jobs, edited):
    rows = ok(reader.get(f"/v1/jobs/{jobs['regression']['id']}/predictions?limit=1000"))["items"]
    tested = [[r[f"actual.{FORMULA}"], r[f"value.{FORMULA}"]] for r in rows if r["split"] == "test"]
    assert len(tested) == jobs["regression"]["result"]["n_test"]
    assert lines(edited("regression"), "predicted")[-1].get_xydata().tolist() == tested


def test_the_theorems_line_has_the_theorems_slope(edited):
    job = edited("regression", {"result.risk_curve.theory_exponent": 0.4})
    x, y = np.log(lines(job, "risk_curve")[-1].get_xydata()).T
    assert np.diff(y) / np.diff(x) == pytest.approx(-0.4)
    job = edited("construction", {"result.size_curve.theory_slope": 30})
    x, y = np.log(lines(job, "size_curve")[-1].get_xydata()).T
    assert np.diff(y) / np.diff(x) == pytest.approx(-30)


@pytest.mark.parametrize("labels", [[False, True], [3, 1, 2], [0.5, 1.5], ["1", "01", "true"]])
def test_true_probabilities_lie_on_the_diagonal(edited, labels):
    random = np.random.default_rng(0)
    probabilities = random.dirichlet(np.ones(len(labels)), 20_000)
    actual = np.array(labels)[random.multinomial(1, probabilities).argmax(1)]
    job = replace(
        edited("classification", {"result.confusion.labels": labels}),
        test_rows=lambda columns: actual[:, None] if columns == ["actual"] else probabilities,
    )
    said, seen = lines(job, "calibration")[-1].get_xydata().T
    assert len(said) == 10 and seen == pytest.approx(said, abs=0.04)


def test_weighted_plots_agree_with_the_weighted_accuracy(client, service_db):
    frame = sample()
    # The flipped labels are mistakes, and they weigh the most.
    flipped = frame.index % 5 == 0
    frame = frame.assign(side=(frame.x1 > 0) ^ flipped, w=np.where(flipped, 3000, 1000))
    frame.loc[:3, "w"] = 0
    fields = {"task": "classification", "target": "side", "weight": "w", "network": "atlas"}
    job_id = succeed(client, submit(client, upload(client, frame), **fields))["id"]
    rows = ok(client.get(f"/v1/jobs/{job_id}/predictions?limit=1000"))["items"]
    assert [row["weight"] for row in rows] == [frame.w[row["row"] - 1] for row in rows]

    with service_db.read() as session:
        job = contents.finished(service_db, session.get(JobRecord, job_id))
    cells = [int(cell.get_text() or 0) for cell in plotted(job, "confusion").texts]
    right = job.result.metrics.accuracy.estimate * job.result.n_test
    assert cells[0] + cells[3] == pytest.approx(right, abs=1)
    assert np.trace(job.result.confusion.counts) > right + 1


def test_calibration_weighs_each_row(edited):
    table = pd.DataFrame(
        {
            "actual": ["a", "b"] * 20,
            "probability.a": 0.25,
            "probability.b": 0.75,
            "weight": [1, 3] * 20,
        }
    )
    job = replace(
        edited("classification", {"result.confusion.labels": ["a", "b"], "spec.weight": "w"}),
        test_rows=lambda columns: table[columns].to_numpy(),
    )
    assert lines(job, "calibration")[-1].get_xydata()[0] == pytest.approx([0.75, 0.75])
    assert 'by "w"' in contents.plot(job, "calibration").caption


def test_many_rows_make_a_small_plot_that_keeps_the_worst(edited):
    rows = np.random.default_rng(0).normal(size=(20_000, 2))
    rows[12_345] = 0, 999
    job = replace(edited("construction"), test_rows=lambda columns: rows)
    assert max(len(svg(job, name)) for name in ("errors", "predicted")) < MOST_BYTES
    assert [0, 999] in lines(job, "errors")[1].get_xydata().tolist()


def test_of_many_labels_the_most_mistaken_are_shown(edited):
    counts = 9 * np.eye(1000, dtype=int)
    counts[700, 900] = 4321
    labels = [f"kind {i}" for i in range(1000)]
    job = edited(
        "classification", {"result.confusion": {"labels": labels, "counts": counts.tolist()}}
    )
    drawn = svg(job, "confusion")
    assert len(drawn) < MOST_BYTES
    assert all(text in drawn for text in (b"kind 700<", b"kind 900<", b">4,321<"))


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
def test_risks_of_any_size_are_drawn_with_or_without_intervals(edited, scale):
    points = [{"n": n, "risk": scale / n, "lower": None, "upper": None} for n in (10, 20, 40)]
    ahead = [{"n": n, "risk": scale / n, "lower": 0, "upper": scale} for n in (80, 160, 400)]
    job = edited(
        "regression", {"result.risk_curve.points": points, "result.risk_curve.forecast": ahead}
    )
    assert b"Forecast" in svg(job, "risk_curve")


def test_values_far_from_zero_keep_their_ticks_apart(edited):
    rows = 1.7e9 + np.random.default_rng(0).uniform(0, 4, (50, 2))
    drawn = svg(replace(edited("regression"), test_rows=lambda columns: rows), "predicted")
    assert b">1,700,000,001<" in drawn and b">1,700,000,002<" in drawn


def test_a_log_that_can_value_no_action_still_has_its_plots(edited):
    unknown = {"estimate": None, "lower": None, "upper": None}
    changes = {
        "result.action_values": [{"action": name, **unknown} for name in "ab"],
        "result.regret.optimal.upper": None,
        "result.qini": None,
    }
    job = edited("policy", changes)
    assert "too thin to value 2" in contents.plot(job, "action_values").caption
    assert b"Always" not in svg(job, "action_values") and b"possible" not in svg(job, "regret")
    assert "qini" not in [plot.name for plot in contents.plots(job)]
