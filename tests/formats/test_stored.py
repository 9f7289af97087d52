"""What users stored with any release opens whole, and gives the answers that it gave then."""

import json
import lzma
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
import pytest
from fastapi.testclient import TestClient
from sqlalchemy import MetaData

from app.auth.service import DEFAULT_WORKSPACE, create_key, new_secret
from app.db.engine import Database
from app.db.migrate import migrate
from app.main import create_app
from app.settings import Settings
from lowfold import storage
from tests.calls import ok, refused
from tests.conftest import BACKENDS
from tests.formats.record import KEY, ask

VERSIONS = sorted(
    Path(__file__).parent.glob("version_*"), key=lambda folder: int(folder.name.partition("_")[2])
)


def unpacked(folder, into):
    (path := into / "lowfold.db").write_bytes(
        lzma.decompress((folder / "lowfold.db.xz").read_bytes())
    )
    return path


def copy_to_postgres(path, url):
    """Give an empty database the file's rows, in the schema of the release that wrote them."""
    db = Database(Settings(database_url=url))
    with closing(sqlite3.connect(path)) as source, psycopg.connect(url) as target:
        [(revision,)] = source.execute("SELECT version_num FROM alembic_version")
        migrate(db, revision)
        (schema := MetaData()).reflect(db.engine)
        db.engine.dispose()
        target.execute("SET TIME ZONE 'UTC'")  # SQLite's times name no zone.
        target.execute("DELETE FROM alembic_version")
        for table in schema.sorted_tables:
            names = ", ".join(f'"{column.name}"' for column in table.columns)
            with target.cursor().copy(f"COPY {table.name} ({names}) FROM STDIN") as copy:
                for row in source.execute(f"SELECT {names} FROM {table.name}"):
                    copy.write_row(row)


@pytest.fixture(scope="module", params=VERSIONS, ids=lambda folder: folder.name)
def version(request):
    return request.param


@pytest.fixture(scope="module", params=BACKENDS)
def stored(request, version, tmp_path_factory):
    """A client of a service that has migrated the version's database, and the recorded answers."""
    path = unpacked(version, tmp_path_factory.mktemp("stored"))
    url = None
    if request.param == "postgres":
        copy_to_postgres(path, url := request.getfixturevalue("new_postgres_database")())
        path.unlink()
    api = create_app(Settings(data_dir=path.parent, database_url=url))
    migrate(api.state.node.db)
    with TestClient(api, headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client, json.loads((version / "answers.json").read_text(encoding="utf-8"))


def assert_holds(answer, expected, where):
    """An object may have gained fields. Numbers may differ by another machine's rounding."""
    if isinstance(expected, dict):
        for name, value in expected.items():
            assert_holds(answer[name], value, f"{where} {name}")
    elif isinstance(expected, list):
        for item, value in zip(answer, expected, strict=True):
            assert_holds(item, value, where)
    elif isinstance(expected, float):
        tolerance = 2e-4 if "/sample" in where else 1e-7
        assert answer == pytest.approx(expected, rel=tolerance, abs=tolerance), where
    else:
        assert answer == expected, where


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
            graph = f"/v1/models/{job['model_id']}/onnx?include_training_rows=true"
            exported = client.get(graph)
            assert (
                exported.status_code == 200 or 'reads "text" as text' in exported.json()["detail"]
            )


@pytest.mark.parametrize("version", VERSIONS[:1], ids=["version_1"], indirect=True)
def test_a_construction_of_the_first_release_keeps_its_architecture(stored):
    client, _ = stored
    [job] = [job for job in ok(client.get("/v1/jobs"))["items"] if job["task"] == "construction"]
    size = ok(client.get(f"/v1/jobs/{job['id']}"))["result"]["architecture"]
    assert size["network"] == "construction" and size["sub_networks"]["pairing"]["n_nonzero"] > 0
    findings = ok(client.get(f"/v1/jobs/{job['id']}/findings"))
    assert f"weights in {size['depth']} layers" in findings["summary"][-1]


@pytest.mark.parametrize("version", VERSIONS[:1], ids=["version_1"], indirect=True)
@pytest.mark.parametrize("file", ["weights", "onnx"])
def test_a_model_that_holds_rows_takes_a_full_key_and_the_flag(stored, file):
    client, _ = stored
    models = ok(client.get("/v1/models"))["items"]
    assert all(model["holds_training_rows"] for model in models)
    create_key(client.app.state.node.db, DEFAULT_WORKSPACE, secret := new_secret(), read_only=True)
    read_only = {"Authorization": f"Bearer {secret}"}
    path, flag = f"/v1/models/{models[0]['id']}/{file}", {"include_training_rows": True}
    for refusal, remedy in (
        (client.get(path), "include_training_rows=true"),
        (client.get(path, headers=read_only), "full key"),
        (client.get(path, headers=read_only, params=flag), "full key"),
    ):
        refused(refusal, 403, "holds_training_rows")
        assert remedy in refusal.json()["detail"]
    assert client.get(path, params=flag).status_code == 200


def test_the_newest_database_holds_every_kind_of_stored_part(tmp_path):
    assert VERSIONS[-1].name == f"version_{storage.FORMAT_VERSION}"
    with closing(sqlite3.connect(unpacked(VERSIONS[-1], tmp_path))) as database:
        chunks = b"".join(chunk for (chunk,) in database.execute("SELECT data FROM chunks"))
    kinds = {kind.decode() for kind in re.findall(rb'"kind": "(\w+)"', chunks)}
    # No small log makes a policy need a correction, which is a transform and a network.
    ours = {kind for kind, cls in storage._CLASSES.items() if cls.__module__.startswith("lowfold.")}
    assert ours - kinds <= {"correction"}
