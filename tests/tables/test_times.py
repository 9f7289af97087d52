import io
import json
from datetime import datetime, time

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.tables.frames import frame_of, table_of
from app.tables.isolation import read_file, read_file_to_parquet
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.records import read_records
from app.tables.stored import read_stored
from lowfold.card import ModelColumn
from lowfold.client.frames import request_body, to_arrow
from lowfold.frames.columns import read_columns
from lowfold.preprocessing.categories import UNSEEN, Levels
from lowfold.spelling import offsets_name

EXPECT = {"at": "datetime"}
LOCAL = ["2024-01-01T09:00:00+09:00", "2024-01-01 09:00-0330", "2024-01-01T09:00:00Z", None]
BERLIN = pd.to_datetime(["2024-01-01 09:00", "2024-07-01 09:00", None]).tz_localize("Europe/Berlin")


def offsets(frame):
    return frame[offsets_name("at")].fillna(0).tolist()


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO())
    return file.getvalue()


def test_offsets_reach_a_frame_from_a_file_and_from_storage_but_are_no_column(tmp_path):
    path, stored = tmp_path / "upload.csv", tmp_path / "stored.parquet"
    pd.DataFrame({"x": range(4), "at": LOCAL}).to_csv(path, index=False)
    summary = read_file_to_parquet(path, stored, ReadOptions(), Limits())
    sent = read_file(path, ReadOptions(), Limits(), expect=EXPECT | {"w": "number"}, optional=["w"])
    frame = frame_of(read_stored(stored, summary.columns, expect=EXPECT))
    assert offsets(frame) == offsets(frame_of(sent)) == [9, -3.5, 0, 0]
    assert frame["at"].dt.hour.tolist()[:3] == [0, 12, 9]
    assert (
        offsets(frame_of(read_stored(stored, summary.columns, expect=EXPECT, offset=1)))[0] == -3.5
    )
    assert [column.name for column in summary.columns] == ["x", "at"]
    assert read_stored(stored, summary.columns).arrow.column_names == ["x", "at"]
    assert sent.arrow.column_names == table_of(frame).arrow.column_names == ["at"]


@pytest.mark.parametrize(
    ("cells", "hours"),
    [
        (LOCAL, [9, -3.5, 0, 0]),
        ([pd.Timestamp(text) for text in LOCAL], [9, -3.5, 0, 0]),
        (BERLIN, [1, 2, 0]),
    ],
)
def test_a_frames_offsets_are_the_same_locally_and_through_the_client(read, cells, hours):
    frame = pd.DataFrame({"at": cells})
    arrow, local = to_arrow(frame), read_columns(frame, [ModelColumn("at", "datetime")])
    with request_body(arrow) as body:
        as_json = read_records(json.loads(body)["rows"], Limits(), expect=EXPECT)
    assert offsets(local) == hours
    for sent in map(frame_of, (as_json, read(parquet(at=arrow["at"])))):
        assert offsets(sent) == hours
        assert sent["at"].equals(local["at"])


@pytest.mark.parametrize(
    "cells",
    [
        ("2020-01", "2021-04"),
        ("2020/01", "2021/04"),
        ("Jan 2020", "April 2021"),
        ("1/2020", "04/2021"),
        ("2020-Q1", "2021Q2"),
        ("Q1 2020", "q2 2021"),
    ],
)
def test_months_and_quarters_are_dates(column, cells):
    starts = [datetime(2020, 1, 1), datetime(2021, 4, 1), None]
    assert column(*cells, "NA") == ("datetime", starts)


@pytest.mark.parametrize(
    "cells", [("2010-11", "2011-12"), ("2011-10", "2012-13"), ("4711-01", "4711-02")]
)
def test_seasons_and_part_numbers_are_not_months(column, cells):
    assert column(*cells) == ("category", list(cells))


def test_a_level_matches_the_date_that_it_was_stored_as():
    levels = Levels(["2020-01", "2020-02-01 08:00:00"])
    cells = pd.Series(["2020-01-01", "2020-02-01 09:00:00+01:00", "2020-01-02"])
    assert levels.find(cells).tolist() == [0, 1, UNSEEN]


def test_times_of_day_are_text_in_every_format(read, workbook):
    times = [time(0), time(9, 30), time(23, 15)]
    sheet = [["x", "at"], *([1, datetime.combine(datetime(1899, 12, 30), t)] for t in times)]
    for content in (workbook(sheet=sheet), parquet(at=pa.array(times, pa.time32("s")))):
        assert [time.fromisoformat(row["at"]) for row in read(content).rows()] == times
