"""One table and seed give the same model locally and in the service."""

import datetime as dt
import io
import json

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import lowfold
from app.tables.assembly import Wanted
from app.tables.formats import parse_file
from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.stored import read_stored
from app.tables.writing import write_parquet
from app.tasks.contract import Source, Work
from app.tasks.registry import TASKS
from lowfold.card import ModelColumn
from lowfold.client.frames import to_arrow, with_roles
from lowfold.serving.loading import LoadedModel
from tests.library.tables import wavy


def untidy(n_rows):
    random, rows = np.random.default_rng(1), np.arange(n_rows)
    numbers = wavy(n_rows)
    hours = pd.to_timedelta(random.integers(0, 20_000, n_rows), unit="h")
    frame = pd.DataFrame(
        {
            "shop": random.choice(["north", " north", "süd", "NA", None], n_rows),
            "a": numbers.a.mask(rows % 9 == 0),
            "row id": random.permutation(n_rows).astype(object),
            "size": pd.Categorical(random.choice([3, 1, 2], n_rows)),
            "b": numbers.b.astype("float32"),
            "zip": random.choice([101, 202, 303], n_rows),
            "sold": (pd.Timestamp("2023-01-01", tz="Asia/Tokyo") + hours).where(rows % 11 > 0),
            "paid": (pd.Timestamp("2023-01-01") + hours).strftime("%Y-%m-%dT%H:%M+02:00"),
            "batch": random.choice(["2024-01-31T08:00", "2024-02-29T08:00", "n/a"], n_rows),
            "quarter": pd.Categorical(pd.period_range("2020", periods=3, freq="Q")[rows % 3]),
            "shift": [dt.time(hour) for hour in random.choice([6, 14], n_rows)],
            "month": pd.period_range("2020-01", periods=n_rows, freq="M"),
            "count": pd.array(random.choice([1, 2, 5, None], n_rows), dtype="Int16"),
            "open": random.choice([True, False, None], n_rows),
            "mixed": [[1, 2.5, "3", "n/a"][i] for i in random.integers(0, 4, n_rows)],
            "note": [f"note {i}" for i in rows],
            "vector": list(random.normal(size=(n_rows, 2))),
            "empty": np.nan,
            "unwanted": numbers.y,
        }
    )
    beside = {"w": random.integers(0, 9, n_rows), "g": [f"g{i // 3}" for i in rows]}
    return frame, numbers.y.mask(rows == 5), beside


def run_job(frame, folder, **fields):
    """Upload the frame as the client does, store it, and run the task as a worker does."""
    frame, fields = with_roles(frame, fields)
    pq.write_table(to_arrow(frame), folder / "upload")
    table = parse_file(folder / "upload", folder, ReadOptions(), Limits(), Wanted(), None)
    write_parquet(table, stored := io.BytesIO())

    def read(types):
        return frame_of(read_stored(io.BytesIO(stored.getvalue()), table.columns, expect=types))

    task = TASKS[fields["task"]]
    spec = task.check(
        task.spec(dataset_id="any", **fields), Source(table.n_rows, table.columns, read)
    )
    return task.run(spec, Work(table.columns, read, "cpu", lambda progress: None))


@pytest.mark.filterwarnings("ignore::lowfold.LowfoldWarning")
@pytest.mark.parametrize(
    ("kind", "task", "n_rows", "settings"),
    [
        (lowfold.Regressor, "regression", 90, {"time": "month", "confidence": 0.8}),
        (lowfold.Classifier, "classification", 40, {"risk_curve": False, "smoothness": 1}),
    ],
)
def test_an_untidy_table_gives_a_jobs_weights_result_and_warnings(
    kind, task, n_rows, settings, tmp_path
):
    X, y, beside = untidy(n_rows)
    if task == "classification":
        y = y.map(lambda value: "high" if value > 0.3 else "low", na_action="ignore")
    columns = {"categorical": ["zip", "batch"], "exclude": ["unwanted"]}
    settings = {"effort": "fast", **columns, **settings}
    roles = {"target": "y", "weight": "sample_weight", "group": "groups"}
    table = X.assign(y=y, sample_weight=beside["w"], groups=beside["g"])
    job = run_job(table, tmp_path, task=task, seed=7, **roles, **settings)

    with pytest.warns(lowfold.LowfoldWarning) as caught:
        model = kind(random_state=7, device="cpu", **settings).fit(X, y, *beside.values())
    assert model.result_ == json.loads(job.result.model_dump_json())
    assert [(w.message.code, str(w.message)) for w in caught] == [
        (notice.code, notice.message) for notice in job.warnings
    ]
    assert {"id_columns", "empty_columns", "zero_weights"} <= {n.code for n in job.warnings}
    assert ModelColumn("paid", "datetime") in job.model.card.columns
    model.save(tmp_path / "local")
    LoadedModel(job.model).save(tmp_path / "remote")
    assert (tmp_path / "local").read_bytes() == (tmp_path / "remote").read_bytes()

    answers = lowfold.load(tmp_path / "local").predict(X.assign(month=X.month.dt.to_timestamp()))
    if task == "regression":
        assert np.array_equal(model.predict(X), answers["value"])
        assert np.array_equal(model.predict_interval(X), answers[["lower", "upper"]])
    else:
        assert np.array_equal(model.predict(X), answers["label"])
        assert np.array_equal(model.predict_proba(X), answers.filter(like="probability"))


@pytest.mark.parametrize(
    ("kind", "task"), [(lowfold.Regressor, "regression"), (lowfold.Classifier, "classification")]
)
def test_the_parameters_are_a_specs_settings_with_its_defaults(kind, task):
    spec = TASKS[task].spec(task=task, dataset_id="any", target="y").model_dump()
    for name in ("task", "dataset_id", "name", "target", "weight", "group"):
        del spec[name]
    spec["random_state"] = spec.pop("seed")
    assert not any(spec.pop("constraints").values())
    parameters = kind().get_params()
    assert parameters.pop("constraints") is None
    assert {name: list(v) if v == () else v for name, v in parameters.items()} == spec
