"""A download, opened by `lowfold.load`, against the service that it came from."""

import io
from dataclasses import asdict
from datetime import date, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from fastapi.testclient import TestClient

import lowfold
from app.db.migrate import migrate
from app.main import create_app
from app.settings import Settings
from app.tables.assembly import as_expected
from app.tables.cells import Reading
from app.tables.frames import frame_of, table_of
from app.tables.table import Table
from lowfold.frames.cells import read_cells
from tests.calls import PARQUET, ok
from tests.formats.record import KEY, curve, mixed
from tests.library.serving.models import PREDICTORS, database_bytes, recorded

WEIGHTS = "weights?include_training_rows=true"


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    """Today's service, on the database that 0.1.0 wrote."""
    folder = tmp_path_factory.mktemp("stored")
    (folder / "lowfold.db").write_bytes(database_bytes())
    app = create_app(Settings(data_dir=folder))
    migrate(app.state.node.db)
    with TestClient(app, headers={"Authorization": f"Bearer {KEY}"}) as client:
        yield client


@pytest.fixture
def download(api, tmp_path):
    def load(name):
        (path := tmp_path / name).write_bytes(api.get(route(name, WEIGHTS)).content)
        return lowfold.load(path)

    return load


def route(name, call):
    return f"/v1/models/{recorded(name).model_id}/{call}"


def parquet(api, path, body):
    response = api.post(path, json=body, headers={"Accept": PARQUET})
    assert response.status_code == 200, response.text
    return pd.read_parquet(io.BytesIO(response.content))


def test_a_download_states_its_length_and_checksum_and_is_what_save_writes(api, download, tmp_path):
    response = api.get(route("construction", WEIGHTS))
    download("construction").save(tmp_path / "again")
    assert response.content == (tmp_path / "again").read_bytes()
    assert int(response.headers["Content-Length"]) == len(response.content)
    assert b'"lowfold.checksum": ' + response.headers["ETag"].encode() in response.content


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_download_predicts_the_services_columns_with_gradients(name, api, download):
    expected = parquet(api, route(name, "predict?gradients=true"), recorded(name).body)
    answers = download(name).predict(recorded(name).rows, gradients=True)
    pd.testing.assert_frame_equal(answers, expected, check_dtype=False, rtol=1e-9)


@pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")
@pytest.mark.parametrize(
    ("name", "table"), [("two_targets", mixed), ("classifier", mixed), ("construction", curve)]
)
def test_a_download_evaluates_as_the_service_does(name, table, api, download):
    text = pd.concat([table(300, 0)[:10], table(30, 1)]).to_csv(index=False)
    expected = ok(api.post(route(name, "evaluate"), content=text))
    evaluation = asdict(download(name).evaluate(pd.read_csv(io.StringIO(text))))
    assert expected["n_seen_in_training"] > 0
    shown = {field: evaluation[field] for field in expected}
    pd.testing.assert_frame_equal(
        pd.json_normalize(shown), pd.json_normalize(expected), check_like=True, rtol=1e-9
    )


def test_a_download_samples_the_services_rows_under_its_conditions(api, download):
    where = {"kind": ["red", "青"], "count": {"max": 3}, "day": {"min": "2024-06-01"}}
    as_in_a_file = where | {"day": {"min": "1 June 2024"}}
    body = {"n_rows": 50, "seed": 7, "where": as_in_a_file}
    expected = parquet(api, route("mixed_generator", "sample"), body)
    rows = download("mixed_generator").sample(50, seed=7, where=where)
    pd.testing.assert_frame_equal(rows, expected, check_dtype=False, atol=2e-4)


@pytest.mark.parametrize(
    ("kind", "cells"),
    [
        ("number", [" 1.5", "-2E3", ".5", "?", "N/A", "", None, "TRUE", "inf"]),
        ("number", [True, None, False]),
        ("number", [1, "2.5", True, None]),
        ("number", [Decimal("0.1"), None]),
        ("number", [timedelta(minutes=1.5), None]),
        ("integer", ["007", "2.0", "-"]),
        ("boolean", ["Yes", "n", "TRUE", "0", "null", None]),
        ("boolean", [1.0, 0.0, np.nan]),
        ("datetime", ["2024-01-31", "2024-01-31 10:30", "1500-01-01T01:02:03.25", "NaT", None]),
        ("datetime", ["2024-01-31T23:30:00-02:00", "2024-01-31T00:00:00Z"]),
        ("datetime", [20240131.0, np.nan]),
        ("datetime", [date(2024, 1, 31), None]),
        ("datetime", pd.to_datetime(["2024-01-31 23:30:00.123456789+09:00", None])),
        ("category", [" a ", "e\u0301", "x\xa0y", "p\r\nq", "NA", "", None]),
        ("category", ["007", "7", "1.50", "10.0", "TRUE"]),
        ("category", [1.0, 2.5, -0.0, np.nan]),
        ("category", [True, 1, "x", None]),
        ("category", pd.Categorical([10, 2**60 + 1])),
        ("category", pd.to_datetime(["2024-01-31 00:00", "2024-01-31 10:30", None])),
    ],
)
def test_cells_are_read_as_the_services_reader_reads_them(kind, cells):
    column = pd.Series(cells)
    given = table_of(column.to_frame("x")).arrays["x"]
    expected = frame_of(Table({"x": as_expected("x", given, kind, Reading())}, len(column)))["x"]
    read = read_cells("x", column, kind)
    assert read.isna().tolist() == expected.isna().tolist()
    assert read.dropna().tolist() == expected.dropna().tolist()
