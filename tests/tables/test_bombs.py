"""Small files that unpack to a great deal are refused before they are held."""

import gzip
import io
import json
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from app.tables import json_shape
from app.tables.isolation import read_file
from app.tables.limits import Limits
from app.tables.options import ReadOptions
from lowfold.errors import TooLarge


def test_cells_are_counted_before_any_is_parsed(read, refusal, monkeypatch):
    quoted = "a,b\n" + f'1,"{"x," * 1000}"\n' * 2000
    assert read(quoted, limits=Limits(max_cells=4000)).n_rows == 2000
    monkeypatch.delattr("pyarrow.csv.open_csv")
    bomb = gzip.compress(b"a,b\n" + b"1,2\n" * 1_000_000, 1)
    assert refusal(bomb, limits=Limits(max_cells=500_000)).code == "too_many_cells"


@pytest.mark.parametrize(
    ("start", "unit", "limit", "code"),
    [
        (b"a,b\n", b"1,2\n", {"max_cells": 1000}, "too_many_cells"),
        (b"a,b\n", b'"1","2"\n', {"max_cells": 1000}, "too_many_cells"),
        (b"a,b\n", b"x", {}, "line_too_long"),
        (b"a,b\n" + b"1,2\n" * 300, b"x", {}, "line_too_long"),
        (b"a,b\n", b"1,2\n", {"max_decompressed_bytes": 9 << 20}, "too_large_decompressed"),
        (b"\x93NUMPY", b"\0", {"max_decompressed_bytes": 9 << 20}, "too_large_decompressed"),
        (b"[{", b" ", {"max_memory_bytes": 8 << 20}, "too_large_decompressed"),
        (b"a,b\n", b"1,2\n", {"max_rows": 1000, "max_cells": 4000_000}, "too_many_rows"),
        (b"a b\n", b"1 ?\n", {"max_rows": 1000}, "too_many_rows"),
        (b"", b'{"a":1}\n', {"max_rows": 1000, "max_memory_bytes": 1 << 26}, "too_many_rows"),
        (b'{"rows":[', b'{"a":1},', {"max_rows": 1000}, "too_many_rows"),
        (b"[", b'{"a":1},', {"max_cells": 1000}, "too_many_cells"),
        (b"\x93NUMPY{'shape': (9000, 2), }", b"\0", {"max_rows": 1000}, "too_many_rows"),
        (b"[", b"[", {}, "json_too_deep"),
        (b"", b"\0", {}, "unreadable_text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_gzip_is_unpacked_no_further_than_its_first_fault(refusal, start, unit, limit, code):
    mebibyte = gzip.compress(unit * (2**20 // len(unit)))
    bomb = gzip.compress(start) + mebibyte * 20 + b"an end that would be reported as damaged"
    assert refusal(bomb, limits=Limits(**limit)).code == code


def test_gzip_that_is_cut_off_past_the_samples_is_damaged(refusal):
    rows = gzip.compress((b"1," + b"x" * 1021 + b"\n") * 1024)
    assert refusal(gzip.compress(b"a,b\n") + (rows * 10)[:-6]).code == "damaged_file"


def test_text_that_parquet_stores_once_counts_for_each_row(read, refusal):
    cells = pa.DictionaryArray.from_arrays(np.zeros(1000, np.int32), ["x" * 1000])
    pq.write_table(pa.table({"a": cells}), file := io.BytesIO(), store_schema=False)
    assert read(file.getvalue(), limits=Limits(max_decompressed_bytes=1_000_000)).n_rows == 1000
    error = refusal(file.getvalue(), limits=Limits(max_decompressed_bytes=999_999))
    assert error.code == "too_large_decompressed"


def test_json_and_workbooks_that_cannot_fit_are_not_parsed(refusal, workbook):
    limits = Limits(max_memory_bytes=80_000)
    assert refusal('[{"a":[' + "[]," * 1000, limits=limits).code == "reader_out_of_memory"
    for content in ('[{"a":"' + "x" * 10_000, workbook(data=[["x" * 10_000]])):
        assert refusal(content, limits=limits).code == "too_large_decompressed"


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces the memory limit.")
def test_a_sheet_with_one_far_cell_gets_memory_by_its_size(workbook, tmp_path):
    with (
        zipfile.ZipFile(io.BytesIO(workbook(data=[["a"], [1]]))) as tidy,
        zipfile.ZipFile(tmp_path / "far", "w") as far,
    ):
        for name in tidy.namelist():
            far.writestr(name, tidy.read(name).replace(b'"A2"', b'"GZ1000000"'))
    with pytest.raises(TooLarge, match=r"more than 1,02\d MiB"):
        read_file(tmp_path / "far", ReadOptions(), Limits())


@pytest.mark.parametrize("size", [1, 2, 3, 7, 1000])
def test_brackets_in_text_are_no_nesting_wherever_the_text_is_cut(size, monkeypatch):
    monkeypatch.setattr(json_shape, "SLICE_BYTES", size)
    text = json.dumps([{'[["\\': ['\\\\"[[{', "\\", '\n"[', [1]]}]).encode()
    json_shape.check_json([text], Limits(max_json_depth=4))
    with pytest.raises(TooLarge):
        json_shape.check_json([text], Limits(max_json_depth=3))


def test_a_requests_row_limit_holds_in_the_reader(read, refusal):
    pq.write_table(pa.table({"a": [1, 2, 3]}), file := io.BytesIO())
    margins = "Title\na,b\n1,2\n3,4\n5,6\nSource: lab\n" + ",\n" * 100_000
    nested = json.dumps({"rows": [{"a": 1, "b": [{}, {}]}] * 3})
    for content in ("a,b\n1,2\n,\n5,6\n", margins, '{"a":1}\n' * 3, nested, file.getvalue()):
        asked = {"expect": {"a": "number"}}
        assert read(content, limits=Limits(max_rows=3), **asked).n_rows == 3
        assert refusal(content, limits=Limits(max_rows=2), **asked).code == "too_many_rows"
