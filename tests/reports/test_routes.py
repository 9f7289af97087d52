import base64
import hashlib
import html
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import pytest

from app import reports
from app.reports.contents import CONTENTS, draw
from app.reports.contents import plot as named_plot
from app.tasks.registry import TASKS
from tests.calls import ok, refused, submit, upload
from tests.reports.names import FORMULA, JAPANESE, LONG, PRIVATE, REVERSING, SCRIPT

embedded = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

JUDGED = ["regret", "qini", "overlap", "balance"]
PLOTS = {
    "regression": ["predicted", "predicted_2", "importance", "risk_curve", "training_curve"],
    "classification": ["confusion", "calibration", "importance", "training_curve"],
    "geometry": ["projection", "dimension_by_scale"],
    "construction": ["errors", "size_curve", "predicted"],
    "distribution": ["real_and_generated", "columns", "inference", "training_curve"],
    "policy": ["action_values", *JUDGED, "risk_curve", "training_curve"],
    "dose": ["dose_response", *JUDGED, "training_curve"],
    "policy_evaluation": ["action_values", *JUDGED],
    "prediction": [],
}


def get(client, job, path):
    answer = client.get(f"/v1/jobs/{job['id']}/{path}")
    assert answer.status_code == 200, answer.text
    return answer


def texts(svg):
    return [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_every_task_has_a_report_and_is_tested_here():
    assert set(CONTENTS) == set(TASKS) <= set(PLOTS)


@embedded
@pytest.mark.parametrize("key", PLOTS)
def test_a_report_is_whole_after_its_data_set_and_model_are_deleted(reader, jobs, key):
    findings = get(reader, jobs[key], "findings").json()
    page = get(reader, jobs[key], "report").text
    assert len(findings["summary"]) in (2, 3, 4) and len(findings["figures"]) >= 2
    names = [plot["name"] for plot in findings["plots"]]
    assert [
        name for name in names if not name.startswith(("heterogeneity", "importance_"))
    ] == PLOTS[key]

    shown = html.unescape(page.partition("<body>")[2])
    parts = [*findings["summary"], *(figure["label"] for figure in findings["figures"])]
    parts += [warning["message"][-20:] for warning in jobs[key]["warnings"]]
    for part in [*parts, *(plot["caption"] for plot in findings["plots"]), "dataset_id"]:
        assert part in shown
        shown = shown.partition(part)[2]

    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    images = [
        base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources
    ]
    assert len(images) == len(names)
    for image in images:
        assert b"<script" not in image and b"mathdefault" not in image and len(texts(image)) > 3
    assert "<script" not in page and "\x07" not in page and "\u202e" not in page


@embedded
def test_names_appear_as_typed(reader, jobs, edited):
    def drawn(key, name):
        return texts(get(reader, jobs[key], f"plots/{name}.svg").content)

    alone = [{"column": name, "importance": 1.0} for name in (JAPANESE, PRIVATE, REVERSING, LONG)]
    job = edited("regression", {"result.importance": alone})
    columns = texts(draw(named_plot(job, "importance")))
    assert {JAPANESE, PRIVATE, r"left\u202eright"} <= set(columns)
    assert any(LONG.startswith(line) and len(line) > 30 for line in columns)
    assert any(line.startswith("…") and LONG.endswith(line[1:]) for line in columns)
    assert f'Actual "{FORMULA}"' in drawn("regression", "predicted")
    assert f'Always "{SCRIPT}"' in drawn("policy", "action_values")
    labels = "".join(drawn("classification", "confusion"))
    assert all(label in labels for label in (SCRIPT, FORMULA, r"ring\u0007ring"))
    page = html.unescape(get(reader, jobs["regression"], "report").text)
    assert all(name in page for name in (SCRIPT, FORMULA, PRIVATE, JAPANESE, LONG))


@embedded
def test_a_report_downloads_under_a_safe_name_and_carries_its_own_policy(reader, jobs):
    answer = get(reader, jobs["regression"], "report")
    assert re.fullmatch(
        r'attachment; filename="[\w-]+\.html"', answer.headers["content-disposition"], re.A
    )
    policy = html.unescape(re.search(r'Security-Policy" content="([^"]+)"', answer.text)[1])
    assert answer.headers["content-security-policy"].startswith(policy)
    style = re.search(r"<style>(.*)</style>", answer.text, re.S)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert policy.startswith("default-src 'none'") and f"'sha256-{digest}'" in policy


@embedded
def test_plots_asked_for_at_once_are_the_same_as_one_at_a_time(reader, jobs):
    def plot(name):
        answer = get(reader, jobs["geometry"], f"plots/{name}.svg")
        assert answer.headers["content-type"] == "image/svg+xml"
        assert answer.headers["content-security-policy"].startswith("default-src 'none'")
        return answer.content

    alone = list(map(plot, PLOTS["geometry"]))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(plot, PLOTS["geometry"] * 2)) == alone * 2


@embedded
def test_a_plot_that_does_not_apply_is_not_found(reader, jobs):
    answer = reader.get(f"/v1/jobs/{jobs['classification']['id']}/plots/risk_curve.svg")
    assert '"confusion"' in refused(answer, 404, "no_such_plot")


def test_held_out_rows_are_plotted_for_their_owner_alone(owner, client, classification):
    for path in ("findings", "plots/calibration.svg", "report"):
        refused(client.get(f"/v1/jobs/{classification['id']}/{path}"), 404, "not_found")
    assert 'Probability given to "right"' in texts(
        get(owner, classification, "plots/calibration.svg").content
    )


@embedded
def test_only_a_job_that_succeeded_has_a_report(client):
    url = f"/v1/jobs/{submit(client, upload(client), device='cuda')['id']}"
    paths = [f"{url}/{path}" for path in ("findings", "plots/predicted.svg", "report")]
    for path in paths:
        refused(client.get(path), 409, "job_active")
    ok(client.post(f"{url}/cancel"))
    for path in paths:
        assert "cancelled" in refused(client.get(path), 409, "no_result")


def test_matplotlib_is_not_imported_until_a_plot_is_drawn():
    at_top = re.compile(r"^(from|import) .*\b(matplotlib|svg)\b", re.MULTILINE)
    modules = Path(reports.__file__).parent.rglob("*.py")
    assert [module.name for module in modules if at_top.search(module.read_text())] == ["svg.py"]
