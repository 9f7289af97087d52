"""What users stored with any release opens whole, and gives the answers that it gave then."""

import json
import lzma
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

import app.tasks.registry  # noqa: F401  (It imports every stored part.)
from lowfold import storage
from tests import stack
from tests.calls import ok
from tests.formats.record import KEY, ask

VERSIONS = sorted(Path(__file__).parent.glob("version_*"))


def unpacked(folder, into):
    (path := into / "lowfold.db").write_bytes(
        lzma.decompress((folder / "lowfold.db.xz").read_bytes())
    )
    return path


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def stored(request, tmp_path_factory):
    data_dir = unpacked(request.param, tmp_path_factory.mktemp("stored")).parent
    with (
        stack.serve(data_dir, {"LOWFOLD_DATA_DIR": str(data_dir)}, workers=0) as server,
        server.client(KEY) as client,
    ):
        yield client, json.loads((request.param / "answers.json").read_text(encoding="utf-8"))


def assert_holds(found, expected, where):
    """An object may have gained fields. Numbers may differ by another machine's rounding."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(found[name], value, f"{where} {name}")
    elif isinstance(expected, list):
        for own, value in zip(found, expected, strict=True):
            assert_holds(own, value, where)
    elif isinstance(expected, float):
        tolerance = 2e-4 if "/sample" in where else 1e-7
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance), where
    else:
        assert found == expected, where


def test_the_same_calls_get_the_same_answers(stored):
    client, answers = stored
    assert sum(path.endswith(("/predict", "/sample")) for path, _, _ in answers) >= 10
    for path, body, expected in answers:
        assert_holds(ask(client, path, body), expected, path)


def test_every_job_still_has_its_findings_and_every_model_exports(stored):
    client, _ = stored
    jobs = ok(client.get("/v1/jobs"))["items"]
    assert len(jobs) >= 11
    for job in jobs:
        assert ok(client.get(f"/v1/jobs/{job['id']}/findings"))["summary"]
        if job["model_id"]:
            assert client.get(f"/v1/models/{job['model_id']}/onnx").status_code == 200


def test_the_newest_database_holds_every_kind_of_stored_part(tmp_path):
    assert VERSIONS[-1].name == f"version_{storage.FORMAT_VERSION}"
    with closing(sqlite3.connect(unpacked(VERSIONS[-1], tmp_path))) as database:
        chunks = b"".join(own for (own,) in database.execute("SELECT data FROM chunks"))
    kinds = {own.decode() for own in re.findall(rb'"kind": "(\w+)"', chunks)}
    # No small log makes a policy need a correction, which is a view and a network.
    assert set(storage._CLASSES) - kinds <= {"correction"}
