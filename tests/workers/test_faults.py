"""Faults in real processes. A job is held in `running` by stopping its process beforehand."""

import subprocess
import sys

import psutil
import pytest

from tests import stack
from tests.calls import events, ok, reach, sample, submit, succeed, upload
from tests.stack import wait_until
from tests.workers.audit import assert_succeeded_once
from tests.workers.processes import descendant, is_gone


@pytest.fixture
def stalled(service, client):
    """Yield a running job, and its process, which makes no progress until it is resumed."""
    dataset_id = upload(client)
    succeed(client, submit(client, dataset_id))  # After this, the process is warm.
    process = descendant(service.process.pid, "workers.job_process")
    process.suspend()
    yield reach(client, submit(client, dataset_id), status="running"), process
    if not is_gone(process):
        process.resume()


def test_the_supervisor_never_imports_torch():
    check = "import sys, workers.__main__; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_cancel_kills_the_process_and_ends_the_event_stream(client, stalled):
    job, process = stalled
    with client.stream("GET", f"/v1/jobs/{job['id']}/events") as response:
        stream = events(response.iter_lines())
        assert next(stream)[1]["status"] == "running"
        cancelled = ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
        assert list(stream)[-1] == ("status", cancelled)
    wait_until(lambda: is_gone(process), "the job process to end")
    assert (cancelled["status"], cancelled["model_id"]) == ("cancelled", None)


def test_a_job_whose_process_is_killed_runs_again(client, service_db, stalled):
    job, process = stalled
    process.kill()
    assert succeed(client, job)["attempt"] == 2
    assert_succeeded_once(service_db, job["id"], crashes=1)


def test_a_worker_told_to_stop_hands_its_job_back_without_a_crash(client, service_db, stalled):
    job, process = stalled
    process.parent().terminate()
    assert succeed(client, job)["attempt"] == 2
    assert_succeeded_once(service_db, job["id"], crashes=0)
    assert is_gone(process)


def test_a_killed_worker_loses_no_job_and_leaves_no_process(client, service_db, stalled):
    job, process = stalled
    process.parent().kill()
    assert succeed(client, job)["attempt"] == 2
    assert_succeeded_once(service_db, job["id"], crashes=1)
    assert is_gone(process)


def test_nodes_that_start_together_on_the_embedded_database_all_migrate(tmp_path):
    command = [*stack.LOWFOLD, "migrate", "--data-dir", tmp_path]
    nodes = [subprocess.Popen(command, env=stack.environment()) for _ in range(2)]
    assert [node.wait() for node in nodes] == [0, 0]


def test_everything_outlives_the_api_being_killed(tmp_path):
    rows = {"rows": sample(3, seed=1).to_dict("records")}
    with stack.serve(tmp_path) as server, server.client() as client:
        job = succeed(client, submit(client, upload(client)))
        predict, stream = f"/v1/models/{job['model_id']}/predict", f"/v1/jobs/{job['id']}/events"
        predictions, curve = ok(client.post(predict, json=rows)), client.get(stream).text
        descendant(server.process.pid, "workers.job_process").suspend()
        running = reach(client, submit(client, job["spec"]["dataset_id"]), status="running")
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        wait_until(lambda: all(map(is_gone, family)), "the worker and its job process to end")

    env = {"LOWFOLD_API_KEY": server.key}
    with stack.serve(tmp_path, env, workers=0) as server, server.client() as client:
        assert ok(client.post(predict, json=rows)) == predictions
        assert client.get(stream).text == curve
        handed_back = ok(client.get(f"/v1/jobs/{running['id']}"))
        assert (handed_back["status"], handed_back["attempt"]) == ("queued", 1)
