import socket
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import select

from app.cli import admin
from app.jobs import fleet
from app.jobs.records import WorkerRecord
from lowfold.errors import LowfoldError
from tests.calls import ok, refused
from tests.jobs.test_lifecycle import LAPSED, LEASE, current, enqueue

GPU = fleet.Member("worker_0", "elsewhere", "cuda:0")


def stages(db, *jobs):
    with db.write() as session:
        fleet.restate_waits(session)
    return [current(db, job).stage for job in jobs]


def test_a_queued_job_says_whether_any_live_worker_can_run_it(db):
    jobs = enqueue(db), enqueue(db, queue="cuda")
    assert stages(db, *jobs) == [fleet.UNSERVED["any"], fleet.UNSERVED["cuda"]]
    fleet.beat(db, fleet.Member("worker_1", "here", "cpu"), LEASE)
    assert stages(db, *jobs) == [fleet.IN_LINE, fleet.UNSERVED["cuda"]]
    fleet.beat(db, GPU, LEASE)
    assert stages(db, *jobs) == [fleet.IN_LINE, fleet.IN_LINE]
    fleet.beat(db, GPU, LAPSED)
    assert stages(db, *jobs) == [fleet.IN_LINE, fleet.UNSERVED["cuda"]]

    with db.write() as session:
        fleet.remove_expired(session)
        assert session.scalars(select(WorkerRecord.id)).all() == ["worker_1"]


def test_any_key_lists_the_live_workers_and_nothing_of_their_jobs(
    service, service_db, connect, regression
):
    refused(httpx.get(f"{service.url}/v1/workers", trust_env=False), 401)
    reader, oldest = connect(read_only=True), fleet.Member("worker_0", "elsewhere", "cpu")
    fleet.beat(service_db, oldest, timedelta(minutes=5))
    *_, before, last = ok(reader.get("/v1/workers"))["items"]
    assert set(last) == {"id", "host", "device", "busy", "last_heartbeat_at"}
    assert (before["host"], before["device"]) == (socket.gethostname(), "cpu")
    assert (last["id"], last["busy"]) == (oldest.id, False)

    first = ok(reader.get("/v1/workers?limit=1"))
    assert ok(reader.get("/v1/workers", params={"after": first["next"]}))["items"][-1] == last
    refused(connect().get("/v1/workers", params={"after": first["next"]}), 404)
    fleet.beat(service_db, oldest, LAPSED)
    assert "elsewhere" not in reader.get("/v1/workers").text


@pytest.mark.parametrize("empty_db", ["sqlite"], indirect=True)
def test_the_health_check_passes_only_while_a_worker_on_this_host_is_online(
    db, tmp_path, monkeypatch
):
    monkeypatch.setenv("LOWFOLD_DATA_DIR", str(tmp_path))
    local = fleet.Member("worker_1", socket.gethostname(), "cpu")
    fleet.beat(db, GPU, LEASE)
    fleet.beat(db, local, LEASE)
    admin.worker(check=True)
    fleet.beat(db, local, LAPSED)
    with pytest.raises(LowfoldError, match="No worker on this host"):
        admin.worker(check=True)
