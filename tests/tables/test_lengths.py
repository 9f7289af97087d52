"""Lists and traces of unequal length, through each of the service's three readers."""

import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from app.tables.assembly import Wanted
from app.tables.formats import parse_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from app.tables.records import read_records
from app.tables.stored import read_for_model
from app.tables.writing import write_parquet
from lowfold.errors import InvalidInput, TooLarge
from lowfold.frames.lengths import next_columns

LISTED = [[f"{channel}[{i}]" for i in range(3)] for channel in "ab"]
WIDE = [[f"{channel}_{i}" for i in range(3)] for channel in "ab"]


def saved(rows, write=pq.write_table):
    write(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


@pytest.fixture(params=["records", "file", "stored"])
def ask(request, tmp_path):
    """Read rows for a model of these channels, which may or may not end early."""

    def ask(rows, channels, may_end_early=True):
        expect = {name: "number" for channel in channels for name in channel}
        wanted = Wanted(expect, padded=channels if may_end_early else ())
        if request.param == "records":
            return read_records(rows, Limits(), expect=expect, padded=wanted.padded)
        if request.param == "file":
            (path := tmp_path / "upload").write_bytes(saved(rows))
            return parse_file(path, tmp_path, ReadOptions(), Limits(), wanted)
        uploaded = read_records(rows, Limits())
        write_parquet(uploaded, file := io.BytesIO())
        return read_for_model(file, uploaded.columns, Limits(), wanted)

    return ask


@pytest.mark.parametrize(
    "write", [saved, json.dumps, lambda rows: saved(rows, feather.write_feather)]
)
def test_an_upload_pads_lists_to_the_longest_and_says_so(read, write):
    table = read(write([{"e": cell} for cell in ([1], None, [2, None, 4], [5, 6])]))
    assert table.arrow.to_pydict() == {
        "e[0]": [1, None, 2, 5],
        "e[1]": [None, None, None, 6],
        "e[2]": [None, None, 4, None],
    }
    assert [column.padded for column in table.columns] == [False, True, True]
    [warning] = table.warnings
    assert warning.code == "padded_lists" and '"e" has lists of 1 to 3' in warning.message


@pytest.mark.parametrize(
    ("limits", "code"),
    [
        (Limits(max_columns=15_000), "too_many_columns"),
        (Limits(max_cells=15_000_000), "too_many_cells"),
    ],
)
def test_long_lists_meet_the_limits_together_before_any_is_padded(limits, code):
    rows = [{"a": [1], "b": [1]}] * 999 + [{"a": [1] * 10_000, "b": [1] * 10_000}]
    tracemalloc.start()
    try:
        with pytest.raises(TooLarge, match='"b" has a list of 10,000 numbers in row 1000') as error:
            read_records(rows, limits)
        assert tracemalloc.get_traced_memory()[1] < 1000 * 10_000
    finally:
        tracemalloc.stop()
    assert error.value.code == code


def test_short_traces_are_read_as_if_they_ended_in_empty_cells(ask):
    def cells(rows, channels):
        table = ask(rows, channels)
        assert not table.warnings
        return [[row[name] for names in channels for name in names] for row in table.rows()]

    first, second = [1, 2, None, 3, None, None], [4, None, None, 5, 6, 7]
    rows = [{"a": [1, 2], "b": [3]}, {"a": [4], "b": [5, 6, 7]}]
    assert cells(rows, LISTED) == [first, second]
    assert cells(rows[:1], LISTED) == [first]
    assert cells([{"b_0": 3.0, "A_1": 2.0, "a_0": 1.0}], WIDE) == [first]


@pytest.mark.parametrize(
    ("row", "channels", "lacked"),
    [
        ({"a": [1, 2, 3]}, LISTED, r'"b\[0\]"'),
        ({"a_0": 1, "a_1": 2}, WIDE, 'columns "b_0"'),
        ({"a_0": 1, "a_2": 2, "b_0": 3}, WIDE, 'column "a_1"'),
        ({"a_1": 1, "a_2": 2, "b_0": 3}, WIDE, 'column "a_0"'),
    ],
)
def test_a_trace_may_lack_only_its_end(ask, row, channels, lacked):
    with pytest.raises(InvalidInput, match=lacked):
        ask([row], channels)


@pytest.mark.parametrize(
    ("rows", "channels"),
    [
        ([{"a": [1, 2, 3]}, {"a": [1, 2]}], LISTED[:1]),
        ([{"a": [1, 2]}], LISTED[:1]),
        ([{"a_0": 1, "a_1": 2}], WIDE[:1]),
    ],
)
def test_any_other_model_refuses_short_rows_even_once_they_are_stored(ask, rows, channels):
    with pytest.raises(InvalidInput, match=r'a list of 2 numbers|"a\[2\]"|"a_2"'):
        ask(rows, channels, may_end_early=False)


@pytest.mark.parametrize(
    ("row", "channels"),
    [({"a": [1, 2, 3, 4]}, LISTED[:1]), ({f"a_{i}": i + 1.0 for i in range(5)}, WIDE[:1])],
)
def test_a_longer_trace_is_cut_with_one_warning(ask, row, channels):
    table = ask([row], channels)
    assert list(table.rows()[0].values()) == [1, 2, 3]
    assert [warning.code for warning in table.warnings] == ["unused_positions"]


def test_the_column_after_a_channel_keeps_its_step_and_its_zeros():
    channels = [["ch2_t08", "ch2_t09"], ["x_098", "x_099"], ["990 ms", "995 ms"]]
    assert next_columns(channels) == ["ch2_t10", "x_100", "1000 ms"]


def test_a_word_in_a_list_is_refused_with_its_row():
    with pytest.raises(InvalidInput, match='"n/a" in row 3'):
        read_records([{"a": [1]}, {}, {"a": [2, "n/a"]}], Limits())
