"""Faults in Postgres, Redis and API nodes, under one real worker that must outlive them all."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest
import redis
from sqlalchemy import text

from tests.calls import ok, reach, refused, spec, submit, succeed, upload
from tests.conftest import started
from tests.stack import wait_until
from tests.workers.audit import assert_succeeded_once
from tests.workers.cluster import running_cluster
from tests.workers.processes import descendant

MAX_QUEUED = 3


@pytest.fixture(scope="module")
def cluster():
    # A long lease, so that a slow restart on a busy machine does not count as a crash.
    settings = {"LOWFOLD_LEASE_SECONDS": "120", "LOWFOLD_MAX_QUEUED_JOBS": str(MAX_QUEUED)}
    with started(running_cluster(2, 1, **settings)) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def client(cluster):
    return cluster.clients[0]


@pytest.fixture(scope="module")
def dataset_id(client):
    return upload(client)


@pytest.fixture(autouse=True)
def process(cluster):
    """The job process, which no test here should cost the worker."""
    process = descendant(cluster.workers[0].process.pid, "workers.job_process")
    yield process
    assert psutil.Process(cluster.workers[0].process.pid).children() == [process]


@contextmanager
def suspended(process):
    process.suspend()
    try:
        yield
    finally:
        process.resume()


def ran_once(cluster, job):
    assert succeed(cluster.clients[0], job)["attempt"] == 1
    assert_succeeded_once(cluster.db, job["id"], crashes=0)


def test_two_api_nodes_that_start_together_migrate_once_and_share_the_first_key(cluster):
    with cluster.db.read() as session:
        for table in ("alembic_version", "keys"):
            assert session.scalar(text(f"SELECT count(*) FROM {table}")) == 1
    for client in cluster.clients:
        ok(client.get("/readyz"))
        ok(client.get("/v1/jobs"))


def test_the_same_message_twice_runs_a_job_once(cluster, client, dataset_id, process):
    with redis.from_url(cluster.redis.url) as store:
        with suspended(process):
            first = reach(client, submit(client, dataset_id), status="running")
            second = submit(client, dataset_id)
            assert second["stage"] == "waiting for its turn"
            assert [worker["busy"] for worker in cluster.online()] == [True]
            message = wait_until(lambda: store.lindex("lowfold:any", 0), "a wake-up to wait")
            store.lpush("lowfold:any", message, message)
        wait_until(lambda: store.llen("lowfold:any") == 0, "every copy to be delivered")
    ran_once(cluster, first)
    ran_once(cluster, second)


def test_a_job_whose_message_is_flushed_from_redis_still_runs(cluster, client, dataset_id):
    worker = psutil.Process(cluster.workers[0].process.pid)
    with redis.from_url(cluster.redis.url) as store, suspended(worker):
        wait_until(lambda: not store.info()["blocked_clients"], "its last poll to lapse")
        job = submit(client, dataset_id)
        wait_until(lambda: store.llen("lowfold:any"), "a wake-up to wait")
        store.flushall()
    ran_once(cluster, job)


def test_a_job_accepted_while_redis_is_down_runs_when_it_is_back(cluster, client, dataset_id):
    with cluster.redis.down():
        refused(client.get("/readyz"), 503, "broker_unavailable")
        job = submit(client, dataset_id)
    ran_once(cluster, job)


def test_a_job_outlives_a_crash_of_postgres_in_one_attempt(cluster, client, dataset_id, process):
    with suspended(process):
        job = reach(client, submit(client, dataset_id), status="running")
        with cluster.postgres.down(signal.SIGQUIT):
            process.resume()  # It has yet to read its data.
            refused(client.get(f"/v1/jobs/{job['id']}"), 503, "database_unavailable")
    ran_once(cluster, job)


def test_what_a_running_job_reads_cannot_be_deleted_until_it_ends(client, dataset_id, process):
    model_id, rows = succeed(client, submit(client, dataset_id))["model_id"], upload(client)
    asked = {"task": "prediction", "dataset_id": rows, "model_id": model_id}
    paths = (f"/v1/models/{model_id}", f"/v1/datasets/{rows}")
    with suspended(process):
        job = reach(client, ok(client.post("/v1/jobs", json=asked), 202), status="running")
        for path in paths:
            assert job["id"] in refused(client.delete(path), 409, "in_use")
    succeed(client, job)
    for path in paths:
        ok(client.delete(path), 204)


def test_racing_submissions_stop_at_the_workspaces_limit(cluster, client, dataset_id):
    asked = spec(dataset_id, device="cuda")

    def post(i):
        headers = {"Idempotency-Key": "first"} if i == 0 else {}
        return cluster.clients[i % 2].post("/v1/jobs", json=asked, headers=headers)

    first = ok(post(0), 202)
    with ThreadPoolExecutor(8) as pool:
        answers = sorted(pool.map(post, range(1, 9)), key=lambda answer: answer.status_code)
    accepted = [ok(answer, 202) for answer in answers[: MAX_QUEUED - 1]]
    for answer in answers[MAX_QUEUED - 1 :]:
        assert "LOWFOLD_MAX_QUEUED_JOBS" in refused(answer, 429, "too_many_queued_jobs")
    assert ok(post(0), 202)["id"] == first["id"]

    ok(client.post(f"/v1/jobs/{first['id']}/cancel"))
    for job in [*accepted, ok(post(1), 202)]:
        ok(client.post(f"/v1/jobs/{job['id']}/cancel"))


def test_a_job_outlives_the_api_node_that_accepted_it(cluster, dataset_id, process):
    with suspended(process):
        job = submit(cluster.clients[1], dataset_id)
        cluster.nodes[1].process.kill()
    ran_once(cluster, job)
