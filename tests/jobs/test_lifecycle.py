import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

from sqlalchemy import select

from app.auth.service import create_key, new_secret
from app.db import blobs
from app.db.records import new_id
from app.jobs import lifecycle
from app.jobs.products import Products, StagedModel
from app.jobs.records import JobRecord, PointRecord
from app.models.records import ModelRecord
from lowfold.control import CurvePoint, Progress
from lowfold.errors import Conflict

LEASE, LAPSED = timedelta(minutes=1), timedelta(seconds=-1)


def enqueue(db, workspace="a", queue="any"):
    workspace_id = create_key(db, workspace, new_secret()).workspace_id
    fields = {"task": "regression", "spec": {}, "dataset_id": "ds", "stage": "", "queue": queue}
    with db.write() as session:
        session.add(job := JobRecord(id=new_id("job"), workspace_id=workspace_id, **fields))
    return job


def claim(db, lease=LEASE):
    return lifecycle.claim_next(db, "worker", ["any"], lease)


def current(db, job):
    with db.read() as session:
        return session.get(JobRecord, job.id)


def reclaim(db):
    with db.write() as session:
        lifecycle.reclaim_expired(session)


def products(db, job):
    description, weights = (blobs.stage(db, job.workspace_id, io.BytesIO(b"x")) for _ in range(2))
    return Products({"answer": 1}, [], StagedModel({}, description, weights, 2))


def model_ids(db):
    with db.read() as session:
        return session.scalars(select(ModelRecord.id)).all()


def test_racing_workers_claim_each_job_once(db):
    jobs = [enqueue(db, workspace) for workspace in "ab" * 6]
    with ThreadPoolExecutor(4) as pool:
        claimed = pool.map(lambda _: list(iter(lambda: claim(db), None)), range(4))
    assert sorted(c.job_id for claims in claimed for c in claims) == [job.id for job in jobs]


def test_one_workspaces_backlog_does_not_starve_another(db):
    a1, a2, a3, b1, b2 = (enqueue(db, workspace).id for workspace in "aaabb")
    assert [claim(db).job_id for _ in range(5)] == [a1, b1, a2, b2, a3]


def test_only_a_gpu_worker_claims_a_gpu_job(db):
    job = enqueue(db, queue="cuda")
    assert claim(db) is None
    assert lifecycle.claim_next(db, "worker", ["any", "cuda"], LEASE).job_id == job.id


def test_a_worker_that_lost_its_lease_changes_nothing(db):
    job = enqueue(db)
    stale = claim(db, LAPSED)
    reclaim(db)
    fresh = claim(db)
    reclaim(db)

    assert not lifecycle.is_held(db, stale)
    assert not lifecycle.renew(db, stale, LEASE, [Progress(0.5, "stale")])
    assert not lifecycle.succeed(db, stale, products(db, job), [])
    lifecycle.fail(db, stale, "stale", "")
    lifecycle.crash(db, stale, "stale")
    lifecycle.release(db, stale)
    assert lifecycle.is_held(db, fresh)

    assert lifecycle.succeed(db, fresh, products(db, job), [])
    assert not lifecycle.succeed(db, fresh, products(db, job), [])
    ended = current(db, job)
    assert (ended.status, ended.attempt, ended.crashes) == ("succeeded", 2, 1)
    assert model_ids(db) == [ended.model_id]


def test_a_cancelled_job_keeps_no_model(db):
    job = enqueue(db)
    held = claim(db)
    lifecycle.cancel(db, job.workspace_id, job.id)
    assert not lifecycle.succeed(db, held, products(db, job), [])
    assert (current(db, job).status, model_ids(db)) == ("cancelled", [])


def test_of_a_cancel_and_a_completion_that_race_exactly_one_wins(db):
    start = threading.Barrier(2)

    def cancel(job):
        start.wait()
        try:
            return bool(lifecycle.cancel(db, job.workspace_id, job.id))
        except Conflict:
            return False

    with ThreadPoolExecutor(1) as pool:
        for _ in range(12):
            job = enqueue(db)
            held, made = claim(db), products(db, job)
            cancelling = pool.submit(cancel, job)
            start.wait()
            succeeded = lifecycle.succeed(db, held, made, [])
            assert cancelling.result() != succeeded
            ended = current(db, job)
            assert ended.status == ("succeeded" if succeeded else "cancelled")
            assert (ended.model_id in model_ids(db)) == succeeded


def test_a_crash_is_retried_three_times_and_a_release_is_not_a_crash(db):
    job = enqueue(db)
    for _ in range(5):
        lifecycle.release(db, claim(db))
    for _ in range(3):
        lifecycle.crash(db, claim(db), "it was killed")
        assert current(db, job).status == "queued"
    lifecycle.crash(db, claim(db), "it was killed")
    ended = current(db, job)
    assert (ended.status, ended.attempt, ended.error["code"]) == ("failed", 9, "crashed")


def test_every_curve_point_is_kept_however_the_writes_are_batched(db):
    job = enqueue(db)
    held = claim(db)
    reports = [Progress(step / 10, "training", CurvePoint(step, 1.0, 2.0)) for step in range(10)]
    lifecycle.renew(db, held, LEASE, reports[:6])
    assert current(db, job).progress == 0.5
    lifecycle.succeed(db, held, products(db, job), reports[6:])
    with db.read() as session:
        steps = session.scalars(select(PointRecord.step).order_by(PointRecord.position)).all()
    assert steps == list(range(10))
