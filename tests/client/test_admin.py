import json
import re

import pytest

from tests import stack
from tests.calls import ok
from tests.client.shell import lowfold

embedded = pytest.mark.parametrize("service", ["sqlite"], indirect=True)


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
        stack.wait_until(
            lambda: f"{server.url}/#key={secret}" in server.log.read_text(), "the link"
        )
    assert server.process.returncode == 0
