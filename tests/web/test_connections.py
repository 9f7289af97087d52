"""Clients that stall, clients that are only slow, and keys that are revoked meanwhile."""

import json
import time
from contextlib import suppress
from http.client import HTTPResponse
from pathlib import Path

import pytest

from app.auth.records import Key
from app.auth.service import revoke_key
from app.jobs import lifecycle
from tests.calls import PARQUET, events, ok
from tests.stack import wait_until

FORM = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'


def answer(connection):
    (response := HTTPResponse(connection)).begin()
    return response


def problem(connection):
    response = answer(connection)
    return response.status, json.loads(response.read())["code"]


def held_files(api):
    """Return the temporary files that have a name, and those that are only open."""
    paths = list(api.temporary.iterdir())
    for link in Path("/proc/self/fd").glob("*"):
        with suppress(FileNotFoundError):
            paths.append(link.readlink())
    return [path for path in paths if path.is_relative_to(api.temporary)]


def test_half_sent_requests_time_out_and_leave_no_file(api):
    silent, line, header = api.connect(), api.connect(), api.connect()
    line.sendall(b"GET /hea")
    header.sendall(b"GET /healthz HTTP/1.1\r\nHos")
    second = api.begin("GET /healthz")
    answer(second).read()
    second.sendall(b"GET /hea")
    bodies = []
    for path, headers, sent in [
        ("jobs", ["Content-Length: 100"], b"{"),
        ("datasets", ["Content-Length: 9000000"], b"1,2\n" * 500_000),
        ("datasets", ["Transfer-Encoding: chunked"], b"4\r\na,b\n\r\n"),
        (
            "datasets",
            ["Content-Length: 9000000", "Content-Type: multipart/form-data; boundary=b"],
            FORM + b"1,2\n" * 500_000,
        ),
    ]:
        bodies.append(api.begin(f"POST /v1/{path}", *headers))
        bodies[-1].sendall(sent)
    wait_until(lambda: held_files(api), "the uploads to reach the disk")

    assert silent.recv(1) == b""
    for connection in (line, header, second, *bodies):
        assert problem(connection) == (408, "request_stalled")
        assert connection.recv(1) == b""
    wait_until(lambda: not held_files(api), "the files to go", timeout=20)


def test_a_head_that_trickles_in_for_ever_times_out(api):
    connection = api.connect()
    connection.sendall(b"GET /healthz HTTP/1.1\r\nHost: ")
    with pytest.raises(ConnectionError):
        for _ in range(300):
            connection.sendall(b"a")
            time.sleep(0.1)


def test_a_download_that_is_not_read_is_cut_and_its_file_closed(api):
    response = answer(api.begin(f"GET /v1/datasets/{api.table(10_000)}/rows", "Accept: text/csv"))
    assert held_files(api)
    wait_until(lambda: not held_files(api), "the file to be closed", timeout=20)
    with pytest.raises(ConnectionResetError):
        response.read()


def test_slow_transfers_held_answers_and_quiet_streams_are_not_cut(api):
    job, rows = f"/v1/jobs/{api.queued_job()}", f"/v1/datasets/{api.table(20_000)}/rows"
    held, stream = api.begin(f"GET {job}", "Prefer: wait=2"), api.begin(f"GET {job}/events")
    download = answer(api.begin(f"GET {rows}", f"Accept: {PARQUET}"))
    upload = api.begin("POST /v1/datasets", "Content-Length: 164")
    upload.sendall(b"a,b\n")
    received = b""
    for _ in range(40):
        upload.sendall(b"1,2\n")
        received += download.read(40_000)
        time.sleep(0.05)

    assert received + download.read() == api.client.get(rows, headers={"Accept": PARQUET}).content
    assert json.loads(answer(upload).read())["n_rows"] == 40
    assert json.loads(answer(held).read())["status"] == "queued"
    ok(api.client.post(f"{job}/cancel"))
    *_, (_, ended) = events(answer(stream).read().decode().splitlines())
    assert ended["status"] == "cancelled"


def test_a_client_may_rest_longer_after_reading_much_at_once(api):
    rows = f"GET /v1/datasets/{api.table(60_000)}/rows"
    download = answer(api.begin(rows, f"Accept: {PARQUET}"))
    download.read(7 * 2**20)
    time.sleep(2 * api.stall_seconds)
    assert download.read().endswith(b"PAR1")


@pytest.mark.parametrize("job_ends", [False, True])
def test_a_revoked_key_hears_no_more_of_a_job(api, job_ends):
    job_id = api.queued_job()
    held = api.begin(f"GET /v1/jobs/{job_id}", "Prefer: wait=60")
    stream = answer(api.begin(f"GET /v1/jobs/{job_id}/events"))
    assert stream.readline() == b"event: snapshot\n" and b"queued" in stream.readline()
    time.sleep(0.2)

    revoke_key(api.db, api.key_id)
    if job_ends:
        with api.db.read() as session:
            workspace_id = session.get(Key, api.key_id).workspace_id
        lifecycle.cancel(api.db, workspace_id, job_id)
    assert problem(held) == (401, "invalid_key")
    assert stream.read().strip() == b""


def test_a_revoked_keys_download_is_cut_though_its_client_reads_on(api):
    rows = f"GET /v1/datasets/{api.table(40_000)}/rows"
    download = answer(api.begin(rows, f"Accept: {PARQUET}"))
    revoke_key(api.db, api.key_id)
    with pytest.raises(ConnectionResetError):
        while download.read(2**18):
            time.sleep(0.03)
