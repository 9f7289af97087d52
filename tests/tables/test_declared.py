"""Parquet and Feather, as pandas, Spark, polars and databases write them."""

import gzip
import io
import warnings
from datetime import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

from app.tables.isolation import read_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions


def parquet(columns, **options):
    table = pa.Table.from_pandas(columns) if isinstance(columns, pd.DataFrame) else columns
    pq.write_table(pa.table(table), file := io.BytesIO(), **options)
    return file.getvalue()


def ipc(columns, new=pa.ipc.new_file, compression=None):
    table = pa.Table.from_pandas(columns) if isinstance(columns, pd.DataFrame) else columns
    table, options = pa.table(table), pa.ipc.IpcWriteOptions(compression=compression)
    with new(file := io.BytesIO(), table.schema, options=options) as writer:
        writer.write_table(table, max_chunksize=2)
    return file.getvalue()


def stream(columns, compression=None):
    return ipc(columns, pa.ipc.new_stream, compression)


def kinds(table):
    return [column.type for column in table.columns]


def test_every_kind_of_feather_gives_the_table_that_parquet_does(read):
    columns = {
        "x": [0.1, None, 3.0],
        "site": pa.array(["7", "8", "7"]).dictionary_encode(),
        "note": ["a", "NA", None],
        "day": [datetime(2024, 1, 31, 12)] * 3,
    }
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        pyarrow.feather.write_feather(pa.table(columns), first := io.BytesIO(), version=1)
    files = [
        write(columns, compression=c) for write in (ipc, stream) for c in (None, "lz4", "zstd")
    ]
    expected = read(parquet(columns))
    for content in (*files, gzip.compress(files[0]), first.getvalue()):
        table = read(content, format="feather")
        assert (table.rows(), table.columns) == (expected.rows(), expected.columns)


def test_the_string_views_of_polars_are_text(read):
    views = pa.array(["a", "b" * 30, None], pa.string_view())
    levels = pa.DictionaryArray.from_arrays(pa.array([1, 0, 1], pa.uint32()), views[:2])
    table = read(ipc({"plain": views, "levels": levels}))
    assert table.arrow.to_pydict() == {"plain": views.to_pylist(), "levels": levels.to_pylist()}


@pytest.mark.parametrize("write", [ipc, stream])
def test_feather_is_held_to_the_limits(read, refusal, write):
    content = write({"a": np.ones(6), "e": [[1.0] * 3] * 6}, compression="zstd")
    assert read(content, limits=Limits(max_cells=24, max_rows=6)).n_rows == 6
    assert refusal(content, limits=Limits(max_cells=23)).code == "too_many_cells"
    assert refusal(content, limits=Limits(max_rows=5)).code == "too_many_rows"
    assert refusal(content, limits=Limits(max_columns=1)).code == "too_many_columns"
    assert refusal(content[:-30]).code == "damaged_file"
    repeated = write({"a": pa.DictionaryArray.from_arrays(np.zeros(50, "i4"), ["x" * 10_000])})
    error = refusal(repeated, limits=Limits(max_decompressed_bytes=499_999))
    assert error.code == "too_large_decompressed"


def test_text_whose_offsets_leave_its_buffer_is_damaged(refusal):
    content, offsets = ipc({"a": ["abc", "defg"]}), np.array([0, 3, 7], "i4").tobytes()
    false = np.array([0, 4000, 7], "i4").tobytes()
    assert refusal(content.replace(offsets, false)).code == "damaged_file"


def test_the_times_of_spark_are_exact_in_every_year(read):
    moments = [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2024, 1, 31, 1, 2, 3, 456789)]
    content = parquet({"t": moments}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert read(content).arrow["t"].to_pylist() == moments


@pytest.mark.parametrize("write", [parquet, ipc])
def test_a_categorical_of_any_type_is_a_category(read, write):
    frame = pd.DataFrame({"n": [10, 20, 10], "x": [1.5, None, 2.5]}).astype("category")
    for content in (write(frame), write(pa.Table.from_pandas(frame).replace_schema_metadata())):
        expected = {"n": ["10", "20", "10"], "x": ["1.5", None, "2.5"]}
        assert read(content).arrow.to_pydict() == expected


@pytest.mark.parametrize("write", [parquet, ipc])
def test_a_period_is_the_date_on_which_it_starts(read, write):
    frequencies = ["Y", "Y-JUN", "Q", "Q-FEB", "M", "2M", "W", "W-WED", "D", "h", "min", "s", "ms"]
    cells = ["2024-01-10 13:05:07.5", "1960-07-01", None]
    frame = pd.DataFrame({name: pd.PeriodIndex(cells, freq=name) for name in frequencies})
    starts = {name: [*frame[name][:2].dt.start_time, None] for name in frame}
    assert read(write(frame)).arrow.to_pydict() == starts


def test_the_reading_process_knows_the_types_of_pandas_without_importing_it(tmp_path):
    columns = {"month": pd.period_range("2024-01", periods=2, freq="M")}
    frame = pd.DataFrame(columns | {"bin": pd.cut([1, 5], [0, 2.5, 10])})
    (path := tmp_path / "frame").write_bytes(ipc(frame))
    assert read_file(path, ReadOptions(), Limits()).rows() == [
        {"month": "2024-01-01T00:00:00", "bin": "(0, 2.5]"},
        {"month": "2024-02-01T00:00:00", "bin": "(2.5, 10]"},
    ]


@pytest.mark.parametrize("write", [parquet, ipc])
def test_a_named_index_is_a_column_and_unnamed_levels_are_row_numbers(read, write):
    frame = pd.DataFrame({"y": [0.5, 1.5, 2.5]}, pd.RangeIndex(1990, 1993, name="year"))
    table = read(write(frame))
    assert table.arrow["year"].to_pylist() == [1990, 1991, 1992] and not table.row_numbers
    joined = pd.concat([frame.reset_index(drop=True)] * 2, keys=["first", "second"])
    assert [column.row_numbers for column in read(write(joined)).columns] == [False, True, True]


def test_decimals_and_unsigned_integers_stay_distinct_or_say_that_they_did_not(read):
    def decimals(*texts):
        return pa.array(map(Decimal, texts), pa.decimal128(38, 18))

    columns = {
        "id": decimals("12345678901234567", "12345678901234568"),
        "price": decimals("1.10", "3"),
        "hash": pa.array([2**64 - 1, 2**64 - 2], pa.uint64()),
        "fine": decimals("1", "1.000000000000000001"),
    }
    table = read(parquet(columns))
    assert kinds(table) == ["integer", "number", "category", "number"]
    assert [column.n_distinct for column in table.columns] == [2, 2, 2, 1]
    assert ['"fine"' in n.message for n in table.warnings if n.code == "numbers_rounded"] == [True]


def test_an_interval_is_seconds_unless_it_has_months(read, refusal):
    def intervals(*cells):
        return ipc({"wait": pa.array(cells, pa.month_day_nano_interval())})

    table = read(intervals((0, 1, 5 * 10**8), None, (0, 0, -(10**9))))
    assert table.arrow["wait"].to_pylist() == [86400.5, None, -1]
    assert "months" in refusal(intervals((1, 0, 0))).detail


def test_a_date_past_the_calendar_is_refused(refusal):
    assert '"t"' in refusal(ipc({"t": pa.array([2**62], pa.timestamp("s"))})).detail
