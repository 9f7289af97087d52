"""Faults in real processes. A job is held in `running` by stopping its process beforehand."""

import subprocess
import sys

import psutil
import pytest

from app.jobs.records import JobRecord
from tests import stack
from tests.calls import WAIT, events, ok, reach, refused, sample, submit, succeed, upload
from tests.stack import wait_until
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


def crashes(db, job):
    with db.read() as session:
        return session.get(JobRecord, job["id"]).crashes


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
    assert (succeed(client, job)["attempt"], crashes(service_db, job)) == (2, 1)


def test_a_worker_told_to_stop_hands_its_job_back_without_a_crash(client, service_db, stalled):
    job, process = stalled
    process.parent().terminate()
    assert (succeed(client, job)["attempt"], crashes(service_db, job)) == (2, 0)
    assert is_gone(process)


def test_a_killed_worker_loses_no_job_and_leaves_no_process(client, service_db, stalled):
    job, process = stalled
    process.parent().kill()
    process.resume()
    assert (succeed(client, job)["attempt"], crashes(service_db, job)) == (2, 1)
    assert is_gone(process)
    assert len(ok(client.get("/v1/models"))["items"]) == 2  # The other is the warming job's.


def test_everything_outlives_the_api_being_killed(tmp_path):
    rows = {"rows": sample(3, seed=1).to_dict("records")}
    with stack.serve(tmp_path) as server, server.client() as client:
        job = succeed(client, submit(client, upload(client)))
        predict, stream = f"/v1/models/{job['model_id']}/predict", f"/v1/jobs/{job['id']}/events"
        predictions, curve = ok(client.post(predict, json=rows)), client.get(stream).text
        family = psutil.Process(server.process.pid).children(recursive=True)
        server.process.kill()
        wait_until(lambda: all(map(is_gone, family)), "the worker and its job process to end")

    env = {"LOWFOLD_API_KEY": server.key}
    with stack.serve(tmp_path, env, workers=0) as server, server.client() as client:
        assert ok(client.post(predict, json=rows)) == predictions
        assert client.get(stream).text == curve


def test_a_job_accepted_without_a_broker_runs_and_meets_the_time_limit(
    tmp_path, new_postgres_database, redis_url
):
    env = {
        "LOWFOLD_DATABASE_URL": new_postgres_database(),
        "LOWFOLD_BROKER_URL": f"redis://127.0.0.1:{stack.free_port()}/0",
    }
    with stack.serve(tmp_path, env, workers=0) as server, server.client() as client:
        refused(client.get("/readyz"), 503, "broker_unavailable")
        job = submit(client, upload(client, sample(2000)), effort="thorough")

        env = server.env | {
            "LOWFOLD_BROKER_URL": redis_url.removesuffix("0") + "1",
            "LOWFOLD_JOB_TIME_LIMIT_SECONDS": "0.01",
        }
        command = [*stack.LOWFOLD, "worker", "--device", "cpu"]
        with stack.running(command, tmp_path / "worker.log", env=env) as worker:
            job = ok(client.get(f"/v1/jobs/{job['id']}", headers=WAIT))
            assert (job["error"]["code"], job["attempt"]) == ("time_limit", 1)
            assert worker.poll() is None
        assert worker.returncode == 0
