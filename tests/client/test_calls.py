"""The client makes every call of the API, and the manual's examples run as they are printed."""

import pickle
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path
from types import SimpleNamespace

import httpx
import pandas as pd
import pytest

import lowfold
from app.tables.options import ReadOptions
from lowfold import Client, Conflict, InvalidInput, NotFound, TooLarge
from lowfold.client import JobFailed, KeyRefused, connection, retries
from tests.calls import sample
from tests.client.proxy import answer_with, proxy_to

ROOT = Path(__file__).parents[2]

pytestmark = [
    pytest.mark.parametrize("service", ["sqlite"], indirect=True),
    pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning"),
]


@pytest.fixture(scope="module")
def manual(service, new_key, tmp_path_factory):
    """The examples' variables, with their `folder` and the `requests` that they made."""
    blocks = re.findall("```python\n(.*?)```", (ROOT / "docs/client.md").read_text(), re.DOTALL)
    folder = tmp_path_factory.mktemp("client")
    with proxy_to(service.url) as proxy:
        variables = {"folder": folder, "requests": proxy.requests}
        with pytest.MonkeyPatch.context() as patch, chdir(folder):
            patch.setenv("LOWFOLD_URL", proxy.url)
            patch.setenv("LOWFOLD_API_KEY", new_key())
            exec("\n".join(blocks), variables)
        with variables["client"]:
            yield variables


@pytest.fixture
def queued(remote):
    """A job that stays queued, because no worker has a GPU."""
    return remote.submit(remote.synthetic("circle", 20), task="geometry", device="cuda")


def test_the_manuals_examples_predict_and_generate(manual):
    new, predictions, rows = manual["new"], manual["predictions"], manual["rows"]
    rmse = ((predictions["value"] - new["target"]) ** 2).mean(skipna=False) ** 0.5
    assert rmse == pytest.approx(manual["evaluation"]["metrics"]["rmse"]["estimate"])
    assert rmse < new["target"].std()
    assert rows.shape == (100, 2) and rows["age"].min() >= 0

    loaded = lowfold.load(manual["folder"] / "patients.safetensors")
    assert list(loaded.predict(new)["value"]) == pytest.approx(list(predictions["value"]))


def test_the_client_makes_every_call_with_every_option(manual, service, tmp_path):
    client, job, generator = manual["client"], manual["job"], manual["generator"]
    model, dataset = job.model, job.dataset

    assert client.health() == client.readiness() == {"status": "ok"}
    assert client.workers()[0]["device"] == "cpu" and "lowfold_jobs" in client.metrics()
    drawn = client.synthetic("circle", 20, name="ring", ambient_dim=3)
    drawn.download(tmp_path / "ring.csv", raw=True)
    copy = client.upload(tmp_path / "ring.csv", name="copy")
    pd.testing.assert_frame_equal(
        copy.rows(limit=2, after=3), drawn.rows()[3:5].reset_index(drop=True)
    )
    assert client.datasets(name="ring") == [drawn]

    assert client.jobs(status="succeeded", task="regression", dataset_id=dataset.id) == [job]
    assert client.models(task="distribution", dataset_id=dataset.id) == [generator]
    assert client.jobs(name="absent") == client.models(name="absent") == []
    assert client.aliases(model_id=model.id) == [client.alias("live")]

    assert job.rename("visits").title == job.model.title == "visits"
    assert model.rename(None).title.startswith("#1 Predict target") and model.title in repr(model)

    held = job.held_out()
    assert list(held["actual"]) == list(manual["known"].iloc[held["row"] - 1]["target"])
    assert list(job.watch())[-1].data["result"] == job.result
    assert "<svg" in job.plot("predicted")
    job.download_report(tmp_path / "report.html")
    assert job.id in (tmp_path / "report.html").read_text()

    assert {"target", "gradient.bmi"} < set(model.predict(dataset, keep="target", gradients=True))
    with pytest.raises(InvalidInput, match="two classes"):
        model.predict(dataset, threshold=0.5)
    new = manual["new"][:3]
    explained = model.explain(new, target="target", top=2, keep="age")
    assert explained.index.equals(new.index) and list(explained["age"]) == list(new["age"])
    assert list(explained["value"]) == pytest.approx(list(manual["predictions"]["value"][:3]))
    model.download_explanations(dataset, tmp_path / "why.csv", row=2, keep="age")
    assert "contribution.bmi" in pd.read_csv(tmp_path / "why.csv")
    with pytest.raises(InvalidInput, match="`label` picks"):
        model.explain(new, label=1, baseline=0)
    assert model.drift(manual["new"].assign(bmi=0.2))["columns"][0]["name"] == "bmi"
    assert model.evaluate(new, against="live")["against"]["model_id"] == model.id
    model.download_predictions(dataset, tmp_path / "answers.parquet")
    assert len(pd.read_parquet(tmp_path / "answers.parquet")) == dataset.n_rows
    generator.download_sample(100, tmp_path / "rows.parquet", seed=0, where={"age": {"min": 0}})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "rows.parquet"), manual["rows"])
    pd.concat([manual["known"]] * 2).to_csv(long := tmp_path / "long.csv", index=False)
    with pytest.raises(InvalidInput, match="absent"):
        model.predict(long, keep="absent")
    model.download(tmp_path / "model", include_training_rows=True)
    model.download_onnx(tmp_path / "model.onnx", include_training_rows=True)
    assert model.id.encode() in (tmp_path / "model.onnx").read_bytes()

    (waiting := client.submit(drawn, task="geometry", device="cuda")).cancel()
    client.delete_alias("live")
    for resource in (waiting, copy, generator):
        resource.delete()
    assert client.aliases() == [] and client.models() == [model]

    # `read` passes the reader's options on whatever they are, and paging is the same everywhere.
    # `brief` is for showing lists: a model without all its columns could not predict.
    general = {*ReadOptions.model_fields, "limit", "after", "raw", "brief"}
    for path, operations in httpx.get(f"{service.url}/openapi.json").json()["paths"].items():
        pattern = re.sub(r"\{\w+\}", "[^/]+", path)
        for method, operation in operations.items():
            queries = [
                request.url.params
                for request in manual["requests"]
                if request.method == method.upper() and re.fullmatch(pattern, request.url.path)
            ]
            assert queries, f"The client lacks {method} {path}."
            options = {p["name"] for p in operation.get("parameters", ()) if p["in"] == "query"}
            assert options <= general.union(*queries), f"The client lacks options of {path}."


def test_a_listing_fetches_its_own_pages(remote, monkeypatch):
    made = [remote.synthetic("circle", 5, ambient_dim=2) for _ in range(5)][::-1]
    monkeypatch.setattr(connection, "PAGE_ITEMS", 2)
    assert remote.datasets() == made and remote.datasets(limit=3) == made[:3]


def test_each_refusal_has_its_class_and_the_services_code_and_message(remote, queued, service):
    for call, kind, code, message in [
        (lambda: remote.model("absent"), NotFound, "not_found", "absent"),
        (lambda: remote.delete_alias("absent"), NotFound, "not_found", "absent"),
        (queued.delete, Conflict, "job_active", "Cancel it first"),
        (lambda: queued.model, Conflict, "job_active", "wait"),
        (lambda: remote.fit(sample(), target="z"), InvalidInput, "unknown_column", '"z"'),
        (lambda: remote.upload(sample(60_000)), TooLarge, "body_too_large", "MAX_UPLOAD_BYTES"),
        (
            lambda: remote.synthetic("circle", float("nan")),
            InvalidInput,
            "invalid_request",
            "n_rows",
        ),
        (Client(service.url, "lf_wrong").jobs, KeyRefused, "invalid_key", "unknown or revoked"),
        (lambda: Client(service.url, "lf_wrong\nx"), KeyRefused, "missing_key", "LOWFOLD_API_KEY"),
        (lambda: Client("ftp://lf_wrong", "k"), InvalidInput, "invalid_url", "http://"),
    ]:
        with pytest.raises(kind, match=message) as raised:
            call()
        assert raised.value.code == code and "lf_wrong" not in repr(raised.value)
    assert remote.datasets() == [queued.dataset]


def test_a_failed_job_raises_its_error(remote):
    with pytest.raises(JobFailed) as raised:
        remote.fit(sample().assign(y=[1.5] * 119 + [1e80]), target="y")
    failure = pickle.loads(pickle.dumps(raised.value))
    assert remote.job(failure.job_id).error == {"code": "target_too_large", "detail": str(failure)}


def test_an_interrupt_leaves_the_job_and_says_how_to_find_it(remote, proxy, queued, monkeypatch):
    def interrupt(seconds):
        raise KeyboardInterrupt

    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=interrupt, monotonic=lambda: 0))
    proxy.faults.append(answer_with(502))
    with pytest.raises(KeyboardInterrupt) as raised:
        queued.wait()
    found_again = eval(re.search("`(.+?)`", str(raised.value))[1], {"client": remote})
    assert found_again == queued and found_again.status == "queued"
    found_again.cancel()
    with pytest.raises(JobFailed, match="cancelled"):
        queued.wait()


@pytest.mark.parametrize(
    "name", ["live?x=1", "live#", "l%69ve", "../aliases/live", "live/", "..", ""]
)
def test_a_name_reaches_nothing_but_what_has_that_name(clinic, job, name):
    clinic.set_alias("live", job.model_id)
    for call in (clinic.model, clinic.delete_alias, lambda name: clinic.set_alias(name, "live")):
        with pytest.raises((NotFound, InvalidInput)):
            call(name)
    assert [alias["name"] for alias in clinic.aliases()] == ["live"]


def test_the_client_imports_no_torch_and_the_command_line_no_pandas(
    service, job, new_key, tmp_path
):
    script = f"""
import sys
from app.cli import cli
cli(["export", "{job.model_id}", "-o", "{tmp_path}/model.onnx"], standalone_mode=False)
print(*sys.modules)
import lowfold
lowfold.Client().job("{job.id}").held_out()
print(*sys.modules)
"""
    env = service.env | {"LOWFOLD_API_KEY": new_key("clinic")}
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, env=env, text=True)
    command, client = (set(line.split()) for line in printed.splitlines())
    assert "lowfold.client" in command and not command & {"numpy", "pandas", "pyarrow"}
    assert "pandas" in client and not client & {"torch", "sklearn", "scipy", "fastapi"}
