import gzip
import io
import json
import pickle
import zipfile
from datetime import UTC, date, datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.tables.limits import Limits

ROWS = [
    {"fat": 0.1 + 0.2, "site": "NA", "n": 3, "ok": True, "day": "2024-01-31T12:30:00"},
    {"fat": 1.25e-12, "site": "EU", "n": None, "ok": False, "day": "2024-02-01T00:00:00"},
]
NATIVE = [row | {"day": datetime.fromisoformat(row["day"])} for row in ROWS]


def parquet(columns):
    output = io.BytesIO()
    pq.write_table(pa.table(columns), output)
    return output.getvalue()


def npy(array):
    output = io.BytesIO()
    np.save(output, array)
    return output.getvalue()


def zipped(name):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w") as archive:
        archive.writestr(name, "a\n1\n")
    return output.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_gives_the_same_table(read, workbook, pack):
    frame = pd.DataFrame(NATIVE)
    files = [
        frame.to_csv(index=False).encode(),
        frame.to_csv(index=False, sep="\t").encode(),
        json.dumps(ROWS, indent=1).encode("utf-16"),
        json.dumps({"rows": ROWS}).encode(),
        "\r\n".join(map(json.dumps, ROWS)).encode(),
        parquet(pa.Table.from_pylist(NATIVE)),
        workbook(data=[list(ROWS[0]), *(row.values() for row in NATIVE)]),
    ]
    for content in files:
        table = read(pack(content))
        assert table.rows() == ROWS
        kinds = [column.type for column in table.columns]
        assert kinds == ["number", "category", "integer", "boolean", "datetime"]


def test_an_npy_file_has_numbered_columns(read):
    matrix = np.array([[1.5, np.nan], [2, 3]], dtype=">f4", order="F")
    assert read(npy(matrix)).arrow.to_pydict() == {"column_1": [1.5, 2], "column_2": [None, 3]}
    assert read(npy(np.arange(2))).rows() == [{"column_1": 0}, {"column_1": 1}]
    records = np.array([(1, "x")], dtype=[("a", "i2"), ("b", "U3")])
    assert read(npy(records)).rows() == [{"a": 1, "b": "x"}]


def test_parquet_types_come_down_to_five_without_loss(read):
    columns = {
        "half": pa.array([np.float16(0.5)]),
        "money": [Decimal("1.10")],
        "huge": pa.array([2**64 - 1], pa.uint64()),
        "level": pa.array(["1"]).dictionary_encode(),
        "day": [date(2024, 1, 31)],
        "zoned": pa.array([datetime(2024, 1, 31, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
        "nothing": [None],
    }
    day = "2024-01-31T00:00:00"
    [row] = read(parquet(columns)).rows()
    assert list(row.values()) == [0.5, 1.1, str(2**64 - 1), "1", day, day, None]


def test_a_struct_in_parquet_is_refused_unless_it_is_not_needed(read, refusal):
    content = parquet({"meta": [{"a": 1, "b": 2}], "x": [1.5]})
    assert '"meta"' in refusal(content).detail
    assert read(content, expect={"x": "number"}).rows() == [{"x": 1.5}]


@pytest.mark.parametrize("write", [parquet, lambda c: json.dumps(pa.table(c).to_pylist())])
def test_equal_lists_of_numbers_become_a_block(read, write):
    table = read(write({"e": [[1, 2], None, [3, None]], "y": [1, 2, 3]}))
    assert [(c.name, c.type, c.block) for c in table.columns] == [
        ("e[0]", "number", "e"),
        ("e[1]", "number", "e"),
        ("y", "integer", None),
    ]
    assert table.arrow["e[1]"].to_pylist() == [2, None, None]
    assert not table.warnings


def test_a_sheet_is_tidied_like_a_text_file(read, workbook):
    rows = [
        [],
        [None, "Survey"],
        [],
        [None, "id", 850],
        [None, "007", 1 / 3],
        [],
        [None, "8", "NA"],
    ]
    expected = [{"id": "007", "850": 1 / 3}, {"id": "8", "850": None}]
    assert read(workbook(data=rows), header=True).rows() == expected
    assert read(workbook(data=rows), skip_rows=3, header=True).rows() == expected


def test_a_sheets_own_numbers_are_never_taken_for_thousands(read, workbook):
    content = workbook(data=[["a", "b"], [1.234, "0,5"]])
    assert read(content).rows() == [{"a": 1.234, "b": 0.5}]
    assert read(content, decimal=",").rows() == [{"a": 1.234, "b": 0.5}]


def test_several_sheets_need_a_choice(read, refusal, workbook):
    content = workbook(first=[["a"], [1]], second=[["b"], [2]], blank=[])
    assert all(part in refusal(content).detail for part in ("first", "second", "`sheet`"))
    assert read(content, sheet="second").rows() == read(content, sheet="2").rows() == [{"b": 2}]
    assert refusal(content, sheet="third").code == "unknown_sheet"
    assert read(workbook(blank=[], data=[["a"], [1]])).rows() == [{"a": 1}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b" \n\n", "no rows"),
        (b"a,b\n", "no rows"),
        (b"[]", "no rows"),
        (b"[{}]", "no columns"),
        (b"%PDF-1.7\n1 0 obj", "PDF"),
        (pickle.dumps({"a": 1}), "pickle"),
        (npy(np.array([{}], dtype=object)), "pickled"),
        (npy(np.zeros((2, 2, 2))), "(2, 2, 2)"),
        (npy(np.zeros((20, 2)))[:-8], ".npy file is truncated"),
        (parquet({"a": [1, 2]})[:-20], "Parquet file is truncated"),
        (gzip.compress(b"a,b\n1,2\n")[:-6], "gzip file is truncated"),
        (zipped("data.csv"), "zip archive"),
        (zipped("xl/workbook.xml"), "xlsx file is truncated"),
        (b"<!DOCTYPE html><p>Sign in", "HTML"),
        (bytes(range(256)), "text"),
        (b'[{"a": 1},\n{"a": ]', "line 2"),
        (b'{"a": [1, 2], "b": [3, 4]}', "by row"),
        (b'[{"a": 1, "a": 2}]', '"a" twice'),
        (b'[{"a": 1}, 2]', "Row 2"),
        (b'[{"a": {"b": 1}}]', "objects"),
        (b'[{"a": "\\ud800"}]', "Unicode"),
        (b'[{"\\u0000": 1}]', "control character"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_table_is_refused_for_what_it_is(refusal, content, words):
    error = refusal(content)
    assert error.status == 422 and words in error.detail


def test_a_format_option_that_is_wrong_is_refused(refusal):
    assert refusal("a\n1\n", format="parquet").code == "wrong_format"
    assert refusal(parquet({"a": [1]}), format="csv").code == "wrong_format"


def test_limits_hold_in_every_format(read, refusal, workbook):
    frame = pd.DataFrame(np.ones((50, 4)), columns=list("abcd"))
    files = [
        gzip.compress(frame.to_csv(index=False).encode()),
        frame.to_json(orient="records"),
        frame.to_json(orient="records", lines=True),
        parquet(frame),
        parquet({"e": frame.to_numpy().tolist()}),
        npy(frame.to_numpy()),
        workbook(data=[list(frame), *frame.to_numpy().tolist()]),
    ]
    for content in files:
        assert read(content, limits=Limits(max_cells=200, max_columns=4)).n_rows == 50
        for limits, code in [
            (Limits(max_cells=199), "too_many_cells"),
            (Limits(max_columns=3), "too_many_columns"),
            (Limits(max_decompressed_bytes=200), "too_large_decompressed"),
        ]:
            error = refusal(content, limits=limits)
            assert (error.status, error.code) == (413, code)


@pytest.mark.parametrize("depth", [20, 100_000])
def test_deep_json_is_refused(refusal, depth):
    assert refusal('[{"a":' + "[" * depth + "]" * depth + "}]").code == "json_too_deep"


def test_a_page_of_notes_beside_the_table_is_passed_over_and_reported(read, workbook):
    table = read(workbook(notes=[["About"], ["Made in May"]], data=[["a", "b"], [1, 2]]))
    assert table.rows() == [{"a": 1, "b": 2}]
    assert '"notes"' in table.warnings[0].message
