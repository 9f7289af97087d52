"""Explaining and watching a model, from Python and from the command line."""

import io
import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from app.cli import cli
from app.cli.explain import chart_lines
from lowfold import Client, InvalidInput
from lowfold.client import predicting
from tests.calls import sample

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


@pytest.fixture
def key(new_key):
    return new_key("owner", read_only=True)


@pytest.fixture
def command(service, key, regression, tmp_path):
    def run(verb, frame, *options, status=0):
        frame.to_csv(path := tmp_path / "rows.csv", index=False)
        arguments = [verb, regression["model_id"], str(path), *options, "--url", service.url]
        done = CliRunner().invoke(cli, arguments, env={"LOWFOLD_API_KEY": key})
        assert done.exit_code == status, done.exception
        return done.stdout

    return run


def test_a_long_frame_is_explained_in_slices_under_its_index(proxy, key, regression, monkeypatch):
    monkeypatch.setattr(predicting, "EXPLAINED_ROWS", 4)
    frame = sample(10, seed=3).set_index("id")
    with Client(proxy.url, key) as client:
        model = client.model(regression["model_id"])
        with pytest.raises(InvalidInput, match="absent"):
            model.explain(frame, keep="absent")
        explained = model.explain(frame)
    assert sum(request.url.path.endswith("/explain") for request in proxy.requests) == 3
    assert explained.index.equals(frame.index)
    shifts = explained["contribution.x1"] - 2 * frame.x1  # The target is 2 x1 - x2.
    assert shifts.std() < 0.02


def test_explanations_are_csv_in_a_pipe_and_charts_for_people(command):
    frame = sample(3, seed=3)
    piped = pd.read_csv(io.StringIO(command("explain", frame, "--keep", "id")))
    assert list(piped.id) == list(frame.id) and "contribution.x2" in piped
    answer = json.loads(command("explain", frame, "--json", "--row", "2"))
    answer["explanations"][0]["contributions"] |= {"\x1b[31m": 0.0}
    heading, *lines = chart_lines(answer, 2)
    assert heading == "Row 2" and f"x1 = {frame.x1[1]:g}" in (shown := "\n".join(lines))
    assert f"{piped['contribution.x1'][1]:+.4g}" in shown and r"\x1b[31m" in shown


def test_a_frame_past_the_limit_on_json_goes_as_a_file(service, key, regression):
    frame = sample(400, seed=3).map(lambda cell: f"{cell:.150f}" if type(cell) is float else cell)
    with Client(service.url, key) as client:
        assert client.model(regression["model_id"]).drift(frame)["n_rows"] == 400


def test_a_script_learns_of_drift_from_the_exit_code(command):
    fresh = sample(200, seed=3)
    assert not json.loads(command("drift", fresh, "--fail-on-drift", "--json"))["drifted"]
    told = command("drift", fresh.assign(x2=fresh.x2 + 1), "--fail-on-drift", status=7)
    assert "\nx2 " in told


def test_an_evaluation_shows_both_models_and_the_verdict(command, regression):
    lines = command(
        "evaluate", sample(50, seed=3), "--against", regression["model_id"]
    ).splitlines()
    assert lines[0] == 'This model and "plane" give the same answers on 50 rows.'
    assert lines[3].startswith("rmse") and lines[3].endswith("0 (0 to 0)")
