import io
import json
import os
import pty
import signal
import subprocess

import pandas as pd
import pytest

from lowfold.synthetic.generator import Generator
from tests import stack
from tests.calls import ok, sample
from tests.client.shell import lowfold
from tests.library.policy.logs import offers

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

QUICK = ["--effort", "fast", "--set", "risk_curve=false"]
RED = "\x1b[31m"


@pytest.fixture
def env(service, client):
    """The environment of a user whose workspace is `client`'s."""
    return service.env | {"LOWFOLD_API_KEY": client.headers["Authorization"].split()[1]}


@pytest.fixture
def saved(tmp_path):
    def save(frame, name="table.csv"):
        frame.to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def on_a_terminal(env, *arguments):
    screen, device = pty.openpty()
    command = [*stack.LOWFOLD, *map(str, arguments)]
    subprocess.run(command, env=env, stdout=device, check=True)
    os.close(device)
    with os.fdopen(screen, "rb", buffering=0) as shown:
        return shown.read(65536).decode()


def test_fit_prints_a_model_that_predicts_files_of_any_length(env, client, saved, tmp_path):
    train = sample(300).replace({"side": {"right": f"{RED}right"}})
    fitted = lowfold(env, "fit", saved(train), "--target", "side", "--exclude", "id,y", *QUICK)
    model, job = fitted.stdout.strip(), ok(client.get("/v1/jobs"))["items"][0]
    findings = ok(client.get(f"/v1/jobs/{job['id']}/findings"))
    assert model == job["model_id"] and findings["figures"][0]["text"] in fitted.stderr
    assert "\x1b" not in fitted.stderr and job["title"] in fitted.stderr
    assert lowfold(env, "rename", job["id"], f"{RED}side").stdout == "\\x1b[31mside\n"
    assert lowfold(env, "models").stdout.split()[::3] == [model, r"\x1b[31mside"]

    shapes = []
    for n_rows in (3, 600):  # The second is past the server's limit for one request.
        fresh = saved(frame := sample(n_rows, seed=1), "fresh.csv")
        rows = json.loads(lowfold(env, "predict", model, fresh, "--keep", "id", "--json").stdout)
        assert [row["id"] for row in rows] == list(frame["id"])
        shapes.append({name: type(cell) for name, cell in rows[0].items()})
    assert shapes[0] == shapes[1]
    assert [dataset["name"] for dataset in ok(client.get("/v1/datasets"))["items"]] == ["table.csv"]

    fresh = saved(pd.DataFrame({"x1": [0.9, -0.9], "x2": [0.0, 0.0]}), "fresh.csv")
    piped = pd.read_csv(io.StringIO(lowfold(env, "predict", model, fresh, "--raw").stdout))
    assert list(piped.label) == [f"{RED}right", "=left"]
    shown = on_a_terminal(env, "predict", model, fresh)
    assert r"\x1b[31mright" in shown and "\x1b" not in shown

    lowfold(env, "predict", model, fresh, "-o", output := tmp_path / "answers.parquet")
    lowfold(env, "predict", "absent", fresh, "-o", output, status=3)
    assert list(pd.read_parquet(output).label) == list(piped.label)


def test_a_task_without_a_model_prints_its_job_and_saves_its_report(env, saved, tmp_path):
    table, report = saved(sample()), tmp_path / "report.html"
    done = lowfold(env, "fit", table, "--task", "geometry", "--report", report)
    assert done.stdout.startswith("job_") and "<html" in report.read_text()


def test_an_epsilon_asks_for_a_construction(env, saved):
    table = saved(Generator("circle", 4, noise=0.0).draw(300, 0).frame)
    options = "--target", "target", "--epsilon", 0.1, "--network", "convresnet", "--json"
    done = lowfold(env, "fit", table, *options, *QUICK)
    result = json.loads(done.stdout)["result"]
    assert result["epsilon_met"] and result["architecture"]["network"] == "convresnet"


def test_an_action_asks_for_a_policy_or_for_one_to_be_judged(env, saved):
    log = saved(offers(300).assign(proposed="ad"))
    fit = ["fit", log, "--features", "u,v", "--action", "offer", "--reward", "spend", *QUICK]
    fit += ["--propensity", "p", "--cost", "ad=0.25", "--json"]
    limits = ["--max-share", "ad=0.3,none=0.9", "--budget", 0.05, "--unsupported", "extrapolate"]
    done = lowfold(env, *fit, *limits)
    spec = json.loads(done.stdout)["spec"]
    assert (spec["task"], spec["costs"], spec["budget"]) == ("policy", {"ad": 0.25}, 0.05)
    assert (spec["max_share"], spec["unsupported"]) == ({"ad": 0.3, "none": 0.9}, "extrapolate")
    assert 'Give "none"' in done.stderr
    assert "estimators" in lowfold(env, *fit, "--policy-column", "proposed").stdout


def test_each_kind_of_failure_has_its_exit_code(env, client, saved):
    fit = ["fit", saved(sample().assign(y=[1.5] * 119 + [1e80])), "--target"]
    assert "--target" in lowfold(env, *fit[:2], status=2).stderr
    assert "--report" in lowfold(env, *fit, "y", "--report", fit[1].parent / "a/b", status=2).stderr

    error = lowfold(env, *fit, f"{RED}absent", status=3).stderr
    assert "absent" in error and "\x1b" not in error
    assert ok(client.get("/v1/datasets"))["items"] == []

    failed = json.loads(lowfold(env, *fit, "y", "--json", status=4).stdout)
    assert failed["error"]["code"] == "target_too_large"

    nowhere = env | {"LOWFOLD_URL": f"http://127.0.0.1:{stack.free_port()}"}
    assert "lowfold serve" in lowfold(nowhere, *fit, "y", status=5).stderr
    for key in ("", "lf_wrong"):
        lowfold(env | {"LOWFOLD_API_KEY": key}, *fit, "y", status=6)


def test_an_interrupt_cancels_the_job(env, client, saved):
    # No worker has a GPU, so the job waits for the interrupt.
    command = [*stack.LOWFOLD, "fit", saved(sample()), "--target", "y", "--set", "device=cuda"]
    with subprocess.Popen(
        command,
        env=env,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as fit:
        next(line for line in fit.stderr if line.startswith("Job "))
        fit.send_signal(signal.SIGINT)
        assert fit.wait() == 130
    assert ok(client.get("/v1/jobs"))["items"][0]["status"] == "cancelled"
