import io
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pandas as pd
import psutil
import pytest
from sqlalchemy import func, select

from app.db.blobs import Blob
from tests.calls import PARQUET, ok, refused, sample, submit, upload
from tests.stack import wait_until

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def count_blobs(db):
    with db.read() as session:
        return session.scalar(select(func.count(Blob.id)))


def test_a_body_and_a_form_in_any_format_give_the_same_rows(client):
    frame = sample(8)
    for request in [
        {"content": frame.to_csv(index=False), "headers": FORM},
        {"content": frame.to_json(orient="records", double_precision=15)},
        {"files": {"file": ("plane.parquet", frame.to_parquet())}},
    ]:
        response = client.post("/v1/datasets", **request)
        dataset = ok(response, 201)
        assert ok(client.get(response.headers["location"])) == dataset
        rows = ok(client.get(f"/v1/datasets/{dataset['id']}/rows"))["items"]
        pd.testing.assert_frame_equal(pd.DataFrame(rows), frame)
    assert (dataset["name"], dataset["n_rows"], dataset["n_columns"]) == ("plane.parquet", 8, 5)


def test_rows_come_in_pages_or_whole_in_the_accepted_format(client):
    frame = sample(12)
    rows = f"/v1/datasets/{upload(client, frame)}/rows"
    first = ok(client.get(rows, params={"limit": 7}))
    second = ok(client.get(rows, params={"limit": 7, "after": first["next"]}))
    assert [row["id"] for row in first["items"] + second["items"]] == list(frame["id"])
    assert second["next"] is None

    parquet = client.get(rows, headers={"Accept": f"application/json;q=0.5, {PARQUET}"})
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(parquet.content)), frame)
    assert "'=left" in client.get(rows, headers={"Accept": "text/csv"}).text
    raw = client.get(rows, params={"raw": True}, headers={"Accept": "text/csv"})
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(raw.text)), frame)
    refused(client.get(rows, headers={"Accept": "image/png"}), 406)


def test_query_options_reach_the_reader_and_a_misspelt_one_is_refused(client):
    body = "zip,y\n1000,1\n2000,-999\n"
    query = {"types": "zip:category", "missing": "-999", "name": "'; DROP TABLE datasets; --"}
    dataset = ok(client.post("/v1/datasets", content=body, params=query), 201)
    assert (dataset["columns"][0]["type"], dataset["columns"][1]["n_missing"]) == ("category", 1)
    assert ok(client.get("/v1/datasets", params={"name": query["name"]}))["items"] == [dataset]
    assert "delimeter" in refused(client.post("/v1/datasets?delimeter=;", content=body), 422)


@pytest.mark.parametrize(
    ("sent", "status"),
    [
        ({"content": b""}, 422),
        ({"content": b"%PDF-1.7\n\x00\xff"}, 422),
        ({"content": b"a,b\n1,2\n", "params": {"name": "a\0b"}}, 422),
        ({"files": {"table": ("a.csv", b"a,b\n1,2\n")}}, 422),
        ({"content": b"torn", "headers": {"Content-Type": "multipart/form-data; boundary=x"}}, 400),
        ({"content": b"1,2\n" * 300_000}, 413),
        ({"content": [b"1,2\n" * 1000] * 300}, 413),
    ],
    ids=["empty", "pdf", "nul", "no file", "torn form", "too long", "too long, chunked"],
)
def test_a_refused_upload_leaves_nothing_stored(client, service_db, sent, status):
    before = count_blobs(service_db)
    refused(client.post("/v1/datasets", **sent), status)
    assert ok(client.get("/v1/datasets"))["items"] == []
    assert count_blobs(service_db) == before


def test_a_form_without_a_key_is_refused_before_its_body_is_sent(service):
    url = httpx.URL(service.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(
            b"POST /v1/datasets HTTP/1.1\r\nHost: lowfold\r\nContent-Length: 900000\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\n\r\n"
        )
        assert connection.recv(12) == b"HTTP/1.1 401"


def test_twin_uploads_with_one_idempotency_key_store_one_data_set(client, connect, service_db):
    before, headers = count_blobs(service_db), {"Idempotency-Key": "nightly"}
    with ThreadPoolExecutor(3) as pool:
        ids = set(pool.map(lambda _: upload(client, headers=headers), range(3)))
    assert len(ids) == 1
    assert count_blobs(service_db) == before + 1
    other = client.post("/v1/datasets", content="a,b\n1,2\n", headers=headers)
    refused(other, 422, "idempotency_key_reused")
    assert upload(connect(), headers=headers) not in ids


def test_a_data_set_is_deleted_with_its_file_once_no_job_needs_it(client, service_db):
    before, dataset_id = count_blobs(service_db), upload(client)
    job = submit(client, dataset_id, device="cuda")
    assert job["id"] in refused(client.delete(f"/v1/datasets/{dataset_id}"), 409, "in_use")

    ok(client.post(f"/v1/jobs/{job['id']}/cancel"))
    ok(client.delete(f"/v1/datasets/{dataset_id}"), 204)
    refused(client.get(f"/v1/datasets/{dataset_id}"), 404)
    assert count_blobs(service_db) == before


@pytest.mark.parametrize("content_type", ["text/csv", "multipart/form-data; boundary=x"])
def test_an_upload_that_is_cut_off_leaves_no_blob_and_no_file(
    service, client, service_db, content_type
):
    def held():
        files = psutil.Process(service.process.pid).open_files()
        return {file.path for file in files if "lowfold-upload-" in file.path}

    before, url = count_blobs(service_db), httpx.URL(service.url)
    with socket.create_connection((url.host, url.port), timeout=30) as connection:
        connection.sendall(
            f"POST /v1/datasets HTTP/1.1\r\nHost: lowfold\r\nContent-Length: 900000\r\n"
            f"Authorization: {client.headers['authorization']}\r\nContent-Type: {content_type}\r\n"
            '\r\n--x\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
            "a,b\n1,2\n".encode()
        )
        [path] = wait_until(held, "the upload to start")
        ok(client.get("/v1/datasets"))  # A stalled upload holds nobody else up.
    wait_until(lambda: not Path(path).exists(), "the file to go", timeout=20)
    assert ok(client.get("/v1/datasets"))["items"] == []
    assert count_blobs(service_db) == before


def test_a_files_name_is_kept_as_text_and_never_used_as_a_path(client):
    name = "../=cmd|'x' \u202e.csv"
    answer = client.post("/v1/datasets", files={"file": (name, "=a,b\n@x,2\n")})
    assert ok(answer, 201)["name"] == name
    rows = client.get(f"{answer.headers['location']}/rows", headers={"Accept": "text/csv"})
    assert rows.text == '"\'=a","b"\n"\'@x",2\n'
