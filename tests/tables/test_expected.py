"""Reading with a model's column types."""

import io
import json

import numpy as np
import pytest

from app.tables import writing
from app.tables.frames import frame_of
from app.tables.limits import Limits
from app.tables.records import read_records
from app.tables.stored import read_stored, with_empty_rows
from app.tables.writing import write_parquet
from lowfold.errors import InvalidInput, TooLarge


def records(rows, **wanted):
    return read_records(rows, Limits(), **wanted)


def stored(table, **wanted):
    file = io.BytesIO()
    write_parquet(table, file)
    return read_stored(file, table.columns, **wanted)


@pytest.fixture(params=["csv", "json", "records", "stored"])
def by_every_route(request, read):
    def go(rows, **wanted):
        if request.param == "records":
            return records(rows, **wanted)
        if request.param == "json":
            return read(json.dumps(rows), **wanted)
        lines = [rows[0], *(["" if v is None else v for v in row.values()] for row in rows)]
        text = "\n".join(",".join(map(str, line)) for line in lines)
        return read(text, **wanted) if request.param == "csv" else stored(read(text), **wanted)

    return go


def test_just_the_expected_and_kept_columns_come_back_in_order(by_every_route):
    rows = [{"id": "007", "extra": "x", "b": 2, "n": 17, "a": "u"}]
    table = by_every_route(rows, expect={"a": "category", "b": "number"}, keep=["id", "n"])
    assert json.dumps(table.rows()) == '[{"a": "u", "b": 2.0, "id": "007", "n": 17}]'


def test_absent_columns_are_named(by_every_route):
    with pytest.raises(InvalidInput, match=r'"fat" and "id".*"Fat" and "FAT"'):
        by_every_route([{"Fat": 1, "FAT": 2}], expect={"fat": "number"}, keep=["id"])


def test_an_expected_integer_accepts_fractions(by_every_route):
    rows = [{"a": 1.5, "b": 2.0, "c": None}, {"a": 2, "b": 3, "c": 4}]
    frame = frame_of(by_every_route(rows, expect=dict.fromkeys("abc", "integer")))
    assert list(map(str, frame.dtypes)) == ["float64", "Int64", "Int64"]
    assert frame["a"].tolist() == [1.5, 2]
    assert frame["c"].isna().tolist() == [True, False]


@pytest.mark.parametrize(
    "codes", [["250.1", "250.10", "038.9"], ["none", "5", "20"], ["TRUE", "true", "x"]]
)
def test_a_categorys_cells_reach_the_model_as_they_were_written(by_every_route, codes):
    rows = [{"a": code} for code in codes]
    assert by_every_route(rows, expect={"a": "category"}).rows() == rows


def test_a_name_in_another_letter_case_is_matched_and_can_be_kept_too(by_every_route):
    table = by_every_route([{"Age": 3, "ID": "x"}], expect={"age": "number"}, keep=["id", "Age"])
    assert table.rows() == [{"age": 3.0, "id": "x", "Age": 3}]


@pytest.mark.parametrize(
    ("content", "column"),
    [
        ("a,b\n,\n1,2\n,\n\n , \n3,4\n,\n,\n", [None, 1, None, None, 3]),
        ("a;b;c\n1;2;3\n;\n3;4;5;\n;;\nSource: lab;;\n", [1, None, 3]),
        ('a\r\n1\r\n\r\n""\r\n \r\n3\r\n\r\n', [1, None, None, None, 3]),
        ("id,a,b\nS1,1,2\nS2,,\nS3,3,4\nS4,,\n", [1, None, 3, None]),
        ('{"a": 1}\n{}\n{"a": 3}\n', [1, None, 3]),
        ([["a", "b"], [1, 2], [], [None, " "], [3, 4], [], [" "]], [1, None, None, 3]),
    ],
)
def test_each_row_up_to_the_last_with_a_value_is_a_row_to_predict(read, workbook, content, column):
    content = workbook(data=content) if isinstance(content, list) else content
    uploaded = read(content)
    file = io.BytesIO()
    write_parquet(uploaded.with_offsets_shown(), file)
    expect = {"a": "integer"}
    later = with_empty_rows(read_stored(file, uploaded.columns, expect=expect), file, Limits())
    for table in (read(content, expect=expect), later):
        assert table.arrow["a"].to_pylist() == column


@pytest.mark.parametrize("kind", ["number", "integer", "boolean", "category", "datetime"])
def test_an_empty_cell_has_the_expected_type(by_every_route, kind):
    [column] = by_every_route([{"a": None, "b": 1}], expect={"a": kind}).columns
    assert (column.type, column.n_missing) == (kind, 1)


@pytest.mark.parametrize("kind", ["number", "integer", "boolean", "datetime"])
def test_a_cell_of_another_type_is_named(by_every_route, kind):
    with pytest.raises(InvalidInput, match='"a" has the text "tbd" in row 2'):
        by_every_route([{"a": None, "b": 1}, {"a": "tbd", "b": 2}], expect={"a": kind})


def test_a_lone_missing_word_is_a_category_where_one_is_expected(by_every_route):
    table = by_every_route([{"a": "NA", "b": 1}, {"a": "EU", "b": 2}], expect={"a": "category"})
    assert table.rows()[0] == {"a": "NA"}
    assert records([{"a": "NA"}], expect={"a": "category"}).rows() == [{"a": "NA"}]


def test_kept_cells_are_not_respelled(read):
    table = read("x,a,b\n1,1.50,NA\n2,2,5\n", expect={"x": "number"}, keep=["a", "b"])
    assert table.rows()[0] == {"x": 1.0, "a": "1.50", "b": "NA"}
    assert records([{"id": "17"}], expect={}, keep=["id"]).rows() == [{"id": "17"}]


def test_a_block_is_accepted_as_a_list_or_by_position():
    expect = {"e[0]": "number", "e[1]": "number"}
    flat = {"e[0]": 1.0, "e[1]": 2.0}
    assert records([{"e": [1, 2]}], expect=expect).rows() == [flat]
    assert records([flat], expect=expect).rows() == [flat]
    assert records([{"e": None}], expect=expect).rows() == [dict.fromkeys(flat)]
    assert records([{"e": [1, 2, 3]}], expect=expect).warnings[0].code == "unused_positions"
    with pytest.raises(InvalidInput, match="needs a list of 2 numbers"):
        records([{"e": [1]}], expect=expect)


def test_records_keep_long_integers_and_obey_the_limits():
    rows = [{"a": 2**53 + 1}, {}]
    assert records(rows, expect={"a": "integer"}).rows() == [rows[0], {"a": None}]
    with pytest.raises(TooLarge):
        read_records(rows, Limits(max_cells=1), expect={"a": "number"})


@pytest.mark.parametrize(("offset", "limit"), [(0, None), (3, 6), (4, 4), (9, 5), (50, 5), (2, 0)])
def test_a_page_of_a_stored_table_is_that_slice(monkeypatch, offset, limit):
    monkeypatch.setattr(writing, "GROUP_CELLS", 1)
    monkeypatch.setattr(writing, "LEAST_GROUP_ROWS", 4)
    table = records([{"n": n, "n.x": -n, "e": [n, 0.5]} for n in range(10)])
    page = stored(table, offset=offset, limit=limit)
    assert page.rows() == table.rows()[offset:][:limit]
    assert [column.block for column in page.columns] == [None, None, "e", "e"]


def test_a_stored_tables_numbers_are_held_once(read, monkeypatch):
    monkeypatch.setattr(writing, "group_rows", lambda _: 2)
    whole = read("a,n,b\n0.5,1,NA\n1.5,2,2.5\n2.5,3,3.5\n")
    table = stored(whole, expect={"a": "number", "n": "integer", "b": "number"})
    frame = frame_of(table)
    assert frame.equals(frame_of(whole))
    assert np.shares_memory(frame["b"].to_numpy(), table.arrays["b"])
