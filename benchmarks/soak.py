"""Run jobs on two workers under seeded random faults, and count what is lost or done twice.

The seed fixes the faults and their order. What each one interrupts depends on the machine.
"""

import argparse
import random
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

import httpx
import psutil
import redis
from sqlalchemy import func, select, text, update

from app.datasets.records import DatasetRecord
from app.db.blobs import Blob
from app.jobs.records import ACTIVE, JobRecord
from benchmarks.tables import MarkdownTable
from tests.calls import ok, spec, submit, succeed, upload
from tests.stack import Daemon, wait_until
from tests.workers.audit import models_by_job, unowned_blobs
from tests.workers.cluster import Cluster, running_cluster
from tests.workers.processes import is_gone

LEASE_SECONDS = 5
JOBS_PER_FAULT = 10
FITS_PER_FAULT = 3
"""The other jobs are predictions, which cost less and are too quick for most faults to catch."""

# Postgres itself notes each transaction that writes to an ended job, whichever process made it.
COUNT_ENDINGS = """
CREATE TABLE endings (job_id text, txid bigint, PRIMARY KEY (job_id, txid));
CREATE FUNCTION note_ending() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
    INSERT INTO endings VALUES (NEW.id, txid_current()) ON CONFLICT DO NOTHING; RETURN NEW; END';
CREATE TRIGGER noted AFTER UPDATE ON jobs FOR EACH ROW
    WHEN (NEW.status NOT IN ('queued', 'running')) EXECUTE FUNCTION note_ending();
"""


class Soak:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster, self.client = cluster, cluster.clients[0]
        self.dataset_id = upload(self.client)
        first = succeed(self.client, submit(self.client, self.dataset_id))
        ok(self.client.delete(f"/v1/jobs/{first['id']}"), 204)
        self.model_id = first["model_id"]
        self.accepted: list[str] = []
        self.job_processes: set[psutil.Process] = set()
        self.faults: dict[str, Callable[[Daemon], object]] = {
            "kill-job": self.kill_job_process,
            "kill-worker": lambda worker: bounce(worker, signal.SIGKILL),
            "stop-worker": lambda worker: bounce(worker, signal.SIGTERM),
            "freeze-worker": freeze,
            "kill-api": lambda _: bounce(cluster.nodes[0], signal.SIGKILL),
            "crash-postgres": lambda _: bounce(cluster.postgres, signal.SIGQUIT),
            "kill-redis": self.submit_without_redis,
            "flush-redis": lambda _: redis.from_url(cluster.redis.url).flushall(),
            "repeat-message": self.repeat_messages,
            "cancel": self.cancel_running,
        }

    def submit(self) -> None:
        """Have one more job accepted, trying again under one key as a careful client would."""
        number = len(self.accepted)
        asked = {"task": "prediction", "dataset_id": self.dataset_id, "model_id": self.model_id}
        if number % JOBS_PER_FAULT < FITS_PER_FAULT:
            asked = spec(self.dataset_id, seed=number)
        asked["name"], headers = str(number), {"Idempotency-Key": str(number)}

        def post() -> str | None:
            with suppress(httpx.TransportError):
                answer = self.client.post("/v1/jobs", json=asked, headers=headers)
                return None if answer.status_code == 503 else ok(answer, 202)["id"]
            return None

        self.accepted.append(wait_until(post, "a job to be accepted"))

    def jobs(self, *statuses: str) -> list[JobRecord]:
        for worker in self.cluster.workers:
            self.job_processes.update(psutil.Process(worker.process.pid).children())
        with self.cluster.db.read() as session:
            query = select(JobRecord).order_by(JobRecord.id)
            wanted = query.where(JobRecord.status.in_(statuses)) if statuses else query
            return list(session.scalars(wanted))

    def kill_job_process(self, worker: Daemon) -> None:
        for process in psutil.Process(worker.process.pid).children():
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def submit_without_redis(self, _: Daemon) -> None:
        with self.cluster.redis.down():
            self.submit()

    def repeat_messages(self, _: Daemon) -> None:
        with redis.from_url(self.cluster.redis.url) as store:
            for message in store.lrange("lowfold:any", 0, 9):
                store.lpush("lowfold:any", message)

    def cancel_running(self, _: Daemon) -> None:
        for job in self.jobs("running")[:1]:
            answer = self.client.post(f"/v1/jobs/{job.id}/cancel")
            if answer.status_code != 409:  # It finished first.
                ok(answer)

    def run(self, n_jobs: int, kinds: list[str], rng: random.Random) -> Counter[str]:
        """Submit the jobs a few at a time, with a fault while each few are being run."""
        done: Counter[str] = Counter()
        deck: list[str] = []
        while len(self.accepted) < n_jobs:
            # One place is kept for a fault that submits a job of its own.
            target = min(n_jobs, len(self.accepted) + JOBS_PER_FAULT)
            while len(self.accepted) < target - 1:
                self.submit()
            wait_until(lambda: self.jobs("running") or not self.jobs(*ACTIVE), "a job to start")
            time.sleep(rng.uniform(0, 0.5))
            deck = deck or rng.sample(kinds, len(kinds))
            done[kind := deck.pop()] += 1
            self.faults[kind](rng.choice(self.cluster.workers))
            if len(self.accepted) < target:
                self.submit()
            wait_until(lambda: len(self.jobs(*ACTIVE)) <= 2, "the workers to catch up", 600)
        with suppress(TimeoutError):  # What is left counts as lost.
            wait_until(lambda: not self.jobs(*ACTIVE), "the last jobs to end")
        return done

    def count_defects(self) -> dict[str, int]:
        db, jobs = self.cluster.db, self.jobs()
        with db.read() as session:
            endings = Counter(session.scalars(text("SELECT job_id FROM endings")))
            tables = Counter(session.scalars(select(DatasetRecord.name)))
        models = models_by_job(db)
        made = [(job, models[job.id] + tables[job.name]) for job in jobs]
        # A process killed while it stages leaves a blob that expires in minutes. Skip the wait.
        with db.write() as session:
            staged = update(Blob).where(Blob.expires_at.is_not(None))
            session.execute(staged.values(expires_at=func.now()))
        with suppress(TimeoutError):
            wait_until(lambda: not unowned_blobs(db), "the sweeper", 30)
        workers = {worker.process.pid for worker in self.cluster.workers}
        alive = [process for process in self.job_processes if not is_gone(process)]
        return {
            "Lost": sum(endings[job_id] == 0 for job_id in self.accepted),
            "Ended twice": sum(count > 1 for count in endings.values()),
            "Wrong products": sum(count != (job.status == "succeeded") for job, count in made),
            "Orphan blobs": len(unowned_blobs(db)),
            "Orphan processes": sum(process.ppid() not in workers for process in alive),
        }


def bounce(daemon: Daemon, how: signal.Signals) -> None:
    with daemon.down(how):
        pass


def freeze(worker: Daemon) -> None:
    worker.process.send_signal(signal.SIGSTOP)
    try:
        time.sleep(LEASE_SECONDS + 3)
    finally:
        worker.process.send_signal(signal.SIGCONT)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", nargs="+", help="only these, such as kill-worker")
    options = parser.parse_args()

    settings = {"LOWFOLD_LEASE_SECONDS": str(LEASE_SECONDS)}
    with running_cluster(n_nodes=1, n_workers=2, **settings) as cluster:
        with cluster.db.write() as session:
            session.execute(text(COUNT_ENDINGS))
        soak, began = Soak(cluster), time.perf_counter()
        kinds = options.faults or list(soak.faults)
        if unknown := set(kinds) - set(soak.faults):
            parser.error(f"{', '.join(unknown)}: choose from {', '.join(soak.faults)}")
        faults = soak.run(options.jobs, kinds, random.Random(options.seed))
        seconds, jobs = time.perf_counter() - began, soak.jobs()
        n_staged, defects = len(unowned_blobs(cluster.db)), soak.count_defects()

    MarkdownTable(*faults).row(*faults.values())
    statuses = Counter(job.status for job in jobs)
    figures = {
        "Accepted": len(soak.accepted),
        **{status.title(): statuses[status] for status in ("succeeded", "cancelled", "failed")},
        "Run again": sum(job.attempt > 1 for job in jobs),
        "Blobs left to the sweeper": n_staged,
        "Time (s)": seconds,
    }
    MarkdownTable(*figures).row(*figures.values())
    MarkdownTable(*defects).row(*defects.values())
    errors = [job.error for job in jobs if job.error and job.error["code"] != "crashed"]
    if any(defects.values()) or errors:
        sys.exit(f"The soak failed. {errors or ''}")


if __name__ == "__main__":
    main()
