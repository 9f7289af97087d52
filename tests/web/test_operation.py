"""What an operator relies on, with settings of each test's own and so in this process."""

import json
import logging
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from app.auth import service as auth
from app.db.migrate import migrate
from app.logs import Lines
from app.main import create_app
from app.settings import Settings
from app.web import rates
from tests.calls import ok, refused, submit
from tests.stack import free_port

ORIGIN = "https://app.example.com"


@pytest.fixture
def serve(tmp_path):
    @contextmanager
    def serve(**settings):
        app = create_app(Settings(data_dir=tmp_path, **settings))
        migrate(app.state.node.db)
        auth.create_key(app.state.node.db, "team", secret := auth.new_secret())
        with TestClient(app, headers={"Authorization": f"Bearer {secret}"}) as client:
            yield client

    return serve


def generate(client, **fields):
    asked = {"problem": "torus", "n_rows": 100, "ambient_dim": 20, **fields}
    return client.post("/v1/datasets/synthetic", json=asked)


def test_a_key_past_its_rate_is_told_how_long_to_wait_and_other_keys_go_on(serve, monkeypatch):
    class Clock:
        seconds = 0.0
        monotonic = classmethod(lambda cls: cls.seconds)

    monkeypatch.setattr(rates, "time", Clock)
    with serve(max_requests_per_minute=3) as client:
        assert [client.get("/v1/jobs").status_code for _ in range(3)] == [200] * 3
        for answer in (client.get("/v1/jobs"), client.post("/v1/models/any/predict")):
            refused(answer, 429, "rate_limited")
            assert answer.headers["retry-after"] == "20"
        auth.create_key(client.app.state.node.db, "team", other := auth.new_secret())
        ok(client.get("/v1/jobs", headers={"Authorization": f"Bearer {other}"}))
        Clock.seconds += 20
        assert [client.get("/v1/jobs").status_code for _ in range(2)] == [200, 429]


def test_only_listed_origins_may_call_from_a_browser(serve):
    asking = {"Access-Control-Request-Method": "PATCH", "Access-Control-Request-Headers": "prefer"}
    with serve(cors_origins=f"http://localhost:3000, {ORIGIN}/") as client:
        assert client.options("/v1/jobs", headers={"Origin": ORIGIN, **asking}).is_success
        answer = client.get("/v1/jobs", headers={"Origin": ORIGIN, "Authorization": ""})
        assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (401, ORIGIN)
        assert "Location" in answer.headers["access-control-expose-headers"]
        other = client.get("/v1/jobs", headers={"Origin": f"{ORIGIN}.example.org"})
        assert "access-control-allow-origin" not in other.headers
    with serve() as client:
        answer = client.get("/v1/jobs", headers={"Origin": ORIGIN})
        assert "access-control-allow-origin" not in answer.headers
    with pytest.raises(ValidationError, match="origins"):
        Settings(cors_origins="*")


def test_metrics_count_requests_by_template_and_jobs_by_status_and_name_nobody(serve):
    with serve() as client:
        job = submit(client, ok(generate(client), 201)["id"], target="target")
        for path in (f"/v1/jobs/{job['id']}", "/v1/jobs/a", "/v1/jobs/b", "/nowhere"):
            client.get(path)
        text = client.get("/metrics").text
    families = text_string_to_metric_families(text)
    values = {(s.name, *s.labels.values()): s.value for f in families for s in f.samples}
    assert values["lowfold_requests_total", "GET", "/v1/jobs/{job_id}", "404"] == 2
    assert values["lowfold_request_seconds_count", "GET", "/v1/jobs/{job_id}"] == 3
    assert (values["lowfold_jobs", "queued"], values["lowfold_jobs", "failed"]) == (1, 0)
    assert values["lowfold_queue_age_seconds", "any"] > values["lowfold_queue_age_seconds", "cuda"]
    assert not any(word in text for word in (job["id"], "ws_", "team", "nowhere"))


def test_a_fault_is_a_500_whose_id_finds_its_cause_in_the_log(serve, caplog, monkeypatch):
    monkeypatch.setattr("app.datasets.service.get", lambda *_: 1 / 0)
    caplog.handler.setFormatter(Lines(as_json=True))
    with serve() as client:
        answer = client.get("/v1/datasets/any")
    refused(answer, 500, "internal_error")
    [line] = [line for line in map(json.loads, caplog.text.splitlines()) if "exception" in line]
    assert line["request_id"] == answer.headers["x-request-id"]
    assert "ZeroDivisionError" in line["exception"]


def test_a_node_without_its_broker_is_alive_and_not_ready(serve):
    with serve(broker_url=f"redis://127.0.0.1:{free_port()}/0") as client:
        ok(client.get("/healthz"))
        refused(client.get("/readyz"), 503, "broker_unavailable")


def test_a_node_without_its_database_is_alive_and_not_ready(tmp_path):
    url = f"postgresql://lowfold:hunter22@127.0.0.1:{free_port()}/lowfold"
    with TestClient(create_app(Settings(data_dir=tmp_path, database_url=url))) as client:
        ok(client.get("/healthz"))
        refused(client.get("/readyz"), 503, "database_unavailable")
        refused(client.get("/v1/jobs", headers={"Authorization": "Bearer any"}), 503)


def test_each_limit_follows_its_setting(serve, monkeypatch):
    monkeypatch.setenv("LOWFOLD_MAX_NETWORK_INPUTS", "19")
    with serve(max_synthetic_cells=2000, max_json_depth=4) as client:
        refused(generate(client, n_rows=101), 413, "too_many_cells")
        refused(generate(client, n_rows=200, ambient_dim=8), 413, "too_many_cells")
        refused(generate(client, name=[[[[1]]]]), 413, "json_too_deep")
        dataset_id = ok(generate(client, name="[[[[["), 201)["id"]
        wide = {"task": "regression", "dataset_id": dataset_id, "target": "target"}
        assert "inputs" in refused(client.post("/v1/jobs", json=wide), 413, "network_too_large")
        ok(client.post("/v1/jobs", json=wide | {"exclude": ["x0", "x1"]}), 202)


@pytest.mark.parametrize("as_json", [True, False])
def test_a_log_line_keeps_its_ids_and_shows_no_secret_or_forged_line(as_json, monkeypatch):
    monkeypatch.setenv("LOWFOLD_API_KEY", "our own first key")
    secret = auth.new_secret()
    message = f"{secret} our own first key redis://:p@ss@host/0\r\nERROR forged\x1b[2J\u2028"
    record = logging.makeLogRecord({"msg": message, "job_id": "job_1", "attempt": 2})
    line = Lines(as_json=as_json).format(record)
    assert line.isprintable() and "@host/0" in line
    assert not any(word in line for word in (secret, "first key", "p@ss"))
    assert ('"job_id": "job_1", "attempt": 2' if as_json else 'job_id="job_1" attempt=2') in line
