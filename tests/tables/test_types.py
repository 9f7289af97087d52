import io
import json
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from fastapi import FastAPI, Query
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.tables.options import ReadOptions
from lowfold.errors import InvalidInput
from lowfold.frames.column_types import frame_columns


@pytest.mark.parametrize("word", ["NA", "N/A", "#N/A", "null", "?", "-", "", " ", "NaN"])
def test_missing_words_among_numbers_are_missing_and_counted(read, word):
    table = read(f"a,b\n1.5,1\n{word},2\n1.5,3\n")
    first = table.columns[0]
    assert (first.type, first.n_missing, first.n_distinct) == ("number", 1, 1)


def test_missing_words_among_text_are_categories(column):
    assert column("EU", "NA", "None", "") == ("category", ["EU", "NA", "None", None])


MEASURED = [f"{n / 7:.2f}" for n in range(1, 60)]
VERSIONS = [f"1.{n}" for n in range(1, 31)]


@pytest.fixture(params=["csv", "json", "parquet", "xlsx", "frame"])
def in_every_format(request, read, workbook):
    """Read cells that are text in a file which declares no other type, or objects in a frame."""

    def go(cells):
        rows = [{"id": "a", "x": cell} for cell in cells]
        if request.param == "frame":
            frame = pd.DataFrame({"x": [*cells, Decimal(cells[-1])]})
            [column] = frame_columns(frame)
            values = [None if pd.isna(cell) else cell for cell in column.cells[:-1]]
            return column.type, values
        pq.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
        content = {
            "csv": "id,x\n" + "".join(f'a,"{cell}"\n' for cell in cells),
            "json": json.dumps(rows),
            "parquet": file.getvalue(),
            "xlsx": workbook(data=[["id", "x"], *(["a", cell] for cell in cells)]),
        }
        table = read(content[request.param])
        return table.columns[-1].type, table.arrow["x"].to_pylist()

    return go


@pytest.mark.parametrize(
    "cells",
    [
        ["none", "5", "20"],
        ["none", "0.5", "2.5"],
        ["None", "5", "20"] * 2,
        ["-", "5", "20"] * 2,
        ["nil", "0.5", "2.5"] * 2,
        ["NA", "EU", "US", "7"],
        ["250.1", "250.10", "401.9"],
        ["250", "250.0", "401.9"],
        ["038.9", *MEASURED],
        ["1e3", "1000", "5"],
        ["+5", "5", "6"],
        ["TRUE", "true", "maybe", "1"],
        ["true", "false", "none", "1"],
        ["9007199254740992", "9007199254740993", *MEASURED],
        VERSIONS * 5,
    ],
    ids=lambda cells: "_".join(cells[:2]),
)
def test_codes_stay_as_they_were_written(in_every_format, cells):
    assert in_every_format(cells) == ("category", cells)


@pytest.mark.parametrize(
    ("cells", "n_missing"),
    [
        (["NA", "5", "20"] * 9, 9),
        (["?", "NaN", "0", "1"] * 9, 18),
        (["None", "-", *MEASURED] * 2, 4),
        (["1.5", "1.50", *MEASURED], 0),
        ([f"{n / 10:.{places}f}" for n in range(40) for places in (1, 2)] * 5, 0),
        (["0.0", "1.0", "0", "1"] * 9, 0),
        (["-0.0", "0.0", "0.5"] * 9, 0),
        (["003.5", "-02.5", "12.5"], 0),
    ],
    ids=lambda cells: "_".join(cells[:2]) if isinstance(cells, list) else "",
)
def test_measurements_stay_numbers(in_every_format, cells, n_missing):
    kind, values = in_every_format(cells)
    assert kind in ("number", "integer") and values.count(None) == n_missing
    assert values[-1] == float(cells[-1])


def test_none_among_measurements_is_asked_about_and_a_dash_is_reported(read, column):
    with pytest.raises(InvalidInput, match=r'"none" in row 1.*`missing`'):
        column("none", *MEASURED)
    assert column("none", *MEASURED, missing=["none"])[1][0] is None
    [notice] = read("x\n" + "\n".join([*MEASURED, "-", "1"])).warnings
    assert notice.code == "read_as_missing"


def test_a_model_of_numbers_still_takes_none_for_a_missing_cell(read):
    assert read("x\nnone\n5\n", expect={"x": "integer"}).rows() == [{"x": None}, {"x": 5}]


@pytest.mark.parametrize("as_json", [False, True])
def test_what_a_file_declares_to_be_text_stays_text_unless_it_is_measurements(read, as_json):
    n = len(MEASURED)
    columns = {"y": [0.5] * n, "zip": list(map(str, range(n))), "dose": ["2.5"] * n}
    table = pa.table(columns | {"fat": MEASURED, "day": ["2024-01-31"] * n})
    pq.write_table(table, file := io.BytesIO())
    table = read(json.dumps(table.to_pylist()) if as_json else file.getvalue())
    kinds = [column.type for column in table.columns]
    assert kinds == ["number", "category", "category", "number", "datetime"]
    [notice] = table.warnings
    assert '"zip"' in notice.message and "`types`" in notice.message


def test_the_missing_option_adds_words_and_numbers(column):
    assert column("1.5", "tbd", "-999.0", missing=["tbd", "-999"]) == ("number", [1.5, None, None])
    assert column("EU", "NA", missing=["NA"]) == ("category", ["EU", None])


def test_true_and_false_are_booleans_but_yes_and_no_are_categories(column):
    assert column("TRUE", "false", "NA") == ("boolean", [True, False, None])
    assert column("yes", "no") == ("category", ["yes", "no"])


@pytest.mark.parametrize(
    ("cell", "value"),
    [
        ("1,234.5", 1234.5),
        ("1.234,5", 1234.5),
        ("1\u202f234,5", 1234.5),
        ("1'234.5", 1234.5),
        ("1,234,567", 1234567),
        ("12,34,567", 1234567),
        ("7%", 0.07),
        ("12,5 %", 0.125),
        ("-$1,200.50", -1200.5),
        ("12,50 €", 12.5),
        ("(3.5)", -3.5),
        ("3.5-", -3.5),
        ("−3.5", -3.5),
        ("+3", 3),
        ("１２", 12),
        ("1.5E-3", 0.0015),
    ],
)
def test_a_formatted_number_gives_its_value(column, cell, value):
    assert column(cell)[1] == [value]


def test_a_mark_that_reads_two_ways_is_asked_about(read, refusal):
    for text in ("a;b\n1.234;x\n", "a\tb\n1,234\tx\n"):
        detail = refusal(text).detail
        assert all(part in detail for part in ('"a"', "234", "row 1", "`decimal`"))
    assert read("a;b\n1.234;x\n", decimal=",").rows()[0]["a"] == 1234
    assert read("a;b\n1.234;x\n", decimal=".").rows()[0]["a"] == 1.234


def test_other_columns_settle_a_mark_that_reads_two_ways(read):
    assert read("a;b\n1.234;0,5\n").rows() == [{"a": 1234, "b": 0.5}]
    assert read('a,b\n"1,234",0.5\n').rows() == [{"a": 1234, "b": 0.5}]


def test_mixed_currencies_are_refused(column):
    with pytest.raises(InvalidInput, match='"€6" in row 2'):
        column("$5", "€6")


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31", "2024/1/31", "31/01/2024", "1/31/24", "31.01.2024", "31-Jan-24", "Jan 31, 2024"],
)
def test_other_spellings_of_a_date_give_the_date(column, cell):
    assert column(cell) == ("datetime", [datetime(2024, 1, 31)])


def test_times_with_offsets_are_converted_to_utc(column):
    cells = ("2024-01-31T15:30:00+02:00", "2024-01-31 13:30Z", "1/31/2024 1:30 PM")
    assert column(*cells)[1] == [datetime(2024, 1, 31, 13, 30)] * 3


def test_a_date_that_reads_two_ways_is_asked_about(column):
    with pytest.raises(InvalidInput, match=r'"x".*"01/02/2024" in row 2.*`dayfirst`'):
        column("01/01/2024", "01/02/2024")
    assert column("01/02/2024", dayfirst=True)[1] == [datetime(2024, 2, 1)]
    assert column("01/02/2024", dayfirst=False)[1] == [datetime(2024, 1, 2)]
    assert column("01/02/2024", "13/02/2024")[1][0] == datetime(2024, 2, 1)


def test_an_impossible_date_is_refused(column):
    with pytest.raises(InvalidInput, match='"2024-02-30" in row 3'):
        column("2024-02-28", "2024-02-29", "2024-02-30")


@pytest.mark.parametrize(
    "numbers", [[n / 7 for n in range(40)], [n % 2 for n in range(40)], [1.5, 2.5]]
)
@pytest.mark.parametrize("word", ["tbd", "0x1F", "10²"])
def test_one_stray_word_among_numbers_is_refused(column, numbers, word):
    with pytest.raises(InvalidInput) as caught:
        column(*numbers, word)
    parts = ('"x"', f'"{word}"', f"row {len(numbers) + 1}", "`types`", "`missing`")
    assert all(part in caught.value.detail for part in parts)


def test_a_common_word_among_measurements_does_not_make_a_category(column):
    with pytest.raises(InvalidInput, match="<LOD"):
        column(*(n / 7 for n in range(40)), *["<LOD"] * 60)


@pytest.mark.parametrize(
    "cells", [("3", "8", "3; 8"), ("0", "1", "2", "3+"), ("1", "1", "2", "other", "other")]
)
def test_a_few_codes_with_some_text_are_a_category(column, cells):
    assert column(*cells) == ("category", list(cells))


def test_identifiers_keep_every_digit(column):
    assert column("007", "12") == ("category", ["007", "12"])
    assert column("9007199254740993", "NA") == ("integer", [9007199254740993, None])
    assert column("1" * 25, "2") == ("category", ["1" * 25, "2"])


def test_whole_numbers_are_integers_however_they_are_written(column):
    assert column("1.0", "2", "3e2") == ("integer", [1, 2, 300])


def test_infinity_is_kept_and_reported_but_is_null_in_json(read):
    table = read("a\n1.5\n-inf\n")
    assert table.arrow["a"].to_pylist() == [1.5, float("-inf")]
    assert table.rows() == [{"a": 1.5}, {"a": None}]
    assert table.warnings[0].code == "infinite_values"


def test_the_types_option_sets_a_type(column):
    assert column("1.10", "1.1", types=["x:category"]) == ("category", ["1.10", "1.1"])
    assert column("007", types=["id:number,x:integer"]) == ("integer", [7])
    assert column("yes", "0", types=["x:boolean"]) == ("boolean", [True, False])
    assert column("20240131", types=["x:datetime"]) == ("datetime", [datetime(2024, 1, 31)])


def test_the_types_option_never_rounds_and_must_name_a_column(column):
    with pytest.raises(InvalidInput, match=r'"1.6" in row 2'):
        column("1", "1.6", types=["x:integer"])
    with pytest.raises(InvalidInput, match='"z"'):
        column("1", types=["z:integer"])


@pytest.mark.parametrize(
    "options", [{"types": ["x:text"]}, {"delimiter": "ab"}, {"encoding": "zlib"}, {"skip_rows": -1}]
)
def test_a_meaningless_option_is_refused(options):
    with pytest.raises(ValidationError):
        ReadOptions(**options)


def test_options_work_as_query_parameters():
    api = FastAPI()

    @api.get("/")
    def echo(options: Annotated[ReadOptions, Query()]):
        return [options.column_types, options.missing, options.delimiter]

    answer = TestClient(api).get("/?types=a:b:category&types=c:number&missing=-9&delimiter=tab")
    assert answer.json() == [{"a:b": "category", "c": "number"}, ["-9"], "\t"]
    assert all(field["description"] for field in api.openapi()["paths"]["/"]["get"]["parameters"])


def test_the_wrong_decimal_mark_does_not_make_a_category(column):
    with pytest.raises(InvalidInput, match=r'"0.5" in row 1.*`decimal`'):
        column("0.5", "0.25", decimal=",")
    with pytest.raises(InvalidInput, match="`decimal`"):
        column("0.5", "0.25", "1,5", "2,5")


def test_a_long_integer_among_fractions_is_not_rounded_silently(read):
    assert read("a\n9007199254740993\n1.5\n").warnings[0].code == "numbers_rounded"


def test_readings_padded_to_one_width_are_numbers(column):
    readings = [round(3.07 + 0.41 * n, 2) for n in range(30)]
    assert column(*(f"{value:05.2f}" for value in readings)) == ("number", readings)
    assert column(*[f"{value:05.2f}" for value in readings] * 3)[0] == "category"
