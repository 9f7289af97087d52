"""The manual's examples run as they are printed. Their jobs are also OpenAPI's examples.

A page with Python needs no test of its own. Its `python` blocks are run in order as one program,
with `LOWFOLD_URL` and `LOWFOLD_API_KEY` set, in a folder that holds `spectra.csv` (channels, and
the target `fat`) and `new.csv` (channels only).
"""

import html
import io
import json
import os
import re
import secrets
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from app.auth.service import create_key, new_secret
from app.tasks.registry import TASKS
from tests.calls import ok, refused
from tests.export.runtime import Exported
from tests.library.tables import spectra

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
TASK_PAGES = ("supervised", "geometry", "construction", "distribution", "policy")

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def blocks(text, language):
    return "\n".join(re.findall(f"```{language}\n(.*?)```", text, re.DOTALL))


def code(page, heading="Example", language="bash"):
    section = (DOCS / f"{page}.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return blocks(section, language)


PYTHON_PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(DOCS.glob("*.md")))
    # The export page goes on from the command line's example, and is run after it.
    if blocks(page.read_text(), "python") and page.name != "export.md"
]


class Newcomer:
    """Someone who pastes examples into a shell, in a workspace and a folder of their own."""

    def __init__(self, env, folder):
        self.env, self.folder, self._printed = env, folder, {}

    def paste(self, script):
        # The fixture stands in for the first two lines, which activate `.venv` and set the key.
        functions = code("api", "Running the examples").split("\n", 2)[2]
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", functions + script],
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def follow(self, page):
        if page not in self._printed:
            self._printed[page] = self.paste(code(page))
        return self._printed[page]

    def job(self, page, task):
        self.follow(page)
        return json.loads((self.folder / f"{task}.json").read_text())


@pytest.fixture(scope="module")
def reader(service, service_db, curl, tmp_path_factory):
    create_key(service_db, secrets.token_hex(), key := new_secret())
    path = f"{Path(sys.executable).parent}{os.pathsep}{service.env['PATH']}"
    env = service.env | {"LOWFOLD_API_KEY": key, "PATH": path}
    return Newcomer(env, tmp_path_factory.mktemp("manual"))


@pytest.mark.parametrize("page", PYTHON_PAGES, ids=lambda page: page.name)
def test_a_pages_python_runs_from_top_to_bottom(page, reader, tmp_path):
    table = spectra(65, 0).rename(columns={"y": "fat"})
    table[:60].to_csv(tmp_path / "spectra.csv", index=False)
    table[60:].drop(columns="fat").to_csv(tmp_path / "new.csv", index=False)
    (tmp_path / "example.py").write_text(blocks(page.read_text(), "python"))
    Newcomer(reader.env, tmp_path).paste("python3 example.py")


def test_the_supervised_example_learns_and_predicts(reader):
    assert reader.job("supervised", "regression")["result"]["metrics"]["rmse"]["estimate"] < 0.4
    assert reader.job("supervised", "prediction")["result"]["n_rows"] == 1000
    assert "target,value,lower,upper" in reader.follow("supervised").replace('"', "")
    assert "probability.1" in reader.follow("supervised")


def test_the_reports_example_prints_a_summary_and_saves_the_page(reader):
    job = reader.job("supervised", "regression")
    summary = json.loads(reader.follow("reports"))
    page = (reader.folder / f"regression-{job['id']}.html").read_text()
    assert summary and all(sentence in html.unescape(page) for sentence in summary)


def test_the_drift_example_finds_none_in_the_same_rows(reader):
    reader.follow("supervised")
    assert reader.follow("drift").startswith("No drift was found in 400 rows.")


def test_the_geometry_example_finds_a_curved_surface(reader):
    dimension, linear = map(json.loads, reader.follow("geometry").splitlines())
    assert round(dimension["estimate"]) == 2 < linear


def test_the_construction_example_meets_its_epsilon(reader):
    error, n_weights = map(float, reader.follow("construction").split())
    assert 0 < error < 0.01 < n_weights


def test_the_distribution_example_generates_the_flowers_asked_for(reader):
    rows = pd.read_csv(io.StringIO(reader.follow("distribution")), skiprows=1)
    assert list(rows.species) == ["setosa"] * 5 and rows.sepal_length.min() >= 5


def test_the_policy_example_gains_and_is_judged_again(reader):
    gain, _, value = map(json.loads, reader.follow("policy").splitlines())
    assert gain["estimate"] > 0 and value["lower"] < value["upper"]


def test_the_command_line_example_predicts_and_its_export_agrees(reader):
    (reader.folder / "use.py").write_text(code("export", language="python"))
    printed = reader.paste(f"{code('command-line')}{code('export')}python3 use.py")
    *table, exported = printed.splitlines()
    rows = pd.read_csv(io.StringIO("\n".join(table)))
    assert len(rows) == 5 and {"target", "lower", "upper"} <= set(rows)
    assert json.loads(exported) == pytest.approx(list(rows.value), rel=1e-8)


def test_each_openapi_example_is_a_job_that_succeeded_with_only_its_ids_changed(reader, client):
    submit = ok(client.get("/openapi.json"))["paths"]["/v1/jobs"]["post"]
    examples = submit["requestBody"]["content"]["application/json"]["examples"]
    pasted = {}
    for page in TASK_PAGES:
        for text in re.findall(r"^job '(.*?)' >", code(page), re.DOTALL | re.MULTILINE):
            text = re.sub(r"'\$(DATASET|LOG)'", "DATASET_ID", text).replace("'$MODEL'", "MODEL_ID")
            task = (spec := json.loads(text))["task"]
            assert reader.job(page, task)["status"] == "succeeded"
            pasted[task] = spec
    assert pasted == {task: examples[task]["value"] for task in TASKS}


def test_a_graph_names_its_model_and_stays_in_its_workspace(reader, service, client):
    model_id = reader.job("policy", "policy")["model_id"]
    with service.client(reader.env["LOWFOLD_API_KEY"]) as owner:
        graph = Exported(owner.get(f"/v1/models/{model_id}/onnx").content)
    assert graph.about["model_id"] == model_id
    refused(client.get(f"/v1/models/{model_id}/onnx"), 404, "not_found")


def test_the_command_line_samples_under_conditions(reader):
    model = reader.job("distribution", "distribution")["model_id"]
    where = "--where species=setosa --where species=virginica --where sepal_length=5..6.5"
    rows = pd.DataFrame(json.loads(reader.paste(f"lowfold sample {model} -n 60 {where} --json")))
    assert len(rows) == 60 and set(rows.species) == {"setosa", "virginica"}
    assert rows.sepal_length.between(5, 6.5).all()


def test_the_api_page_lists_every_route(client):
    def general(path):
        return re.sub(r"\{\w+\}", "{}", path)

    listed = {
        (method, general(path))
        for methods, path in re.findall(r"`([A-Z`, ]+) (/[^` ]*)`", (DOCS / "api.md").read_text())
        for method in re.findall("[A-Z]+", methods)
    }
    paths = ok(client.get("/openapi.json"))["paths"]
    assert {(method.upper(), general(path)) for path in paths for method in paths[path]} <= listed
