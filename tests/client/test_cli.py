import io
import json
import re
import subprocess

import pandas as pd
import pytest

from tests import stack
from tests.calls import ok, sample

embedded = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


def lowfold(env, *arguments, status=0):
    done = subprocess.run(
        [*stack.LOWFOLD, *map(str, arguments)], env=env, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


@embedded
def test_fit_prints_a_model_that_predicts_files_of_any_length(service, tmp_path):
    sample().to_csv(train := tmp_path / "train.csv", index=False)
    fit = ["fit", train, "--target", "side", "--effort", "fast", "--set", 'exclude=["id","y"]']
    fitted = lowfold(service.env, *fit)
    assert re.search(r"accuracy .* linear baseline", fitted.stderr)

    for n_rows in (10, 600):  # The second is past the server's limit for one request.
        (frame := sample(n_rows, seed=1)).to_csv(fresh := tmp_path / "fresh.csv", index=False)
        done = lowfold(service.env, "predict", fitted.stdout.strip(), fresh, "--keep", "id")
        assert list(pd.read_csv(io.StringIO(done.stdout))["id"]) == list(frame["id"])
    with service.client() as client:
        names = [dataset["name"] for dataset in ok(client.get("/v1/datasets"))["items"]]
    assert "fresh.csv" not in names


@embedded
def test_a_refusal_is_one_line_that_names_the_cause(service, tmp_path):
    sample().to_csv(table := tmp_path / "train.csv", index=False)
    assert "absent" in lowfold(service.env, "fit", table, "--target", "absent", status=1).stderr
    nowhere = service.env | {"LOWFOLD_URL": f"http://127.0.0.1:{stack.free_port()}"}
    assert "lowfold serve" in lowfold(nowhere, "predict", "live", table, status=1).stderr


@embedded
def test_a_key_is_made_listed_and_revoked(service):
    made = lowfold(service.env, "keys", "create", "--workspace", "lab", "--read-only")
    secret, key_id = made.stdout.strip(), re.search(r"key_\w+", made.stderr)[0]
    listed = lowfold(service.env, "keys", "list").stdout
    assert re.search(f"{key_id}.*read-only.*lab", listed)
    assert secret not in listed
    with service.client(secret) as client:
        ok(client.get("/v1/models"))
        lowfold(service.env, "keys", "revoke", key_id)
        ok(client.get("/v1/models"), 401)


def test_a_bad_setting_is_named_without_its_password(tmp_path):
    env = stack.environment(LOWFOLD_DATABASE_URL="mysql://me:hunter2@127.0.0.1/db")
    error = lowfold(env, "migrate", "--data-dir", tmp_path, status=1).stderr
    assert "LOWFOLD_DATABASE_URL" in error
    assert "hunter2" not in error


def test_a_first_start_shows_a_key_that_works(tmp_path):
    with stack.serve(tmp_path, {"LOWFOLD_API_KEY": ""}, workers=0) as server:
        secret = re.search(r"LOWFOLD_API_KEY=(\S+)", server.log.read_text())[1]
        with server.client(secret) as client:
            assert json.loads(client.get("/v1/jobs").text)["items"] == []
    assert server.process.returncode == 0
