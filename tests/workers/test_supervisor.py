"""Workers whose jobs misbehave on cue. The tests stand in for the API and its sweeper."""

import json
import math
import signal
import sqlite3
import sys
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from sqlalchemy import delete, select

from app.auth.service import create_key, new_secret
from app.db.blobs import Blob
from app.db.records import new_id
from app.jobs import fleet, lifecycle
from app.jobs.broker import Broker
from app.jobs.records import JobRecord, WorkerRecord
from app.jobs.sweeper import sweep
from app.settings import MIB, Settings
from tests import stack
from tests.conftest import started
from tests.workers.audit import assert_succeeded_once, record, unowned_blobs
from tests.workers.processes import descendant, is_gone
from tests.workers.scripted import MODULE
from workers import memory

embedded = pytest.mark.parametrize("empty_db", ["sqlite"], indirect=True)


class Site:
    """A database and a broker, with the workers that a test starts on them."""

    def __init__(self, db, folder, urls, parts):
        self.db, self.log, self._parts = db, folder / "workers.log", parts
        self._settings = {"data_dir": str(folder), **urls}
        self._broker = parts.enter_context(closing(Broker(Settings(**self._settings))))
        self.workspace_id = create_key(db, "a", new_secret()).workspace_id

    def start_worker(self, device="cpu", **settings):
        named = {f"LOWFOLD_{k.upper()}": str(v) for k, v in (self._settings | settings).items()}
        options = {"env": stack.environment(**named), "cwd": Path(__file__).parents[2]}
        command = [sys.executable, "-m", MODULE, device]
        running = stack.running(command, self.log, stop=signal.SIGKILL, **options)
        return psutil.Process(self._parts.enter_context(running).pid)

    def enqueue(self, queue="any", **script):
        fields = {"task": "scripted", "dataset_id": "ds", "stage": "", "queue": queue}
        job = JobRecord(id=new_id("job"), workspace_id=self.workspace_id, spec=script, **fields)
        with self.db.write() as session:
            session.add(job)
        self._broker.wake(queue)
        return job.id

    def sweep_until(self, condition, what):
        return stack.wait_until(lambda: sweep(self.db, self._broker) or condition(), what)

    def ended(self, job_id):
        self.sweep_until(lambda: record(self.db, job_id).finished_at, "the job to end")
        return record(self.db, job_id)

    def await_script(self):
        self.sweep_until(lambda: "Following the script" in self.log.read_text(), "a job to start")

    def await_no_blobs(self):
        # Staged blobs expire long after this gives up, so only the worker can have removed them.
        stack.wait_until(lambda: not unowned_blobs(self.db), "staged blobs to be discarded")

    def devices(self):
        with self.db.read() as session:
            return sorted(session.scalars(select(WorkerRecord.device)))


@pytest.fixture
def site(db, tmp_path, request):
    urls = {}
    if db.engine.dialect.name == "postgresql":
        broker_url = request.getfixturevalue("redis_url").removesuffix("0") + "1"
        urls = {"database_url": db.engine.url.render_as_string(), "broker_url": broker_url}
    with ExitStack() as parts:
        yield Site(db, tmp_path, urls, parts)


def test_a_worker_frozen_past_its_lease_adds_nothing_when_it_wakes(site, db, tmp_path):
    gate = tmp_path / "gate"
    frozen = site.start_worker(lease_seconds=2)
    job_id = site.enqueue(gate=str(gate))
    site.await_script()
    # Frozen in the middle of a write, it would hold a SQLite file's one lock.
    with db.write(), closing(sqlite3.connect(tmp_path / "broker.db", timeout=60)) as broker:
        broker.execute("BEGIN EXCLUSIVE")
        frozen.suspend()
        stack.wait_until(lambda: frozen.status() == psutil.STATUS_STOPPED, "the worker to stop")
    try:
        gate.touch()  # Its job process is not frozen, and finishes.
        site.start_worker("cuda:0")
        ended = site.ended(job_id)
        site.sweep_until(lambda: site.devices() == ["cuda:0"], "the frozen worker to age out")
    finally:
        frozen.resume()

    site.await_no_blobs()
    assert_succeeded_once(db, job_id, crashes=ended.attempt - 1)
    now = record(db, job_id)
    assert (now.result["device"], now.finished_at) == ("cuda:0", ended.finished_at)
    site.sweep_until(lambda: site.devices() == ["cpu", "cuda:0"], "the woken worker to be listed")


def test_a_gpu_job_waits_for_a_gpu_worker_which_also_takes_any_other(site, db):
    cpu_worker = site.start_worker("cpu")
    gpu_job = site.enqueue("cuda")
    assert site.ended(site.enqueue()).result["device"] == "cpu"
    assert record(db, gpu_job).stage == fleet.UNSERVED["cuda"]

    cpu_worker.kill()
    any_job = site.enqueue()
    site.start_worker("cuda:1")
    assert [site.ended(job).result["device"] for job in (gpu_job, any_job)] == ["cuda:1"] * 2


@embedded
def test_a_job_past_the_memory_limit_fails_once_and_no_job_pays_for_another(site, db):
    worker = site.start_worker(job_memory_bytes=300 * MIB)
    failed = site.ended(site.enqueue(keep_bytes=300 * MIB, hang=True))
    assert (failed.status, failed.attempt, failed.error["code"]) == ("failed", 1, "out_of_memory")
    assert "300 MiB" in failed.error["detail"]

    jobs = [site.enqueue(keep_bytes=size * MIB) for size in (0, 100, 0)]
    assert [site.ended(job).result["jobs_in_process"] for job in jobs] == [1, 2, 1]
    assert len(worker.children()) == 1
    site.await_no_blobs()


@embedded
def test_a_job_gets_only_its_workers_share_of_the_machine_and_is_told_so(site, db):
    pools = memory.find_pools()
    n_workers = math.ceil(0.8 * min(pools.values()) / (400 * MIB))
    for i in range(1, n_workers):
        fleet.beat(
            db, fleet.Member(f"worker_{i}", "other", "cpu", tuple(pools)), timedelta(hours=1)
        )
    fleet.beat(db, fleet.Member("dead", "other", "cpu", tuple(pools)), timedelta(seconds=1))
    fleet.beat(db, fleet.Member("far", "other", "cpu", ("another machine",)), timedelta(hours=1))
    site.start_worker()
    error = site.ended(site.enqueue(keep_bytes=400 * MIB, hang=True)).error
    assert error["code"] == "out_of_memory"
    assert f"its share as one of {n_workers} workers" in error["detail"]


@embedded
def test_a_worker_on_auto_whose_gpu_crashes_it_says_so_and_uses_the_cpu(site):
    site.start_worker("auto")
    assert site.ended(site.enqueue()).result["device"] == "cpu"
    assert "trying the CPU, after this: its process exited with status 4" in site.log.read_text()


@embedded
def test_a_worker_outlasts_a_redis_that_cannot_write(db, tmp_path):
    with ExitStack() as parts:
        server = parts.enter_context(started(stack.redis_server()))
        site = Site(db, tmp_path, {"broker_url": server.url}, parts)
        worker = site.start_worker()
        site.ended(site.enqueue())
        with stack.unable_to_save(server):
            job_id = site.enqueue()
            stack.wait_until(lambda: "MISCONF" in site.log.read_text(), "the worker to be refused")
            site.sweep_until(
                lambda: "disk is full" in record(db, job_id).stage, "the job to say so"
            )
        assert not is_gone(worker)
        assert site.ended(job_id).status == "succeeded"


@embedded
def test_a_job_past_the_time_limit_fails_once_and_its_worker_goes_on(site, db):
    worker = site.start_worker(job_time_limit_seconds=0.3)
    for job_id in [site.enqueue(hang=True) for _ in range(2)]:
        job = site.ended(job_id)
        assert (job.status, job.attempt, job.error["code"]) == ("failed", 1, "time_limit")
    assert not is_gone(worker)


@embedded
def test_a_worker_whose_limit_fits_no_job_says_so_and_does_not_start(site):
    worker = site.start_worker(job_memory_bytes=MIB)
    stack.wait_until(lambda: is_gone(worker), "the worker to give up")
    assert "Raise LOWFOLD_JOB_MEMORY_BYTES" in site.log.read_text()


@pytest.mark.parametrize("empty_db", ["postgres"], indirect=True)
def test_a_worker_outlives_a_kill_while_warming_and_leaves_when_it_cannot_warm(site, tmp_path):
    worker = site.start_worker()
    descendant(worker.pid, "job").kill()
    assert site.ended(site.enqueue()).status == "succeeded"

    (tmp_path / "broken").touch()
    worker.children()[0].kill()
    site.enqueue()
    site.sweep_until(lambda: is_gone(worker), "the worker to give up")
    assert "did not start: its process exited with status 3" in site.log.read_text()
    assert site.devices() == []


@embedded
def test_lost_files_mean_another_attempt_and_a_cancel_leaves_no_files(site, db, tmp_path):
    gate = tmp_path / "gate"
    site.start_worker()
    job_id = site.enqueue(gate=str(gate))
    site.await_script()
    with db.write() as session:  # As the sweeper does when a process stalls for minutes.
        session.execute(delete(Blob))
    gate.touch()
    site.ended(job_id)
    assert_succeeded_once(db, job_id, crashes=1)

    job_id = site.enqueue(hang=True)
    site.sweep_until(lambda: site.log.read_text().count("Following") == 3, "the job to stage")
    lifecycle.cancel(db, site.workspace_id, job_id)
    site.await_no_blobs()


@embedded
def test_a_hung_job_process_logs_as_its_job_and_dies_with_its_worker(site):
    worker = site.start_worker()
    job_id = site.enqueue(hang=True)
    site.await_script()
    (process,) = worker.children()
    worker.kill()
    stack.wait_until(lambda: is_gone(process), "the job process to end")

    lines = [json.loads(line) for line in site.log.read_text().splitlines()]
    about_job = [line["message"] for line in lines if line.get("job_id") == job_id]
    assert about_job == ["The job started on cpu", "Following the script"]
    assert {line["attempt"] for line in lines if "job_id" in line} == {1}
