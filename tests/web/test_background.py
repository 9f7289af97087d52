"""Large requests, which a process of their own answers."""

import gzip
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest
from sqlalchemy import select

from app.auth import service as auth
from app.db.blobs import Blob
from tests.calls import ok, refused, sample, upload
from tests.stack import wait_until

pytestmark = pytest.mark.parametrize("service", ["sqlite"], indirect=True)

MANY = sample(400, seed=2)
WIDE = "\n".join(",".join(f"{cell}{i}" for i in range(2001)) for cell in ("x", "1", "2"))


@contextmanager
def frozen_background(service):
    children = psutil.Process(service.process.pid).children()
    marks = {"serve", "--multiprocessing-fork"}  # As first started, and as started again.
    [process] = [child for child in children if marks.intersection(child.cmdline())]
    process.suspend()
    with ThreadPoolExecutor(8) as pool:
        try:
            yield process, pool
        finally:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def test_small_calls_are_answered_while_large_ones_wait(service, owner, regression):
    predict = f"/v1/models/{regression['model_id']}/predict"
    stored = upload(owner, MANY)
    with frozen_background(service) as (_, pool):
        predictions = [
            pool.submit(owner.post, predict, **request)
            for request in (
                {"json": {"rows": MANY.to_dict("records")}},
                {"json": {"dataset_id": stored}},
                {"files": {"file": ("many.csv.gz", gzip.compress(MANY.to_csv().encode()))}},
            )
        ]
        wide = pool.submit(owner.post, "/v1/datasets", files={"file": ("wide.csv", WIDE)})
        explain = predict.replace("predict", "explain")
        slow = pool.submit(owner.post, explain, json={"rows": MANY[:1].to_dict("records")})
        one = ok(owner.post(predict, json={"rows": MANY[:1].to_dict("records")}))
        assert ok(owner.post(predict, content=MANY[:1].to_csv(index=False))) == one
        assert ok(owner.get(f"/v1/datasets/{upload(owner)}/rows"))["next"] == "100"
        assert not wait([*predictions, wide, slow], timeout=0.2).done

    for answer in predictions:
        values = [row["value"] for row in ok(answer.result())["predictions"]]
        assert len(values) == 400 and values[0] == pytest.approx(one["predictions"][0]["value"])
    assert ok(slow.result())["explanations"][0]["value"] == one["predictions"][0]["value"]
    made = ok(wide.result(), 201)
    assert (made["name"], made["n_columns"]) == ("wide.csv", 2001)
    assert wide.result().headers["location"].endswith(made["id"])


def test_a_waiting_request_ends_with_its_key_or_its_process(service, service_db, owner, regression):
    predict = f"/v1/models/{regression['model_id']}/predict"
    rows = {"rows": MANY.to_dict("records")}
    key = auth.create_key(service_db, "owner", secret := auth.new_secret())
    with service.client(secret) as leaked, frozen_background(service) as (process, pool):
        revoked, kept = (pool.submit(c.post, predict, json=rows) for c in (leaked, owner))
        assert not wait([revoked, kept], timeout=0.5).done
        auth.revoke_key(service_db, key.id)
        refused(revoked.result(), 401, "invalid_key")
        process.kill()
        refused(kept.result(), 503, "work_interrupted")
    assert len(ok(owner.post(predict, json=rows))["predictions"]) == 400


@contextmanager
def frozen_reader(service, client):
    """Yield the answer to come of an upload whose file has begun to be read."""

    def reading():
        with suppress(psutil.Error):
            for process in psutil.Process(service.process.pid).children(recursive=True):
                if "app.tables.process" in process.cmdline():
                    process.suspend()
                    return process
        return None

    with ThreadPoolExecutor(1) as pool:
        answer = pool.submit(client.post, "/v1/datasets", content=MANY.to_csv())
        reader = wait_until(reading, "the file to be read")
        try:
            yield answer
        finally:
            reader.resume()


def test_an_upload_is_not_stored_if_its_key_is_revoked_while_it_is_read(service, service_db):
    key = auth.create_key(service_db, "leaky", secret := auth.new_secret())
    with service.client(secret) as leaked, frozen_reader(service, leaked) as answer:
        [body] = uploads_held(service)
        # So the API removes the half-made table, whatever becomes of the process that makes it.
        assert list(body.parent.glob("lowfold-table-*"))
        auth.revoke_key(service_db, key.id)
        refused(answer.result(), 401, "invalid_key")
    wait_until(lambda: not body.parent.exists(), "the work to end")
    with service_db.read() as session:
        assert not session.scalar(select(Blob.id).filter_by(workspace_id=key.workspace_id))


def uploads_held(service):
    files = psutil.Process(service.process.pid).open_files()
    return [Path(file.path) for file in files if "lowfold-upload-" in file.path]
