from datetime import datetime
from typing import Annotated

import pytest
from fastapi import FastAPI, Query
from fastapi.testclient import TestClient
from pydantic import ValidationError

from app.tables.options import ReadOptions
from lowfold.errors import InvalidInput


@pytest.mark.parametrize("word", ["NA", "N/A", "#N/A", "null", "?", "-", "", " ", "NaN"])
def test_missing_words_among_numbers_are_missing_and_counted(read, word):
    table = read(f"a,b\n1.5,1\n{word},2\n1.5,3\n")
    first = table.columns[0]
    assert (first.type, first.n_missing, first.n_distinct) == ("number", 1, 1)


def test_missing_words_among_text_are_categories(column):
    assert column("EU", "NA", "None", "") == ("category", ["EU", "NA", "None", None])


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
